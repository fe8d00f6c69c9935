"""Draw candidates for unknown modes, and select those from which to optimise."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.exploration.batched_bfgs import Maxima
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.mode_set import ModeSet
from bayesfactor.inference.exploration.search_space import SearchSpace
from bayesfactor.inference.prior_transform import draw_stratified_prior

# Bounds the (mode, candidate) pairs that one selection compares.
MAX_PAIR_COUNT = 60_000
# Draws beyond this u are meant for the prior's tails, and stay there.
MAX_REMAPPED_Z = 4.0


@dataclass(frozen=True)
class Candidates:
    points: Array
    # The index of the mode from which each point was derived, or −1.
    donors: Array
    # The coordinate that all of them redraw, if there is one.
    coordinate: int | None = None


def draw_prior_points(
    space: SearchSpace, rng: np.random.Generator, count: int, config: ExplorationConfig
) -> Array:
    """Draw from the prior, with unbounded priors widened for some of the points."""
    u = draw_stratified_prior(rng, count, space.target.dim)
    has_tails = space.target.prior_transform.may_have_tails
    scales = np.geomspace(*config.tail_scales, round(config.tail_fraction * count))
    u[: len(scales), has_tails] *= scales[:, None]
    return space.symmetries.map_to_search(u)


def draw_global_candidates(
    modes: ModeSet, rng: np.random.Generator, count: int, config: ExplorationConfig
) -> Candidates:
    """Draw from the whole prior, and move half of the points part of the way to a known mode.

    Priors are usually generous, so modes lie closer to each other than prior draws do.
    """
    points = draw_prior_points(modes.space, rng, count, config)
    moved = slice(count - count // 2, count)
    centres = modes.maxima.points[_choose_donors(modes, rng, count // 2, config)]
    fractions = rng.uniform(*config.contraction_range, (count // 2, 1))
    points[moved] = modes.space.interpolate_points(points[moved], centres, fractions)
    return Candidates(points, np.full(count, -1))


def draw_local_candidates(
    modes: ModeSet, rng: np.random.Generator, count: int, config: ExplorationConfig
) -> Candidates:
    """Jump from known modes by multiples of their widths, to reach side lobes in any direction."""
    donors, dim = _choose_donors(modes, rng, count, config), modes.space.target.dim
    factors = modes.maxima.covariance_factors[donors]
    # One coordinate jumps, and the others follow their conditional means.
    rows = factors[np.arange(count), rng.integers(dim, size=count)]
    directions = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True) * rng.choice([-1, 1], (count, 1))
    )
    scales = np.geomspace(*config.jump_scales, count)[:, None]
    steps = np.einsum(
        "nij,nj->ni", factors, scales * directions + rng.standard_normal((count, dim))
    )
    steps /= np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / config.max_jump)
    return Candidates(modes.maxima.points[donors] + steps, donors)


def draw_block_candidates(
    modes: ModeSet,
    rng: np.random.Generator,
    count: int,
    config: ExplorationConfig,
    coordinate: int | None,
    maxima_counts: Array,
) -> Candidates:
    """Copy known modes, and redraw `coordinate` and a few others, or one to three at random.

    `maxima_counts` are those of `scan_coordinates`. Redraws follow them, so that they are densest
    where the peaks are narrowest, as at the short end of a log-uniform period.
    """
    space, dim = modes.space, modes.space.target.dim
    donors, fresh = (
        _choose_donors(modes, rng, count, config),
        draw_prior_points(space, rng, count, config),
    )
    if coordinate is None:
        redrawn = rng.random((count, dim)).argsort(axis=1) < rng.integers(1, 4, (count, 1))
    else:
        u = space.symmetries.map_to_prior(fresh)
        u[:, coordinate] = _follow_counts(u[:, coordinate], maxima_counts[coordinate])
        fresh = space.symmetries.map_to_search(u)
        probabilities = _compute_redraw_probabilities(space, coordinate, maxima_counts, config)
        redrawn = rng.random((count, dim)) < probabilities
    return Candidates(np.where(redrawn, fresh, modes.maxima.points[donors]), donors, coordinate)


def _compute_redraw_probabilities(
    space: SearchSpace, coordinate: int, maxima_counts: Array, config: ExplorationConfig
) -> Array:
    """Return the probability that each coordinate is redrawn together with `coordinate`."""
    is_free = find_multimodal(maxima_counts)
    is_free[space.symmetries.periodic] = True
    weights = np.where(
        is_free, config.joint_redraw_rate, config.unimodal_redraw_count / len(is_free)
    )
    for blocks in space.symmetries.exchangeable:
        if coordinate in blocks:
            weights[blocks[(blocks != coordinate).all(axis=1)]] *= config.other_block_weight
    weights[coordinate] = 0
    probabilities = weights / max(1, weights.sum())
    probabilities[coordinate] = 1
    return probabilities


def find_multimodal(maxima_counts: Array) -> Array:
    return np.rint(maxima_counts.sum(axis=1)) > 1


def _follow_counts(u: Array, counts: Array) -> Array:
    """Map normal draws to a density in proportion to `counts`, in equal intervals of the prior."""
    edges = np.append(0, np.cumsum(counts)) / counts.sum()
    quantiles = np.interp(special.ndtr(u), edges, np.linspace(0, 1, len(edges)))
    return np.where(np.abs(u) < MAX_REMAPPED_Z, special.ndtri(quantiles), u)


def select_starts(
    modes: ModeSet,
    candidates: Candidates,
    log_densities: Array,
    part_count: int,
    config: ExplorationConfig,
) -> tuple[Maxima, Array]:
    """Deal the candidates into parts, and return the best of each part, with their parts.

    The best are the highest that `modes` do not explain, and then the nearest to being unexplained.
    A start that has no donor gets a covariance factor of NaN.
    """
    symmetries, dim = modes.space.symmetries, candidates.points.shape[1]
    size = len(log_densities) / (part_count * (dim + 3))
    # In a multimodal coordinate the flanks of known modes take the first few starts.
    extra_count = config.extra_start_factor * np.sqrt(size) * (candidates.coordinate is not None)
    count = int(size / config.draws_per_start + extra_count) + 1
    scores = modes.space.compute_rank_scores(candidates.points, log_densities)
    order = np.argsort(-scores)[: part_count * max(MAX_PAIR_COUNT // len(modes), 8 * count)]
    order = order[log_densities[order] > -np.inf]
    points = candidates.points[order]
    ratios = modes.compute_drop_ratios(
        points, log_densities[order] - symmetries.compute_log_prior(points)
    )
    order, ratios = order[ratios < 1], np.maximum(ratios[ratios < 1], config.unexplained_ratio)
    order = order[np.argsort(ratios, kind="stable")]
    if candidates.coordinate is not None:
        # One start for each interval of the coordinate, or a wide basin would take them all.
        u = symmetries.map_to_prior(candidates.points[order])[:, candidates.coordinate]
        intervals = (special.ndtr(u) * config.intervals_per_start * count).astype(int)
        order = order[
            np.sort(np.unique(intervals * part_count + order % part_count, return_index=True)[1])
        ]
    order = np.concatenate(
        [order[order % part_count == part][:count] for part in range(part_count)]
    )
    donors = candidates.donors[order]
    factors = np.where(donors[:, None, None] < 0, np.nan, modes.maxima.covariance_factors[donors])
    return Maxima(candidates.points[order], log_densities[order], factors), order % part_count


def _choose_donors(
    modes: ModeSet, rng: np.random.Generator, count: int, config: ExplorationConfig
) -> Array:
    """The highest modes are chosen most often. The others vary the coordinates that are copied."""
    weights = 1 / (np.arange(min(len(modes), config.donor_count)) + 2)
    return rng.choice(len(weights), count, p=weights / weights.sum())
