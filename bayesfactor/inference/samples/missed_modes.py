"""A short search for modes that the given draws lack, such as a mirror image or a relabelling."""

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.selection import FittedDensity
from bayesfactor.inference.exploration.batched_bfgs import (
    Maxima,
    estimate_diagonal_factors,
    maximize_bfgs,
)
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.prior_transform import compute_log_prior
from bayesfactor.inference.samples.coordinates import SampleCoordinates
from bayesfactor.inference.target import Target

START_COUNT = 16
# The evaluations after which the search ends, for each parameter + 2.
EVALS_PER_DIM = 250


def find_uncovered_points(
    target: Target,
    rng: np.random.Generator,
    coordinates: SampleCoordinates,
    draws: Particles,
    fit: FittedDensity,
) -> Array:
    """Return points u that `fit` does not cover, although their density is like that of `draws`."""
    values = coordinates.expand_tails(draws.points)
    # Other modes lie as far away as the parameters are large, however narrow the posterior is.
    scales = np.median(np.abs(values), axis=0) + values.std(axis=0)
    min_log_q = fit.compute_log_density(draws.points).min()
    budget = target.budget
    max_evals = budget.n_evals + EVALS_PER_DIM * (target.dim + 2)

    def compute_log_density(points: Array) -> Array:
        u, log_slopes = coordinates.compress_tails(points.reshape(-1, target.dim) * scales)
        log_densities = target.probe_log_likelihood(u) + compute_log_prior(u) + log_slopes
        return np.fmax(log_densities, -np.inf).reshape(points.shape[:-1])

    def should_stop(points: Array, _: Array) -> Array:
        log_q = fit.compute_log_density(coordinates.compress_tails(points * scales)[0])
        can_continue = budget.n_evals < max_evals and budget.can_explore(points.size)
        return (log_q > min_log_q) | (not can_continue)

    starts = _draw_starts(rng, coordinates, values) / scales
    log_densities = compute_log_density(starts)
    starts, log_densities = starts[log_densities > -np.inf], log_densities[log_densities > -np.inf]
    if not len(starts):
        return starts
    factors = estimate_diagonal_factors(compute_log_density, starts, log_densities)
    maxima = maximize_bfgs(compute_log_density, Maxima(starts, log_densities, factors), should_stop)
    u = coordinates.compress_tails(maxima.points * scales)[0]
    floor = (draws.log_posterior + coordinates.compress_tails(values)[1]).min()
    return u[(maxima.log_densities > floor) & (fit.compute_log_density(u) < min_log_q)]


def _draw_starts(rng: np.random.Generator, coordinates: SampleCoordinates, values: Array) -> Array:
    """Return unbounded values: draws with like parameters exchanged, or with signs reversed."""
    low, high = coordinates.bounds_map.low, coordinates.bounds_map.high
    starts = values[rng.integers(len(values), size=START_COUNT)]
    exchanged, mirrored, uniform = np.split(starts, [START_COUNT // 4, 3 * START_COUNT // 4])
    kinds = np.unique([low, high], axis=1, return_inverse=True)[1].ravel()
    for kind in np.unique(kinds):
        exchanged[:, kinds == kind] = rng.permuted(exchanged[:, kinds == kind], axis=1)
    mirrored[0] *= -1
    mirrored[1:] *= rng.choice([-1, 1], mirrored[1:].shape)
    # A logistic variate is uniform between two bounds.
    spreads = np.where(np.isfinite(high - low), 1, np.median(np.abs(values), axis=0))
    uniform[:] = spreads * rng.logistic(size=uniform.shape)
    return starts
