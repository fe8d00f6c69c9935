"""ln Z for many data sets at once, by Gauss–Hermite rules centred on each one's modes.

Every value is checked, and is NaN if it fails: the caller then needs the sampler.
"""

import math
from functools import cache
from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bayesfactor.arrays import Array
from bayesfactor.inference.prior_transform import compute_log_prior, draw_stratified_prior
from bayesfactor.inference.quadrature.laplace import (
    LaplaceApproximations,
    LogDensity,
    find_common_modes,
    maximize_newton,
)

MAX_DIM = 4
MAX_MODES = 8
# Nodes along each axis. A value is accepted once three successive rules agree to `TOLERANCE`.
# Two can agree by chance, as they oscillate about the exact value.
ORDERS = (3, 5, 8, 13, 21, 34, 55, 89)
TOLERANCE = 1e-3
MAX_NODES = 30_000
# Both for each parameter. Probes are draws from the prior that look for mass beyond the nodes.
STARTS_PER_DIM = 32
PROBES_PER_DIM = 12
# In widths from a mode. Nearer probes would see the mode's own tail.
MIN_PROBE_DISTANCE = 7.0
BATCH_POINT_COUNT = 200_000


def compute_log_evidences(
    log_density: LogDensity, set_count: int, initial_points: Array, rng: np.random.Generator
) -> Array:
    """Return ln Z of each data set. `initial_points` are (n, d) posterior draws of data set 0."""
    dim, set_indices = initial_points.shape[1], np.arange(set_count)
    log_z = np.full(set_count, np.nan)
    if dim > MAX_DIM:
        return log_z
    starts = np.concatenate([initial_points, draw_stratified_prior(rng, STARTS_PER_DIM * dim, dim)])
    common = find_common_modes(log_density, set_count, starts)
    if not 1 <= len(common.log_densities) <= MAX_MODES:
        return log_z
    guesses = (common[np.full(set_count, index)] for index in range(len(common.log_densities)))
    modes = [
        maximize_newton(log_density, set_indices, guess.centres, guess.covariance_factors)
        for guess in guesses
    ]
    log_z, node_radius = _refine_rules(log_density, modes, ORDERS)

    prior_probe_points = draw_stratified_prior(rng, PROBES_PER_DIM * dim, dim)[:, None]
    for batch in _split_batches(set_indices, len(prior_probe_points)):
        u = np.repeat(prior_probe_points, len(batch), axis=1)
        nearest = np.min([mode[batch].compute_squared_distances(u) for mode in modes], axis=0)
        beyond = nearest > np.maximum(node_radius[batch], MIN_PROBE_DISTANCE) ** 2
        log_l = np.where(
            beyond, log_density(u, batch) - compute_log_prior(prior_probe_points), -np.inf
        )
        uncovered_log_z = _compute_log_sum_exp(log_l) - math.log(len(prior_probe_points))
        log_z[batch[uncovered_log_z > log_z[batch] + math.log(TOLERANCE)]] = np.nan
    return log_z


def compute_log_evidence_from_draws(log_density: LogDensity, draws: Array) -> float:
    """For data set 0 alone. Its (n, d) posterior draws only say where the nodes go."""
    if not MAX_DIM >= draws.shape[1] < len(draws):
        return math.nan
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(draws.T)))
    if not variances.min() > 0:
        return math.nan
    mode = LaplaceApproximations(
        draws.mean(axis=0)[None], (axes * np.sqrt(variances))[None], np.zeros(1)
    )
    # Draws locate the mode too roughly for the smallest rule.
    return float(_refine_rules(log_density, [mode], ORDERS[1:])[0][0])


def _refine_rules(
    log_density: LogDensity, modes: list[LaplaceApproximations], orders: tuple[int, ...]
) -> tuple[Array, Array]:
    """Each data set's ln Z, and how many widths out the nodes of its last rule reach."""
    set_count, dim = modes[0].centres.shape
    log_z, previous, node_radius = np.full((3, set_count), np.nan)
    active, agreed = np.arange(set_count), np.zeros(set_count, dtype=bool)
    for order in (order for order in orders if order**dim <= MAX_NODES):
        nodes, log_weights = _build_rule(order, dim)
        for batch in _split_batches(active, len(nodes) * len(modes)):
            values = _apply_rule(
                log_density, [mode[batch] for mode in modes], batch, nodes, log_weights
            )
            with np.errstate(invalid="ignore"):
                agrees = np.abs(values - previous[batch]) < TOLERANCE
            log_z[batch] = np.where(agrees & agreed[batch], values, np.nan)
            previous[batch], agreed[batch], node_radius[batch] = values, agrees, nodes[-1, -1]
        active = active[np.isnan(log_z[active])]
        if not len(active):
            break
    return log_z, node_radius


def _apply_rule(
    log_density: LogDensity,
    modes: list[LaplaceApproximations],
    set_indices: Array,
    nodes: Array,
    log_weights: Array,
) -> Array:
    terms = []
    for index, mode in enumerate(modes):
        u = mode.transform_nodes(nodes)
        terms.append(log_density(u, set_indices) + log_weights[:, None] + mode.log_volumes)
        if len(modes) > 1:
            # Each mode takes its fraction of the density, so that none is counted twice.
            log_kernels = np.array(
                [other.log_densities - other.compute_squared_distances(u) / 2 for other in modes]
            )
            with np.errstate(invalid="ignore"):
                terms[-1] += log_kernels[index] - _compute_log_sum_exp(log_kernels)
    return _compute_log_sum_exp(np.concatenate(terms))


@cache
def _build_rule(order: int, dim: int) -> tuple[Array, Array]:
    """Nodes, and the logarithms of weights that integrate over z with no Gaussian factor."""
    nodes, weights = hermegauss(order)
    index = np.array(list(product(range(order), repeat=dim)))
    return nodes[index], (np.log(weights) + nodes**2 / 2)[index].sum(axis=1)


def _split_batches(set_indices: Array, points_per_set: int) -> list[Array]:
    size = max(1, BATCH_POINT_COUNT // points_per_set)
    return [set_indices[start : start + size] for start in range(0, len(set_indices), size)]


def _compute_log_sum_exp(terms: Array) -> Array:
    """Over the first axis. SciPy's logsumexp costs more than the likelihood does here."""
    max_term = terms.max(axis=0)
    with np.errstate(invalid="ignore"):
        # Underflow is slow, and fmax also drops the NaN of −∞ minus −∞.
        return max_term + np.log(np.exp(np.fmax(terms - max_term, -700)).sum(axis=0))
