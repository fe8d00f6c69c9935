"""All checks of the best model's fit, as data for the report."""

from dataclasses import dataclass

from bayesfactor.fitting.checks.identifiability import Degeneracy, find_degeneracies
from bayesfactor.fitting.checks.plausibility import describe_mismatches
from bayesfactor.fitting.checks.prior_effects import describe_prior_effects
from bayesfactor.fitting.model_fit import FitSet, ModelFit
from bayesfactor.fitting.trend import list_axes
from bayesfactor.model.data import Dataset

# Over all axes together.
TREND_ALPHA = 0.002
# With fewer degrees of freedom, an inferred noise is often far too small.
MIN_DOF = 3


@dataclass(frozen=True)
class FitChecks:
    # The best model's fit under stated or Poisson errors, if that fails the χ² test.
    failed_fit: ModelFit | None
    # The axis along which its residuals have a significant trend.
    trend_axis: str | None
    has_few_dof: bool
    degeneracies: list[Degeneracy]
    mismatches: list[str]
    # Empty unless every run converged.
    prior_effects: list[str]


def check_fits(data: Dataset, fits: FitSet, initial_fits: FitSet) -> FitChecks:
    """Check the best of `fits`. `initial_fits` are those under the first noise model tried."""
    best = fits.best
    initial_fit = initial_fits.models[best.problem.model]
    converged = all(fit.run.converged for fit in fits.models.values())
    return FitChecks(
        initial_fit if initial_fits.noise.is_fixed and not initial_fit.passes_chi_square else None,
        _find_trend_axis(data, best),
        best.dof < MIN_DOF,
        find_degeneracies(best.problem, best.run),
        describe_mismatches(best),
        describe_prior_effects(fits.models, fits.tied_fits) if converged else [],
    )


def _find_trend_axis(data: Dataset, fit: ModelFit) -> str | None:
    axes = list_axes(fit.problem.study, data)
    if list(axes) == [None]:
        return None
    p_values = {name: fit.compute_trend_p_value(values) for name, values in axes.items()}
    name = min(p_values, key=p_values.__getitem__)
    return (name or "the line number") if p_values[name] * len(axes) < TREND_ALPHA else None
