"""Robust regression without the priors, and the outliers among its residuals.

It is an M-estimate with the Cauchy loss and an iterated scale (Holland and Welsch 1977).
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from bayesfactor.arrays import Array
from bayesfactor.fitting.problem import InferenceProblem

MAX_SCALE_UPDATES = 20
MAX_EVALUATIONS_PER_UPDATE = 30
# In units of the starting spread. It keeps directions that the data don't fix from drifting.
DAMPING = 0.1
MAGNITUDES = np.logspace(-12, 12, 97)
FINITE_DIFFERENCE_STEP = 1e-3
STEP_TOLERANCE = 0.05
COST_TOLERANCE = 1e-4
# Residuals of this many errors get half the weight, which is 95% efficient on Gaussian noise.
CAUCHY_SCALE = 2.385
MAD_TO_SD = 1.4826
# An outlier is at least this many errors out, and rarer than FAMILYWISE_ALPHA among so many rows.
OUTLIER_MIN_Z = 4.0
FAMILYWISE_ALPHA = 0.005


@dataclass(frozen=True)
class RobustFit:
    # Ordered like the likelihood's parameters.
    point: Array
    # The error of each parameter, or of its logarithm if its prior is positive. 0 for the noise's.
    errors: Array
    # Each row's residual over its error, which is the stated one or, if larger, the robust scale.
    residuals: Array
    # Indices of rows.
    outliers: Array


def fit_robust_regression(problem: InferenceProblem, start: Array, draws: Array) -> RobustFit:
    """`draws` only set the size of the steps from `start`."""
    rescaled, draws = _rescale_start(problem, start), draws[:: 1 + len(draws) // 256]
    # A parameter that has jumped is known only to within its jump.
    draws = np.where(rescaled == start, draws, rescaled * np.linspace(0.3, 3, len(draws))[:, None])
    objective = _RobustObjective(problem, rescaled, draws)
    position, curvature = objective.minimize_cost()
    count, standard_errors = len(objective.free), np.zeros(len(start))
    standard_errors[objective.free] = (
        np.sqrt(np.diag(np.linalg.pinv(curvature)))[:count] * objective.step_scales
    )
    residuals, limit = objective.standardize_residuals(objective.evaluate_position(*position)[0])
    point = objective.to_parameters(position[None, :count])[0]
    return RobustFit(point, standard_errors, residuals, np.flatnonzero(np.abs(residuals) > limit))


def _rescale_start(problem: InferenceProblem, start: Array) -> Array:
    """If priors keep the curve nowhere near the data, try an expected value at other magnitudes."""
    likelihood = problem.thin_likelihood(200)
    candidates = [start[None]]
    for index, parameter in enumerate(problem.parameters.values()):
        if parameter.expected and parameter.name in problem.mean_parameters:
            candidates.append(np.tile(start, (len(MAGNITUDES), 1)))
            candidates[-1][:, index] = parameter.expected * MAGNITUDES
    if len(points := np.concatenate(candidates)) == 1:
        return start
    with np.errstate(all="ignore"):
        residuals = np.abs(likelihood.get_response()[:, None] - likelihood.predict(points).mean)
    median_residual = np.sort(residuals, axis=0)[len(residuals) // 2]
    best = np.where(np.isfinite(median_residual), median_residual, np.inf).argmin()
    return points[best] if median_residual[best] < median_residual[0] / 2 else start


class _RobustObjective:
    """A position holds the free parameters, in spreads from the start, then the shared errors."""

    def __init__(self, problem: InferenceProblem, start: Array, draws: Array) -> None:
        # The fit has its own weights, so Student-t tails must not shrink its residuals too.
        noise = replace(problem.likelihood.noise, dof=None)
        likelihood = self.likelihood = replace(problem.likelihood, noise=noise)
        self.start, self.response = start, likelihood.get_response()[:, None]
        self.free = [likelihood.names.index(name) for name in problem.mean_parameters]
        self.positive = np.array([problem.is_scale(name) for name in problem.mean_parameters], bool)
        sample = draws[:, self.free]
        sample[:, self.positive] = np.log(sample[:, self.positive])
        self.step_scales = np.maximum(sample.std(axis=0), 1e-9 * np.abs(sample).max(axis=0))
        self.stencil = FINITE_DIFFERENCE_STEP * np.eye(len(self.free) + 1, len(self.free), -1)

        min_scatter_point = start.copy()
        if scatter := likelihood.noise.scatter:
            min_scatter_point[likelihood.names.index(scatter)] = max(
                0, problem.priors[scatter].support()[0]
            )
        with np.errstate(all="ignore"):
            prediction = likelihood.predict(np.array([start, min_scatter_point]))
        scales = np.sqrt(np.broadcast_to(prediction.variance, (likelihood.row_count, 2)))
        if not likelihood.has_closed_form:
            # Normal scores are already standardized, so only the ratio of the scales matters.
            scales = np.nan_to_num(scales / scales[:, :1], nan=1)
        self.scales, self.min_scales = scales[:, 0], np.maximum(scales[:, 1], 1e-9 * scales[:, 0])
        self.evaluate_position = lru_cache(1)(self._evaluate_position)
        self.size = len(self.free) + len(prediction.shared)
        self.prior = (np.arange(self.size) >= len(self.free)).astype(float)

    def to_parameters(self, positions: Array) -> Array:
        points, steps = np.tile(self.start, (len(positions), 1)), positions * self.step_scales
        values = points[:, self.free]
        points[:, self.free] = np.where(self.positive, values * np.exp(steps), values + steps)
        return points

    def _evaluate_position(self, *coordinates: float) -> tuple[Array, Array]:
        """Return the residuals at a position, and the prediction's Jacobian."""
        position = np.array(coordinates)
        count, shape = len(self.free), (self.likelihood.row_count, len(self.stencil))
        points = self.to_parameters(position[:count] + self.stencil)
        if not self.likelihood.has_closed_form:
            scores = self.likelihood.compute_normal_scores(points)
            return scores[:, 0], (scores[:, :1] - scores[:, 1:]) / FINITE_DIFFERENCE_STEP
        with np.errstate(all="ignore"):
            prediction = self.likelihood.predict(points)
            mean = np.broadcast_to(prediction.mean, shape)
            shifts = [np.broadcast_to(shift, shape)[:, :1] for shift in prediction.shared]
            jacobian = np.hstack([(mean[:, 1:] - mean[:, :1]) / FINITE_DIFFERENCE_STEP, *shifts])
            residuals = (self.response - mean)[:, 0] - jacobian[:, count:] @ position[count:]
        return residuals, jacobian

    def estimate_scales(self, residuals: Array) -> Array:
        # A fit can pass through as many rows as it has parameters, so those don't count.
        middle = min((len(residuals) + len(self.free)) // 2, len(residuals) - 1)
        median_residual = MAD_TO_SD * np.partition(np.abs(residuals) / self.scales, middle)[middle]
        return np.maximum(median_residual * self.scales, self.min_scales)

    def minimize_cost(self) -> tuple[Array, Array]:
        """Return the optimum and the curvature there, estimating the scales between solves."""
        position = np.zeros(self.size)
        for _ in range(MAX_SCALE_UPDATES):
            residuals = self.evaluate_position(*position)[0]
            if not (self.size and np.isfinite(residuals).all()):
                return position, np.eye(self.size)
            solution = self._solve_with_scales(position, self.estimate_scales(residuals))
            step, position = solution.x - position, solution.x
            curvature = solution.jac.T @ solution.jac
            if step @ curvature @ step < STEP_TOLERANCE**2:
                break
        return position, curvature

    def _solve_with_scales(self, start: Array, errors: Array) -> optimize.OptimizeResult:
        """Append to the rows the shared errors' priors and the damping, with a quadratic loss."""
        penalty = np.sqrt(self.prior + DAMPING**2)
        centre = start * (DAMPING / penalty) ** 2
        is_row = np.arange(len(errors) + self.size) < len(errors)

        def compute_residuals(x: Array) -> Array:
            return np.append(self.evaluate_position(*x)[0] / errors, penalty * (x - centre))

        def compute_jacobian(x: Array) -> Array:
            rows = np.nan_to_num(self.evaluate_position(*x)[1], posinf=0, neginf=0)
            return np.vstack([-rows / errors[:, None], np.diag(penalty)])

        def compute_loss(z: Array) -> Array:
            return np.array([np.where(is_row, np.log1p(z), z), 1 / (1 + is_row * z), 0 * z])

        with np.errstate(all="ignore"):
            return optimize.least_squares(
                compute_residuals,
                start,
                compute_jacobian,
                loss=compute_loss,
                f_scale=CAUCHY_SCALE,
                ftol=COST_TOLERANCE,
                max_nfev=MAX_EVALUATIONS_PER_UPDATE,
            )

    def standardize_residuals(self, residuals: Array) -> tuple[Array, float]:
        """The residuals over the scatter of the ordinary rows, and the outlier threshold."""
        is_inlier = np.abs(residuals) < OUTLIER_MIN_Z * self.estimate_scales(residuals)
        dof = int(is_inlier.sum()) - len(self.free)
        if dof < 1:
            return residuals / self.scales, np.inf
        scatter = np.sqrt(((residuals / self.scales)[is_inlier] ** 2).sum() / dof) * self.scales
        tail_probability = FAMILYWISE_ALPHA / (2 * len(residuals))
        # Stated errors that hold are known, whereas a measured scatter may be underestimated.
        is_scale_known = bool((scatter < 1.5 * self.min_scales).all())
        limit = (
            -special.ndtri(tail_probability)
            if is_scale_known
            else -special.stdtrit(dof, tail_probability)
        )
        return residuals / np.maximum(scatter, self.min_scales), max(OUTLIER_MIN_Z, limit)
