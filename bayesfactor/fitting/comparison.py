"""Rival models set against one data set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bayesfactor.arguments import DEFAULT_TOL
from bayesfactor.errors import InputError
from bayesfactor.fitting.checks.prior_sensitivity import (
    WIDTHS,
    Sensitivity,
    compute_prior_sensitivity,
)
from bayesfactor.fitting.model_fit import FitSet
from bayesfactor.fitting.noise_selection import FitResults, fit_models
from bayesfactor.model.data import Dataset
from bayesfactor.runs.ranking import Ranking, rank
from bayesfactor.study.definition import Study

# Reweighting correlated draws can err by 0.1, so a smaller excess does not prove a missed mode.
MAX_MISSED_LOG_Z = 0.3


@dataclass(frozen=True, eq=False)
class Comparison(FitResults):
    sensitivity: Sensitivity

    @cached_property
    def ranking(self) -> Ranking:
        return rank_fits(self.fits)


def compare_models(
    study: Study,
    data: Dataset,
    models: Sequence[str],
    noise: str | None = None,
    seed: int = 0,
    tol: float = DEFAULT_TOL,
    *,
    inferred: Collection[str] = (),
    jobs: int = 1,
) -> Comparison:
    """With `noise` None, the study's own noise is used, or else the one that the data call for."""
    if len(models) < 2:
        raise InputError(
            f"a comparison needs two models or more, from {', '.join(study.models)}. For one "
            "model, use fit"
        )
    results = fit_models(study, data, models, noise, seed, tol, inferred=inferred, jobs=jobs)
    # This may sample the models again, under other priors.
    sensitivity = compute_prior_sensitivity(results.fits.models)
    return _flag_missed_modes(Comparison(**vars(results), sensitivity=sensitivity))


def _flag_missed_modes(comparison: Comparison) -> Comparison:
    """Mark a run as not converged if a run under other priors shows that its ln Z is too low."""
    sensitivity, flagged = comparison.sensitivity, {}
    for model, log_z in sensitivity.log_z.items():
        fit, checked_log_z = comparison.fits.models[model], log_z[WIDTHS.index(1)]
        if checked_log_z > fit.run.log_z + MAX_MISSED_LOG_Z:
            message = (
                "The run missed a mode in the tail of its prior, which raises ln Z to about "
                f"{checked_log_z:.1f}. Widen the priors."
            )
            flagged[model] = replace(fit, run=replace(fit.run, problems=(message,)))
    if not flagged:
        return comparison
    fits = replace(comparison.fits, models={**comparison.fits.models, **flagged})
    return replace(comparison, fits=fits, sensitivity=compute_prior_sensitivity(fits.models))


def rank_fits(fits: FitSet) -> Ranking:
    return rank({model: model_fit.run for model, model_fit in fits.models.items()})


def select_usable_models(
    study: Study, data: Dataset, models: Sequence[str]
) -> tuple[tuple[str, ...], list[str]]:
    """Those of `models` whose inputs the data hold, and a note on each of the others."""
    missing = {}
    for model in models:
        try:
            study.build_mean_function(model, data.columns)
        except InputError as error:
            missing[model] = error
    usable = tuple(model for model in models if model not in missing)
    if not usable:
        raise next(iter(missing.values()))
    return usable, [f"Left out, because {error}." for error in missing.values()]
