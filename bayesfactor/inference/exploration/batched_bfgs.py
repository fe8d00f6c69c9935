"""Maximise from many start points in shared likelihood calls, which SciPy's optimisers can't make.

Each inverse Hessian is held as a factor F, with covariance F Fᵀ. Finite differences follow the
columns of F, so their step is a fixed fraction of the mode's width in every direction.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array

# Maps points along the last axis to their log densities.
LogDensity = Callable[[Array], Array]
# Takes (n, d) points and their log densities, and returns which optimisations to abandon.
StopTest = Callable[[Array, Array], Array]

# In widths. It is far above the rounding of a single-precision likelihood.
FINITE_DIFFERENCE_STEP = 0.005
# In prior standard deviations, for the first estimate of the widths.
CURVATURE_STEP = 1e-3
# An optimisation has converged when the squared gradient, in widths, is below this per dimension.
GRADIENT_TOLERANCE = 1e-4
# One that gains less than this, in nats, over this many iterations + d is on a flat ridge.
MIN_PROGRESS = 0.05
PROGRESS_INTERVAL = 4
# The limits of a line search, as multiples of the Newton step.
MIN_STEP_SCALE = 0.05
MAX_STEP_SCALE = 4.0
# A failed line search shrinks the widths by this factor. So many in a row end the optimisation.
SHRINK_FACTOR = 0.1
MAX_FAILURE_COUNT = 3
# Multiples of the guessed width at which the actual width is sought.
WIDTH_SCALES = 3.0 ** np.arange(-3, 5)
# A width is the largest of those at which the log density has fallen by less than this.
WIDTH_DROP = 1.5
# In prior standard deviations.
MIN_WIDTH = 1e-15
MAX_WIDTH = 1.5
# The two ends of an axis fall by twice its smaller drop if it is symmetric. This much is a step.
MAX_ASYMMETRY = 5.0
# Limits a flat direction to ten times the length of the axes that measured it.
MIN_PRECISION = 0.01


@dataclass(frozen=True)
class Maxima:
    points: Array
    log_densities: Array
    covariance_factors: Array

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Array | slice | list[int]) -> "Maxima":
        return Maxima(self.points[index], self.log_densities[index], self.covariance_factors[index])


def concatenate_maxima(parts: list[Maxima]) -> Maxima:
    return Maxima(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def estimate_diagonal_factors(log_density: LogDensity, points: Array, values: Array) -> Array:
    """Return diagonal covariance factors from the curvature along each coordinate."""
    steps = CURVATURE_STEP * np.eye(points.shape[1])
    sums = log_density(points[:, None] + np.array([steps, -steps])[:, None]).sum(axis=0)
    curvatures = np.where(sums > -np.inf, np.abs(sums - 2 * values[:, None]), 1) / CURVATURE_STEP**2
    return np.eye(points.shape[1]) / np.sqrt(np.maximum(curvatures, 1))[:, None]


def maximize_bfgs(
    log_density: LogDensity, starts: Maxima, should_stop: StopTest | None = None
) -> Maxima:
    """Run BFGS from each of `starts`, whose log densities must be finite."""
    count, dim = starts.points.shape
    points, values, factors = (array.copy() for array in vars(starts).values())
    gradients, moves = np.zeros((2, count, dim))
    failure_counts, active = np.zeros(count, dtype=int), np.arange(count)
    earlier_values = np.full(count, -np.inf)
    for iteration in range(40 + 6 * dim):
        if iteration % (PROGRESS_INTERVAL + dim) == 0:
            active = active[values[active] > earlier_values[active] + MIN_PROGRESS]
            earlier_values = values.copy()
        if should_stop:
            active = active[~should_stop(points[active], values[active])]
        if not len(active):
            break
        columns = factors[active].swapaxes(1, 2)
        probes = log_density(points[active, None] + FINITE_DIFFERENCE_STEP * columns)
        # At a forbidden neighbour the gradient is taken as zero, so the others still improve.
        gradient = np.where(probes > -np.inf, probes - values[active, None], 0)
        gradient /= FINITE_DIFFERENCE_STEP
        update = _compute_factor_update(moves[active], gradients[active] - gradient)
        # No column may be much longer than the prior is wide.
        lengths = np.linalg.norm(factors[active] @ update, axis=1, keepdims=True)
        update /= np.maximum(1, lengths / MAX_WIDTH)
        factors[active] = factors[active] @ update
        gradients[active] = np.einsum("nji,nj->ni", update, gradient)
        squared_norms = np.einsum("ni,ni->n", gradients[active], gradients[active])
        unconverged = squared_norms > GRADIENT_TOLERANCE * dim
        active, squared_norms = active[unconverged], squared_norms[unconverged]
        if not len(active):
            break
        steps = np.einsum("nij,nj->ni", factors[active], gradients[active])
        limits = 1 / np.maximum(1, np.linalg.norm(steps, axis=1))
        steps *= limits[:, None]
        scales, values[active] = _search_line(
            log_density, points[active], values[active], steps, limits * squared_norms
        )
        points[active] += scales[:, None] * steps
        moves[active] = (scales * limits)[:, None] * gradients[active]
        failure_counts[active] = (failure_counts[active] + 1) * (scales == 0)
        factors[active[scales == 0]] *= SHRINK_FACTOR
        active = active[failure_counts[active] < MAX_FAILURE_COUNT]
    # Failure at every scale means a step or an edge, which usually involves few coordinates.
    failed = failure_counts == MAX_FAILURE_COUNT
    widths = np.linalg.norm(starts.covariance_factors[failed], axis=2)
    factors[failed] = np.eye(dim) * np.minimum(widths, 1)[:, None]
    return Maxima(points, values, factors)


def fit_laplace(log_density: LogDensity, maxima: Maxima) -> tuple[Maxima, Maxima]:
    """Return `maxima` with measured covariances, and the highest point found around each.

    The differences span about one width, so that cusps, steps and edges get usable covariances.
    """
    centres, values = maxima.points, maxima.log_densities
    directions, widths, _ = np.linalg.svd(maxima.covariance_factors)
    axes = (directions * np.clip(widths, MIN_WIDTH, 1)[:, None]).swapaxes(1, 2)
    scales = np.append(WIDTH_SCALES, -WIDTH_SCALES)
    gains = log_density(centres[:, None] + scales[:, None, None, None] * axes) - values[:, None]
    drops = -np.maximum(*np.split(gains, 2))
    chosen = np.maximum(np.logical_and.accumulate(drops < WIDTH_DROP).sum(axis=0) - 1, 0)
    chosen_drops = np.take_along_axis(drops, chosen[None], axis=0)[0]
    scaled_axes = axes * WIDTH_SCALES[chosen][:, :, None]
    factors = _measure_covariance(log_density, maxima, scaled_axes, chosen_drops)

    # The best step along each axis, taken alone for the best axis and together for all of them.
    steps = (scales[gains.argmax(axis=0)] * (gains.max(axis=0) > 0))[:, :, None] * axes
    rows = np.arange(len(maxima))
    trials = centres + np.array([steps[rows, gains.max(axis=0).argmax(axis=1)], steps.sum(axis=1)])
    trial_values = log_density(trials)
    best = trial_values.argmax(axis=0), rows
    # Steps make BFGS collapse its widths, so the largest scale may still be too small.
    lengths = np.linalg.norm(scaled_axes, axis=2)
    is_open = (chosen == len(WIDTH_SCALES) - 1) & (lengths < 1 / WIDTH_SCALES[-1])
    highest = Maxima(trials[best], trial_values[best], factors)
    if (repeated := is_open.any(axis=1)).any():
        wider = Maxima(centres, values, scaled_axes.swapaxes(1, 2))[repeated]
        for array, new in zip(
            vars(highest).values(), vars(fit_laplace(log_density, wider)[1]).values(), strict=True
        ):
            array[repeated] = new
    return Maxima(centres, values, factors), highest


def _measure_covariance(
    log_density: LogDensity, maxima: Maxima, axes: Array, drops: Array
) -> Array:
    """Return covariance factors from second differences along `axes`, shaped (maximum, axis, d).

    `drops` are the falls of the log density at the higher end of each axis.
    """
    count, dim = maxima.points.shape
    rows, columns = np.triu_indices(dim)
    offsets = axes[:, rows] + (rows != columns)[:, None] * axes[:, columns]
    probes = log_density(maxima.points[:, None] + np.array([offsets, -offsets]))
    sums = np.zeros((count, dim, dim))
    sums[:, rows, columns] = np.minimum(
        2 * maxima.log_densities[:, None] - probes.sum(axis=0), 1e30
    )
    diagonals = np.einsum("nii->ni", sums)
    curvatures = (sums - diagonals[:, None] - diagonals[:, :, None]) / 2
    # An axis that meets a step or an edge gets the width of its open side, and no correlations.
    drops = np.clip(drops, 0.1, 10)
    is_smooth = diagonals < MAX_ASYMMETRY * drops
    curvatures *= is_smooth[:, None] & is_smooth[:, :, None] & (sums < 1e30)
    curvatures[:, range(dim), range(dim)] = np.where(is_smooth, diagonals, 2 * drops)
    precisions, rotations = np.linalg.eigh(curvatures, UPLO="U")
    scales = 1 / np.sqrt(np.maximum(np.abs(precisions), MIN_PRECISION))
    directions, widths, _ = np.linalg.svd(axes.swapaxes(1, 2) @ rotations * scales[:, None])
    widths = np.clip(widths, MIN_WIDTH, MAX_WIDTH)
    # On a curved ridge the differences overstate a width, so each is verified along its own axis.
    offsets = (directions * widths[:, None]).swapaxes(1, 2)
    ends = log_density(maxima.points[:, None] + np.array([offsets, -offsets])).max(axis=0)
    excess = (maxima.log_densities[:, None] - ends) / WIDTH_DROP
    widths /= np.sqrt(np.where(excess < np.inf, np.maximum(excess, 1), 1 / MIN_PRECISION))
    return directions * np.maximum(widths, MIN_WIDTH)[:, None]


def count_laplace_evaluations(dim: int) -> int:
    return dim * (2 * len(WIDTH_SCALES) + dim + 3) + 2


def _compute_factor_update(moves: Array, gradient_changes: Array) -> Array:
    """Return T such that F T is the BFGS update of F. Both arguments are in the basis of F."""
    lengths = np.einsum("ni,ni->n", moves, moves)[:, None]
    curvatures = np.einsum("ni,ni->n", moves, gradient_changes)[:, None]
    # Powell's damping. Without curvature along the move, the width grows by `MAX_STEP_SCALE`.
    deficits = np.maximum(lengths / MAX_STEP_SCALE**2 - curvatures, 0)
    damping = deficits / np.maximum(lengths - curvatures, 1e-100)
    changes = (1 - damping) * gradient_changes + damping * moves
    curvatures = np.maximum(curvatures + deficits, 1e-100)
    rows = moves / np.sqrt(np.maximum(lengths, 1e-100) * curvatures) - changes / curvatures
    return np.eye(moves.shape[1]) + moves[:, :, None] * rows[:, None]


def _search_line(
    log_density: LogDensity, points: Array, values: Array, steps: Array, slopes: Array
) -> tuple[Array, Array]:
    """Return the best multiple of each step among 0, 1 and a parabola's vertex, with its value."""
    whole = log_density(points + steps)
    shortfalls = np.maximum(values + slopes - whole, slopes / (2 * MAX_STEP_SCALE))
    vertices = np.maximum(slopes / (2 * shortfalls), MIN_STEP_SCALE)
    options = np.array([values, whole, log_density(points + vertices[:, None] * steps)])
    return np.choose(options.argmax(axis=0), [0.0, 1.0, vertices]), options.max(axis=0)
