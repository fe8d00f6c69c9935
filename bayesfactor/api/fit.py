"""`fit`: the posterior of one model."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayesfactor.api.request import DataRequest, encode_results, read_request, write_results
from bayesfactor.api.result import CommandResult
from bayesfactor.datasets.loader import suggest_alternative_study
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.errors import InputError
from bayesfactor.fitting.noise_selection import FitResults, fit_models
from bayesfactor.report.fitting.fit import build_fit_report
from bayesfactor.runs.run import Run
from bayesfactor.storage.output_directory import open_output_directory
from bayesfactor.study.formula_options import FormulaOptions
from bayesfactor.study.loader import StudySource


@dataclass(frozen=True, repr=False, eq=False)
class SingleFitResult(CommandResult):
    results: FitResults

    @property
    def run(self) -> Run:
        return self.results.fits.best.run

    @property
    def mode(self) -> dict[str, float]:
        """The posterior's highest point."""
        return self.results.fits.best.mode

    @property
    def trusted(self) -> bool:
        return self.run.converged

    def to_dict(self) -> dict[str, Any]:
        figures = {"converged": self.trusted, "seconds": self.results.fits.best.seconds}
        return figures | {"mode": self.mode} | encode_results(self.results, self.report)


def fit(
    data: Any = None,
    *,
    study: StudySource | None = None,
    observed: str | None = None,
    formulas: Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, str | float] | None = None,
    periods: float | None = None,
    rows: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    noise: str | None = None,
    models: Sequence[str] | str | None = None,
    infer: Collection[str] | str = (),
    expect: Mapping[str, str | float | None] | None = None,
    seed: int = 0,
    jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
) -> SingleFitResult:
    """Sample one model's posterior with emcee.

    Args:
        data, study, observed, formulas, priors, columns, settings, periods, rows, sheet, encoding,
            noise, infer, expect, seed, out: As in `compare`.
        models: The one model. By default the first of `formulas`, or of the study's defaults.
        jobs: Accepted as in `compare`. One model runs in one process.

    Returns:
        A `SingleFitResult`, with the `run` and its posterior `mode`.

    Raises:
        InputError: An argument, the study or the data are invalid or ambiguous, a fitted value is
            far from its expected one, or `out` can't be written.
    """
    request = read_request(
        "fit",
        data,
        study,
        ReadOptions(columns, settings, periods, rows, sheet, encoding),
        models=models,
        infer=infer,
        expect=expect,
        seed=seed,
        jobs=jobs,
        formula_options=FormulaOptions(observed, formulas, priors),
        noise=noise,
    )
    if len(request.models) > 1:
        raise InputError(f"fit takes one model, not {len(request.models)}. For more, use compare")
    return run_fit(request, noise, out)


def run_fit(
    request: DataRequest, noise: str | None, out: str | os.PathLike[str] | None, opening: str = ""
) -> SingleFitResult:
    """`opening` goes before the conclusion."""
    if opening:
        opening = f"{opening} {suggest_alternative_study(request.study, request.data)}".rstrip()
    with open_output_directory(out, request.list_files("fit", "corner", "traces")) as directory:
        results = fit_models(
            request.study,
            request.data,
            request.models,
            noise,
            request.seed,
            None,
            inferred=request.inferred,
        )
        report = build_fit_report(results, request.command, opening)
        if directory:
            write_results(directory, results, report)
    return SingleFitResult(report, results)
