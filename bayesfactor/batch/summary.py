"""The result of one file of a batch, small enough to send between processes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bayesfactor.fitting.comparison import Comparison
from bayesfactor.fitting.noise_selection import FitResults


class Estimate(NamedTuple):
    mean: float
    sd: float
    unit: str


@dataclass(frozen=True)
class FileSummary:
    """The verdict's fields are None if the file failed, or holds the inputs of one model only."""

    file: str
    best: str | None = None
    runner_up: str | None = None
    log_b: float | None = None
    log_b_err: float | None = None
    strength: str | None = None
    # Why the file has no result.
    error: str | None = None
    # Under the best model, by parameter.
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def summarize_results(
    file: str, results: FitResults, parameters: Sequence[str], warnings: Sequence[str]
) -> FileSummary:
    """`parameters` are those of the best model that are quoted."""
    fits = results.fits
    if failed := [model for model, fit in fits.models.items() if not fit.run.converged]:
        error = f"the sampler did not converge for {', '.join(failed)}"
        return FileSummary(file, error=error, warnings=warnings)
    estimates = {
        name: Estimate(*fits.best.estimates[name], fits.best.problem.parameters[name].unit)
        for name in parameters
    }
    if not isinstance(results, Comparison):
        reason = f"No verdict: these data hold the inputs of {fits.best.problem.model} alone."
        return FileSummary(file, estimates=estimates, warnings=[reason, *warnings])
    ranking = results.ranking
    return FileSummary(
        file,
        ranking.best,
        ranking.runner_up,
        float(ranking.log_b),
        ranking.log_b_err,
        ranking.strength,
        estimates=estimates,
        warnings=warnings,
    )
