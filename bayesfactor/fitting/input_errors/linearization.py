"""How far first-order propagation of each input's error moves ln L, at a model's posterior."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bayesfactor.arrays import Array
from bayesfactor.fitting.input_errors.limits import find_input_limits
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.model.likelihood import Likelihood

DRAW_COUNT = 16
NEWTON_ITERATIONS = 3
STENCIL_SHRINK_FACTOR = 0.1
_STENCIL = np.array([-1.0, 0.0, 1.0])[:, None]
_NODES, _WEIGHTS = hermegauss(5)


@dataclass(frozen=True)
class LinearizationErrors:
    """How ln L changes at a model's posterior draws if an input is treated exactly."""

    # For each input that is not treated exactly yet. The change of ln Z is the logarithm of the
    # posterior mean of the likelihood ratio, so it is about this large at most.
    rms: dict[str, float]
    # The largest increase at any draw, summed over those inputs.
    max_gain: float

    @property
    def total(self) -> float:
        return sum(self.rms.values())


def select_draws(points: Array, count: int) -> Array:
    """Return `count` of the posterior draws `points`, from all chains and steps."""
    return points[np.random.default_rng(0).integers(len(points), size=count)]


def measure_linearization_errors(problem: InferenceProblem, draws: Array) -> LinearizationErrors:
    likelihood, points = problem.likelihood, select_draws(draws, DRAW_COUNT)
    errors, differences = {}, []
    with np.errstate(all="ignore"):
        for name in problem.list_linearized_inputs(shared=True):
            linearized = likelihood(points)
            likelihood = replace(likelihood, names=(*likelihood.names, name))
            exact, modes = _integrate_shared_input(problem, likelihood, points)
            differences.append(exact - linearized)
            errors[name] = _compute_rms(differences[-1])
            # Later inputs are measured with this one at its conditional mode.
            points = np.column_stack([points, modes])
        for name in problem.list_linearized_inputs(shared=False):
            integrated = {**likelihood.integrated, name: find_input_limits(problem, name)}
            exact = replace(likelihood, integrated=integrated).compute_row_log_densities(points)
            changes = exact - likelihood.compute_row_log_densities(points)
            differences.append(changes.sum(axis=0))
            # The rows' changes may cancel by chance, which they would not in a sweep's replicates.
            errors[name] = max(
                _compute_rms(differences[-1]), _compute_rms(np.linalg.norm(changes, axis=0))
            )
    max_gain = sum(float(np.fmax.reduce(values, initial=0)) for values in differences)
    return LinearizationErrors(errors, max_gain)


def _integrate_shared_input(
    problem: InferenceProblem, likelihood: Likelihood, points: Array
) -> tuple[Array, Array]:
    """Return ln L integrated over the last of `likelihood.names`, and that input's mode.

    One Gauss–Hermite rule suffices: where it fails, so does the linearization.
    """
    name = likelihood.names[-1]
    column, quantity = likelihood.columns[name], problem.study.quantities[name]

    def compute_log_integrand(z: Array) -> Array:
        values = column.value + np.asarray(column.error) * z
        log_l = likelihood(np.column_stack([np.tile(points, (len(z), 1)), values.ravel()]))
        return np.where(
            quantity.is_out_of_bounds(values), -np.inf, log_l.reshape(z.shape) - z * z / 2
        )

    centre, width = np.zeros(len(points)), np.ones(len(points))
    for _ in range(NEWTON_ITERATIONS):
        left, middle, right = compute_log_integrand(centre + width * _STENCIL)
        precision = np.maximum((2 * middle - left - right) / width**2, 1)
        step = (right - left) / (2 * width * precision)
        # A stencil that leaves the curve's domain shrinks, and stays where it is.
        centre = np.where(np.isfinite(step), centre + step, centre)
        width = np.where(np.isfinite(step), precision**-0.5, width * STENCIL_SHRINK_FACTOR)
    nodes = _NODES[:, None]
    terms = compute_log_integrand(centre + width * nodes) + nodes**2 / 2 + np.log(_WEIGHTS)[:, None]
    log_integral = np.logaddexp.reduce(terms, axis=0) + np.log(width / math.sqrt(2 * math.pi))
    return log_integral, column.value + np.asarray(column.error) * centre


def _compute_rms(values: Array) -> float:
    """NaN means that one of the two likelihoods has no value, so it counts as infinite."""
    rms = float(np.sqrt(np.mean(values**2)))
    return math.inf if math.isnan(rms) else rms
