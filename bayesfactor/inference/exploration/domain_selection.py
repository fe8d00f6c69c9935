"""Choose the fundamental domain from the known modes, and express the modes in it."""

from dataclasses import replace
from functools import lru_cache
from itertools import permutations

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.student_t_mixture import Mixture, build_mixture
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.mode_set import ModeSet
from bayesfactor.inference.fundamental_domain import (
    BlockOrdering,
    FundamentalDomain,
    PhaseCentre,
    permute_blocks,
)
from bayesfactor.inference.importance_weights import normalize_log_weights
from bayesfactor.inference.symmetry import PERIOD, map_cycles

# The modes of most mass that decide the domain, and the trial positions of a periodic range.
DECIDING_MODE_COUNT = 32
CENTRE_COUNT = 32
# A phase is sheared along another only if their correlation is at least this.
MIN_SHEAR_CORRELATION = 0.7
# A phase follows the other coordinates if they shift it by this standard deviation, in periods,
# and does so for this many standard deviations.
MIN_WINDING_WIDTH = 0.08
WINDING_RANGE = 6.0
# Points that represent one mode when it is folded into the domain.
POINTS_PER_DIM = 40


def select_domain(modes: ModeSet, config: ExplorationConfig) -> FundamentalDomain:
    symmetries = modes.space.symmetries
    if not symmetries or not len(modes):
        count, dim = len(symmetries.periodic), modes.space.target.dim
        centre = PhaseCentre(
            np.zeros(count), np.zeros((count, dim)), np.zeros(dim), np.zeros(count)
        )
        return FundamentalDomain(symmetries, np.eye(count), centre, ())
    modes = modes[np.argsort(-modes.log_masses)[:DECIDING_MODE_COUNT]]
    masses = normalize_log_weights(modes.log_masses)
    significant = modes[masses >= config.min_separated_mass]
    orderings = [_order_blocks(significant, blocks, config) for blocks in symmetries.exchangeable]
    orderings = [ordering for ordering in orderings if ordering.groups.any()]

    centres, points = modes.maxima.points.copy(), _spread_points(modes)
    for ordering in orderings:
        order = ordering.assign_groups(centres).argsort(axis=1, kind="stable")
        rows = points.reshape(-1, points.shape[-1])
        permute_blocks(rows, ordering.blocks, order.repeat(points.shape[1], axis=0))
    cycles = points[:, :, symmetries.periodic] / PERIOD
    offsets = cycles - cycles.mean(axis=1, keepdims=True)
    shear = _reduce_lattice(np.einsum("m,mni,mnj->ij", masses, offsets, offsets))
    cycles = cycles @ shear.T
    centre = _fit_winding(points[0], cycles[0], symmetries.periodic)
    cycles -= centre.compute_cycles(points)
    trials = np.arange(CENTRE_COUNT) / CENTRE_COUNT
    costs = [masses @ (map_cycles(cycles - trial) ** 2).mean(axis=1) for trial in trials]
    centre = replace(centre, offsets=trials[np.argmin(costs, axis=0)])
    return FundamentalDomain(symmetries, shear, centre, tuple(orderings))


def _fit_winding(points: Array, cycles: Array, periodic: Array) -> PhaseCentre:
    """Regress one mode's wide phases `cycles` on those of its coordinates that are not periodic."""
    origin, scales = points.mean(axis=0), points.std(axis=0) + 1e-100
    predictors = (points - origin) / scales
    predictors[:, periodic] = 0
    slopes = np.linalg.lstsq(predictors, cycles - cycles.mean(axis=0))[0]
    widths = (predictors @ slopes).std(axis=0)
    limits = WINDING_RANGE * widths * (widths > MIN_WINDING_WIDTH)
    slopes[periodic] = 0
    return PhaseCentre(np.zeros(len(periodic)), slopes.T / scales, origin, limits)


def fold_modes(modes: ModeSet, domain: FundamentalDomain) -> tuple[Mixture, Array, Array]:
    """Return Laplace approximations in the domain, their ln masses and their modes' indices.

    A mode that the domain's boundary cuts gets a component for each piece.
    """
    if not (len(domain.shear) or domain.orderings):
        factors = modes.maxima.covariance_factors
        covariances = factors @ factors.swapaxes(1, 2)
        mixture = build_mixture(np.ones(len(modes)), modes.maxima.points, covariances)
        return mixture, modes.log_masses, np.arange(len(modes))
    pieces = []
    for index, search_points in enumerate(_spread_points(modes)):
        points, labels = domain.fold_points(search_points)
        groups = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
        sizes, dim = np.bincount(groups), points.shape[1]
        # Pieces with too few points for a covariance are left to the defensive components.
        for group in np.flatnonzero((sizes > dim + 2) | (sizes == sizes.max())):
            members = points[groups == group] if sizes[group] > dim + 2 else points
            log_mass = modes.log_masses[index] + np.log(len(members) / len(points))
            covariance = np.atleast_2d(np.cov(members.T))
            pieces.append((members.mean(axis=0), covariance, log_mass, index))
    means, covariances, log_masses, indices = map(np.array, zip(*pieces, strict=True))
    return build_mixture(np.ones(len(means)), means, covariances), log_masses, indices


def choose_sort_key(modes: ModeSet, blocks: Array) -> Array:
    """Return `blocks` with that position first whose values are furthest apart, in widths."""
    widths = np.linalg.norm(modes.maxima.covariance_factors, axis=2)[:, blocks]
    values = modes.maxima.points[:, blocks]
    first, second = np.triu_indices(len(blocks), 1)
    gaps = np.abs(values[:, first] - values[:, second]) / np.hypot(
        widths[:, first], widths[:, second]
    )
    # The ends of a periodic range would reorder blocks, so such a key is the last resort.
    scores = normalize_log_weights(modes.log_masses) @ np.log1p(gaps).mean(axis=1)
    is_periodic = np.isin(blocks[0], modes.space.symmetries.periodic)
    return np.roll(blocks, -np.lexsort([scores, ~is_periodic])[-1], axis=1)


def _order_blocks(modes: ModeSet, blocks: Array, config: ExplorationConfig) -> BlockOrdering:
    """Put neighbouring blocks into different groups if a valley separates their exchange."""
    space, blocks = modes.space, choose_sort_key(modes, blocks)
    points = modes.maxima.points.copy()
    permute_blocks(points, blocks, points[:, blocks[:, 0]].argsort(axis=1))
    is_separated = np.zeros(len(blocks), dtype=bool)
    for rank in range(1, len(blocks) if space.target.budget.can_explore(points.size) else 0):
        exchanged, pair = points.copy(), blocks[rank - 1 : rank + 1]
        exchanged[:, pair] = points[:, pair[::-1]]
        # Not at the midpoint, where two blocks are equal and ln L may be undefined.
        between = space.interpolate_points(points, exchanged, np.array(0.45))
        depths = modes.maxima.log_densities - space.compute_log_density(between)
        is_separated[rank] = depths.max() > config.labelling_valley_depth * (len(blocks) - 1)
    return BlockOrdering(blocks, np.cumsum(is_separated))


def _reduce_lattice(covariance: Array) -> Array:
    """Return a unimodular matrix that turns ridges such as ω + M = constant along the axes."""
    shear = np.eye(len(covariance))
    for row, other in permutations(range(len(covariance)), 2):
        current = shear @ covariance @ shear.T
        threshold = MIN_SHEAR_CORRELATION**2 * current[row, row] * current[other, other]
        if current[row, other] ** 2 > threshold:
            slope = np.rint(current[row, other] / current[other, other])
            shear[row] -= np.clip(slope, -1, 1) * shear[other]
    return shear


def _spread_points(modes: ModeSet) -> Array:
    """Return points with each mode's mean and covariance, shaped (mode, point, d)."""
    offsets = _build_normal_design(modes.space.target.dim)
    return modes.maxima.points[:, None] + offsets @ modes.maxima.covariance_factors.swapaxes(1, 2)


@lru_cache
def _build_normal_design(dim: int) -> Array:
    """Return fixed normal draws whose mean is exactly 0 and whose covariance is the identity."""
    half = np.random.default_rng(0).standard_normal((POINTS_PER_DIM * (dim + 2) // 2, dim))
    points = np.concatenate([half, -half])
    return np.linalg.solve(np.linalg.cholesky(np.atleast_2d(np.cov(points.T))), points.T).T
