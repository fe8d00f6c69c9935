"""Sample a long data set with integrated inputs at the cost of first-order propagation.

With many rows the posterior is narrow, and across it the exact ln L differs from the first-order
one by a smooth function of the parameters. A quadratic is fitted to that difference, and the run
is accepted only if the quadratic also holds at the draws that the run then makes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.input_errors.limits import find_undefined_rows
from bayesfactor.fitting.input_errors.linearization import select_draws
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.runs.run import Run

# Shorter data sets are integrated at every point, which then takes seconds.
MIN_ROW_COUNT = 30
MAX_FIT_COUNT = 3
MIN_DRAW_COUNT, DRAWS_PER_COEFFICIENT = 64, 4
# Limit on the RMS error of ln L over the posterior.
TOLERANCE = 0.02
# In posterior standard deviations. Beyond it the quadratic stays constant along each ray.
TRUST_RADIUS = 8.0


@dataclass(frozen=True, eq=False)
class QuadraticSurrogate:
    """Maps points (..., d) to the first-order ln L plus a quadratic correction."""

    first_order: Likelihood
    centre: Array
    whitening: Array
    coefficients: Array

    def __call__(self, points: Array) -> Array:
        terms = _build_terms((points - self.centre) @ self.whitening)
        return self.first_order(points) + terms @ self.coefficients


def sample_with_surrogate(
    problem: InferenceProblem, sample: Callable[[InferenceProblem], Run]
) -> Run:
    """Return a run of `problem`: on a validated surrogate if there is one, else on itself."""
    exact = problem.likelihood
    if not exact.integrated or exact.row_count < MIN_ROW_COUNT:
        return sample(problem)
    first_order = replace(exact, integrated={})
    if find_undefined_rows(replace(problem, likelihood=first_order)).any():
        return sample(problem)
    dim = len(exact.names)
    draw_count = max(MIN_DRAW_COUNT, DRAWS_PER_COEFFICIENT * (dim + 1) * (dim + 2) // 2)
    surrogate: Callable[[Array], Array] = first_order
    for _ in range(MAX_FIT_COUNT + 1):
        run = sample(replace(problem, likelihood=exact.with_surrogate(surrogate)))
        points = select_draws(run.posterior.points, draw_count)
        log_l = exact(points)
        if not np.isfinite(log_l).all():
            break
        if np.mean((log_l - surrogate(points)) ** 2) < TOLERANCE**2:
            return run
        surrogate = _fit_surrogate(first_order, points, log_l)
    return sample(problem)


def _fit_surrogate(first_order: Likelihood, points: Array, log_l: Array) -> QuadraticSurrogate:
    centre, scales = points.mean(axis=0), points.std(axis=0)
    scales = np.where(scales > 0, scales, 1)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((points / scales).T)))
    whitening = axes / np.sqrt(np.maximum(variances, np.finfo(float).eps)) / scales[:, None]
    terms = _build_terms((points - centre) @ whitening)
    coefficients = np.linalg.lstsq(terms, log_l - first_order(points))[0]
    return QuadraticSurrogate(first_order, centre, whitening, coefficients)


def _build_terms(whitened: Array) -> Array:
    """Return the monomials up to degree 2 of the `whitened` points, along the last axis."""
    radius = np.linalg.norm(whitened, axis=-1, keepdims=True)
    inside = whitened * TRUST_RADIUS / np.maximum(radius, TRUST_RADIUS)
    extended = np.concatenate([np.ones_like(radius), inside], axis=-1)
    rows, columns = np.triu_indices(extended.shape[-1])
    return extended[..., rows] * extended[..., columns]
