"""Fit models under the requested noise model, or else one selected from the data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from bayesfactor.arguments import require_choice
from bayesfactor.arrays import Array
from bayesfactor.fitting.checks.plausibility import require_plausible, require_plausible_unsampled
from bayesfactor.fitting.checks.summary import FitChecks, check_fits
from bayesfactor.fitting.count_data import is_poisson_data
from bayesfactor.fitting.model_fit import FitSet
from bayesfactor.fitting.preconditions import require_fittable, require_inferable
from bayesfactor.fitting.problem import build_problem
from bayesfactor.fitting.sampling import sample_all_models
from bayesfactor.model.data import Dataset
from bayesfactor.model.noise import NoiseKind
from bayesfactor.study.definition import Study


class NoiseReason(Enum):
    REQUESTED = auto()
    STUDY = auto()
    ERRORS_PASS = auto()
    ERRORS_FAIL = auto()
    NO_ERRORS = auto()
    COUNTS = auto()
    COUNTS_FAIL = auto()
    OUTLIERS = auto()


@dataclass(frozen=True, eq=False)
class FitResults:
    data: Dataset
    fits: FitSet
    reason: NoiseReason
    checks: FitChecks
    # The first attempt, if the data then called for Student-t or negative binomial noise.
    superseded: FitSet | None

    @property
    def outlier_rows(self) -> Array:
        return self.fits.best.robust_fit.outliers

    @property
    def outlier_lines(self) -> list[int]:
        return sorted(set(self.data.lines[self.outlier_rows].tolist()))


def fit_models(
    study: Study,
    data: Dataset,
    models: Sequence[str],
    noise: str | None,
    seed: int,
    tol: float | None,
    *,
    inferred: Collection[str] = (),
    jobs: int = 1,
) -> FitResults:
    """Without `tol`, samples the posterior of a single model, and no evidence."""

    def fit_with_noise(kind: str) -> FitSet:
        model_problems = [
            build_problem(study, model, data, kind, inferred=inferred) for model in models
        ]
        for problem in model_problems:
            require_fittable(problem, data)
        require_plausible_unsampled(data, model_problems)
        return FitSet(NoiseKind(kind), sample_all_models(model_problems, seed, tol, jobs))

    require_inferable(study, data, inferred)
    if noise is not None:
        require_choice("noise", noise, list(NoiseKind))
    observed = data.columns[study.observed]
    if is_poisson_data(study.quantities[study.observed], observed):
        default, fallback = NoiseKind.POISSON, NoiseKind.NEGATIVE_BINOMIAL
        reason, failure = NoiseReason.COUNTS, NoiseReason.COUNTS_FAIL
    else:
        default, fallback = (
            NoiseKind.INFERRED if observed.error is None else NoiseKind.STATED,
            NoiseKind.STUDENT_T,
        )
        reason = NoiseReason.NO_ERRORS if observed.error is None else NoiseReason.ERRORS_PASS
        failure = NoiseReason.ERRORS_FAIL
    initial_fits = fit_with_noise(noise or study.noise or default)
    require_plausible(data, initial_fits.contenders)
    fits = initial_fits
    if noise or study.noise:
        reason = NoiseReason.REQUESTED if noise else NoiseReason.STUDY
    elif fits.noise.is_fixed and not any(fit.passes_chi_square for fit in fits.models.values()):
        fits, reason = fit_with_noise(fallback), failure
    elif len(fits.best.robust_fit.outliers):
        fallback_fits = fit_with_noise(fallback)
        if not fits.agrees_with(fallback_fits):
            fits, reason = fallback_fits, NoiseReason.OUTLIERS
    superseded = None if fits is initial_fits else initial_fits
    return FitResults(data, fits, reason, check_fits(data, fits, initial_fits), superseded)
