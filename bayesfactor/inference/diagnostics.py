"""R-hat and effective sample sizes (Vehtari et al. 2021), for ensembles of walkers.

Swaps shuffle the walkers, so a walker is not a chain. The chains here are the per-step means of
ensembles that never exchange walkers. With one walker each, the results are Stan's and ArviZ's.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from bayesfactor.arrays import Array


@dataclass(frozen=True)
class ConvergenceDiagnostics:
    """One value for each parameter."""

    r_hat: Array
    ess_bulk: Array
    ess_tail: Array


def compute_diagnostics(draws: Array) -> ConvergenceDiagnostics:
    """`draws` is shaped (parameter, ensemble, step, walker)."""
    halves = split_chains(draws)
    low, middle, high = np.quantile(draws.reshape(len(draws), -1), [0.05, 0.5, 0.95], axis=1)[
        ..., None, None, None
    ]
    scores = _compute_normal_scores(halves)
    folded = _compute_normal_scores(np.abs(halves - middle))
    bulk, *tails = compute_ensemble_ess(np.array([scores, halves <= low, halves <= high]))
    spread = compute_r_hat(np.array([scores, folded]).mean(axis=-1)).max(axis=0)
    return ConvergenceDiagnostics(spread, bulk, np.minimum(*tails))


def split_chains(draws: Array) -> Array:
    """Halve the steps of (..., ensemble, step, walker), so that a drift counts as disagreement."""
    half = draws.shape[-2] // 2
    return np.concatenate([draws[..., :half, :], draws[..., -half:, :]], axis=-3)


def compute_r_hat(chains: Array) -> Array:
    """For (..., chain, step). Chains frozen at different values give infinity."""
    steps = chains.shape[-1]
    within = chains.var(axis=-1, ddof=1).mean(axis=-1)
    between = chains.mean(axis=-1).var(axis=-1, ddof=1)
    return np.sqrt((steps - 1) / steps + between / (within + 1e-300))


def compute_ensemble_ess(draws: Array) -> Array:
    """For (..., ensemble, step, walker): how many independent draws would fix the mean as well."""
    means = draws.mean(axis=-1)
    count = means.shape[-1] * means.shape[-2]
    independent_walkers = (draws.var(axis=(-3, -2, -1)) + 1e-300) / (
        means.var(axis=(-2, -1)) + 1e-300
    )
    return (
        count
        / compute_autocorrelation_time(means)
        * np.minimum(independent_walkers, draws.shape[-1])
    )


def compute_autocorrelation_time(chains: Array) -> Array:
    """For (..., chain, step), by Geyer's initial monotone sequence. Disagreement lengthens it."""
    count, steps = chains.shape[-2:]
    centres = chains.mean(axis=-1, keepdims=True)
    spectrum = np.fft.rfft(chains - centres, 2 * steps)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    covariances = np.fft.irfft(power)[..., :steps] / steps
    within = covariances[..., :1] * steps / (steps - 1)
    total = covariances[..., :1] + centres.var(axis=-2, ddof=1)
    correlations = np.where(total > 0, 1 - (within - covariances) / (total + 1e-300), 0)
    correlations[..., 0] = 1

    lags = 2 * ((steps - 3) // 2 + 1)
    even = correlations[..., 0:lags:2]
    pairs = even + correlations[..., 1:lags:2]
    summed = np.logical_and.accumulate(pairs > 0, axis=-1)
    summed[..., -1] = False
    last = np.take_along_axis(even, summed.sum(axis=-1, keepdims=True), axis=-1)[..., 0]
    time = 2 * (np.minimum.accumulate(pairs, axis=-1) * summed).sum(axis=-1) - 1
    return np.maximum(time + np.maximum(last, 0), 1 / np.log10(count * steps))


def estimate_sum_error(series: Array) -> Array:
    """The standard error of the sum of (..., ensemble, step) over its last two axes."""
    count = series.shape[-1] * series.shape[-2]
    time = np.maximum(1, compute_autocorrelation_time(split_chains(series[..., None])[..., 0]))
    return np.sqrt(count * time * series.var(axis=(-2, -1), ddof=1))


def _compute_normal_scores(draws: Array) -> Array:
    """Replace each parameter's draws by the normal quantiles of their mean ranks."""
    rows = draws.reshape(len(draws), -1)
    scores, table = np.empty(rows.shape), _tabulate_scores(rows.shape[1])
    for row, result in zip(rows, scores, strict=True):
        _, group, ties = np.unique(row, return_inverse=True, return_counts=True)
        result[:] = table[2 * ties.cumsum() - ties + 1][group]
    return scores.reshape(draws.shape)


@lru_cache(maxsize=32)
def _tabulate_scores(count: int) -> Array:
    return special.ndtri((np.arange(2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))
