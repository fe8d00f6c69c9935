"""The modes of many densities at once, by Newton's method on finite differences."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayesfactor.arrays import Array

# Takes points u shaped (point, n, d) and the numbers of n data sets. Gives ln (L × prior).
LogDensity = Callable[[Array, Array], Array]

# Both in units of the mode's width.
DIFFERENCE_STEP = 0.1
STEP_TOLERANCE = 0.1
MAX_ITERATIONS = 50
# A width grows or shrinks by at most this factor in an iteration that can't measure it.
MAX_RESIZE_FACTOR = 4.0
INITIAL_WIDTH = 0.01
# Noise does not lift a mode that has this many e-folds less mass than the largest.
NEGLIGIBLE_LOG_MASS = 30.0


@dataclass(frozen=True)
class LaplaceApproximations:
    """Gaussian approximations: the points of each are `centres + roots @ z`, for normal z."""

    centres: Array
    covariance_factors: Array
    log_densities: Array

    def __getitem__(self, index: object) -> "LaplaceApproximations":
        return LaplaceApproximations(*(array[index] for array in vars(self).values()))

    @property
    def log_volumes(self) -> Array:
        return np.linalg.slogdet(self.covariance_factors).logabsdet

    def transform_nodes(self, z: Array) -> Array:
        """Points shaped (point, n, d), from z shaped (point, d) and a row of n modes."""
        return self.centres + np.einsum("nij,kj->kni", self.covariance_factors, z)

    def compute_squared_distances(self, u: Array) -> Array:
        z = np.einsum("...ij,...j->...i", np.linalg.inv(self.covariance_factors), u - self.centres)
        return np.einsum("...i,...i->...", z, z)


def maximize_newton(
    log_density: LogDensity, set_indices: Array, centres: Array, covariance_factors: Array
) -> LaplaceApproximations:
    """From a guess for each of the data sets `set_indices`."""
    modes = LaplaceApproximations(
        centres.copy(), covariance_factors.copy(), np.full(len(set_indices), -np.inf)
    )
    steps, active = np.zeros_like(centres), np.arange(len(set_indices))
    stencil = _build_stencil(centres.shape[1])
    for _ in range(MAX_ITERATIONS):
        if not len(active):
            break
        trial = modes[active]
        trial.centres[:] += np.einsum("nij,nj->ni", trial.covariance_factors, steps[active])
        values = log_density(trial.transform_nodes(DIFFERENCE_STEP * stencil), set_indices[active])
        is_improved = np.isfinite(values).all(axis=0) & (values[0] >= trial.log_densities)

        accepted, rejected = active[is_improved], active[~is_improved]
        gradient, curvature = _compute_derivatives(values[:, is_improved], centres.shape[1])
        eigenvalues, axes = np.linalg.eigh(curvature)
        rescale = axes / np.sqrt(np.maximum(np.abs(eigenvalues), MAX_RESIZE_FACTOR**-2))[:, None, :]
        modes.centres[accepted], modes.log_densities[accepted] = (
            trial.centres[is_improved],
            values[0, is_improved],
        )
        modes.covariance_factors[accepted] = trial.covariance_factors[is_improved] @ rescale
        steps[accepted] = np.einsum("nji,nj->ni", rescale, gradient)
        steps[rejected] /= MAX_RESIZE_FACTOR

        is_active = np.abs(steps[active]).max(axis=1) > STEP_TOLERANCE
        is_active[is_improved] |= ((eigenvalues < 0.5) | (eigenvalues > 2)).any(axis=1)
        active = active[is_active]
    return modes


def find_common_modes(log_density: LogDensity, count: int, starts: Array) -> LaplaceApproximations:
    """The distinct modes of data set 0 that matter to any of the `count` data sets."""
    widths = np.tile(INITIAL_WIDTH * np.eye(starts.shape[1]), (len(starts), 1, 1))
    modes = maximize_newton(log_density, np.zeros(len(starts), dtype=int), starts, widths)
    modes = modes[np.isfinite(modes.log_densities + modes.log_volumes)]
    remaining, distinct = np.argsort(-modes.log_densities), []
    while len(remaining):
        distinct.append(remaining[0])
        remaining = remaining[1:][
            modes[remaining[0]].compute_squared_distances(modes.centres[remaining[1:]]) > 1
        ]
    modes = modes[distinct]
    if len(distinct) < 2:
        return modes
    points = np.repeat(modes.centres[:, None], count, axis=1)
    masses = log_density(points, np.arange(count)) + modes.log_volumes[:, None]
    return modes[(masses > masses.max(axis=0) - NEGLIGIBLE_LOG_MASS).any(axis=1)]


def _build_stencil(dim: int) -> Array:
    axes = np.eye(dim)
    directions = np.array([*axes, *(a + b for a, b in combinations(axes, 2))])
    return np.concatenate([np.zeros((1, dim)), directions, -directions])


def _compute_derivatives(values: Array, dim: int) -> tuple[Array, Array]:
    """The gradient and minus the Hessian, from values on the stencil."""
    forward, backward = np.split(values[1:] - values[0], 2)
    curvatures = -(forward + backward) / DIFFERENCE_STEP**2
    curvature = np.empty((values.shape[1], dim, dim))
    curvature[:, range(dim), range(dim)] = curvatures[:dim].T
    for directional, (i, j) in zip(curvatures[dim:], combinations(range(dim), 2), strict=True):
        curvature[:, i, j] = curvature[:, j, i] = (directional - curvatures[i] - curvatures[j]) / 2
    return ((forward - backward)[:dim] / (2 * DIFFERENCE_STEP)).T, curvature
