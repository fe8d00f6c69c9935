"""The amplitude at which the small-angle formula fails on one pendulum and its timer."""

import math

import numpy as np
from scipy import optimize, special

from bayesfactor.fitting.model_fit import FitSet
from bayesfactor.formatting import format_unit
from bayesfactor.model.simulation import compute_residuals
from bayesfactor.report.fitting.figures import select_draws

EXACT_MODEL = "exact"
MAX_AMPLITUDE_DEGREES = 179.0
# Of the check that a study's model of that name is the pendulum's.
RATIO_TOLERANCE = 1e-9


def compute_period_excess(degrees: float) -> float:
    """Return the fraction by which the exact period exceeds the small-angle one."""
    return float(2 / math.pi * special.ellipk(math.sin(math.radians(degrees) / 2) ** 2) - 1)


def describe_small_angle_limit(fits: FitSet) -> list[str]:
    """Return one sentence if `fits` has the exact pendulum, under any study, and else none."""
    fit = fits.models.get(EXACT_MODEL)
    if fit is None or not fit.run.converged:
        return []
    likelihood, study = fit.problem.likelihood, fit.problem.study
    if "angle" not in likelihood.curve.inputs or "angle" not in likelihood.curve.in_degrees:
        return []
    values = {name: np.median(column.value) for name, column in likelihood.columns.items()}
    values |= dict(zip(likelihood.names, fit.run.posterior.best_point, strict=True))
    with np.errstate(all="ignore"):
        periods = likelihood.curve(values | {"angle": np.array([0.0, 60.0])})
        if not abs(periods[1] / periods[0] - 1 - compute_period_excess(60)) < RATIO_TOLERANCE:
            return []
    scales = compute_residuals(likelihood, select_draws(fit.run, likelihood.row_count))[1]
    error = float(np.median(scales)) * (periods[0] if likelihood.noise.logarithmic else 1)
    relative_error = error / periods[0]
    if not 0 < relative_error < compute_period_excess(MAX_AMPLITUDE_DEGREES):
        return []
    limit = optimize.brentq(
        lambda degrees: compute_period_excess(degrees) - relative_error, 0, MAX_AMPLITUDE_DEGREES
    )
    largest = float(np.abs(likelihood.columns["angle"].value).max())
    unit = format_unit(study.get_unit(study.observed))
    return [
        f"With this apparatus, the small-angle formula fails above about "
        f"{limit:.{int(limit < 3)}f}°, where it is too short by the error of one measured period "
        f"({error:.2g} {unit}). At the largest amplitude here, {largest:.3g}°, the true period is "
        f"{100 * compute_period_excess(largest):.2g}% longer than it says."
    ]
