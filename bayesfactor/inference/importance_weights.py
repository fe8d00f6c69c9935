"""Importance weights, in logarithms wherever they could underflow."""

import numpy as np

from bayesfactor.arrays import Array

# The ratio between successive candidates for an increment of β.
BETA_GRID_RATIO = 1.4
# A few outliers among nearly equal weights give shapes near 1, whose extrapolation diverges.
MAX_TAIL_SHAPE = 0.8


def compute_log_mean_exp(log_weights: Array) -> float:
    maximum = log_weights.max()
    if maximum == -np.inf:
        return -np.inf
    return float(maximum + np.log(np.exp(log_weights - maximum).mean()))


def normalize_log_weights(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def compute_ess(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def resample_indices(rng: np.random.Generator, weights: Array, count: int) -> Array:
    """Resample systematically, which keeps a low-weight mode that multinomial draws would lose."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + rng.random()) / count * cumulative[-1])


def find_beta_increment(
    log_weights: Array,
    max_increment: float,
    target_ess_fraction: float,
    base_log_weights: Array | float = 0,
) -> float:
    """Return the largest increment of β, on a geometric grid, that keeps `target_ess_fraction`.

    `base_log_weights` are the log weights of the particles before the increment.
    """
    deficits = log_weights - log_weights.max()

    def compute_ess_after(increment: float) -> float:
        return compute_ess(normalize_log_weights(base_log_weights + increment * deficits))

    rank = int((1 - target_ess_fraction) * len(deficits))
    typical_deficit = -np.partition(deficits, rank)[rank]
    target_ess = target_ess_fraction * compute_ess_after(0)
    increment = min(max_increment, 0.5 / typical_deficit) if typical_deficit > 0 else max_increment
    while (
        increment < max_increment and compute_ess_after(BETA_GRID_RATIO * increment) >= target_ess
    ):
        increment *= BETA_GRID_RATIO
    return min(increment, max_increment)


def estimate_tail_mass(log_weights: Array) -> float:
    """Return the fraction of the mean that a fitted Pareto tail puts beyond the largest weight."""
    max_weight = float(normalize_log_weights(log_weights).max())
    return extrapolate_tail_mass(max_weight, estimate_pareto_shape(log_weights))


def extrapolate_tail_mass(max_normalized_weight: float, pareto_shape: float) -> float:
    shape = float(np.clip(pareto_shape, 0, MAX_TAIL_SHAPE))
    return max_normalized_weight * shape / (1 - shape)


def estimate_pareto_shape(log_weights: Array) -> float:
    """Return the tail index of the largest weights. Above 0.7, their mean converges too slowly.

    The estimator is Zhang and Stephens's (2009), as used by Vehtari et al. (2024).
    """
    count = int(min(len(log_weights) / 5, 3 * np.sqrt(len(log_weights))))
    largest = np.sort(np.partition(log_weights, -count - 1)[-count - 1 :])
    weights = np.exp(largest - largest[-1])
    excess = weights[1:] - weights[0]
    quartile = excess[int(count / 4 + 0.5) - 1]
    if not quartile > 1e-12 * weights[0]:
        return 0.0
    grid = np.arange(30 + int(np.sqrt(count))) + 0.5
    rates = 1 / excess[-1] + (1 - np.sqrt(len(grid) / grid)) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    rate = normalize_log_weights(count * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float((np.log1p(-rate * excess).sum() + 5) / (count + 10))
