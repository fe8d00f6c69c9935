"""Measure how many local maxima ln L has along each coordinate, and where they lie."""

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.mode_set import ModeSet
from bayesfactor.inference.exploration.search_space import SearchSpace
from bayesfactor.inference.exploration.start_points import draw_prior_points
from bayesfactor.inference.particles import Particles, concatenate_particles

RELATIVE_ROUNDING = 1e-6


def count_scan_evaluations(mode_count: int, dim: int, config: ExplorationConfig) -> int:
    return mode_count * dim * (config.scan_point_count + 1)


def scan_coordinates(modes: ModeSet, rng: np.random.Generator, config: ExplorationConfig) -> Array:
    """Return the number of local maxima in equal intervals of each prior, shaped (d, interval).

    The lines pass through `modes`, and the one with the most maxima counts.
    """
    space, dim, centres = modes.space, modes.space.target.dim, modes.maxima.points
    values = np.tile(
        draw_prior_points(space, rng, config.scan_point_count, config), (len(modes), 1, 1)
    )
    lines = np.sort(np.concatenate([values, centres[:, None]], axis=1), axis=1)
    points = np.where(np.eye(dim, dtype=bool)[:, None, None], lines, centres[:, None])
    log_l = space.compute_log_density(points) - space.symmetries.compute_log_prior(points)
    maxima_counts = np.empty((dim, config.interval_count))
    for coordinate, scans in enumerate(log_l):
        if coordinate in space.symmetries.periodic:
            scans = np.array([np.roll(scan, -scan.argmin()) for scan in scans])
        counts = [count_prominent_maxima(scan, config.min_prominence) for scan in scans]
        maxima_counts[coordinate] = max(counts) / config.interval_count
        if max(counts) >= config.unresolved_scan_count:
            scan, centre = scans[np.argmax(counts)], centres[np.argmax(counts)]
            # Ripples that are small beside the scan's own variation are noise on one slope.
            spread = np.subtract(*np.percentile(scan[scan > -np.inf], [75, 25]))
            prominence = max(config.min_prominence, config.relative_prominence * spread)
            fine_counts = _scan_intervals(space, rng, centre, coordinate, prominence, config)
            maxima_counts[coordinate] = np.maximum(maxima_counts[coordinate], fine_counts)
    return maxima_counts


def is_line_unimodal(
    modes: ModeSet, rng: np.random.Generator, prior_sample: Particles, config: ExplorationConfig
) -> bool:
    """Test whether a posterior of one parameter has a single maximum.

    There the prior sample is itself a dense scan, and only the prior's tails need more points.
    """
    space = modes.space
    if len(modes) != 1 or not space.target.budget.can_explore(config.line_point_count):
        return False
    u = space.symmetries.map_to_prior(
        draw_prior_points(space, rng, config.line_point_count, config)
    )
    scan = concatenate_particles(
        [prior_sample, Particles(u, space.target.compute_log_likelihood(u))]
    )
    log_l = scan.log_l[scan.points[:, 0].argsort()]
    return not has_valley(log_l, config.min_prominence)


def has_valley(values: Array, min_depth: float) -> bool:
    rims = np.minimum(np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1])
    # Far from the data, the rounding error of ln L alone can exceed `min_depth`.
    return bool((values < rims - min_depth - RELATIVE_ROUNDING * np.abs(rims)).any())


def count_prominent_maxima(values: Array, min_prominence: float) -> int:
    """Count the maxima of a sequence that are separated by valleys at least so deep."""
    count, extreme, is_rising = 1, -np.inf, True
    for value in values.tolist():
        if value > extreme if is_rising else value < extreme:
            extreme = value
        elif abs(value - extreme) > min_prominence:
            count += not is_rising
            extreme, is_rising = value, not is_rising
    return count


def _scan_intervals(
    space: SearchSpace,
    rng: np.random.Generator,
    centre: Array,
    coordinate: int,
    prominence: float,
    config: ExplorationConfig,
) -> Array:
    """Shrink a window in each interval until its points resolve its maxima, and scale its count."""
    interval_count, point_count = config.interval_count, config.window_point_count
    counts, active = np.zeros(interval_count), np.arange(interval_count)
    u = space.symmetries.map_to_prior(centre)
    for width in config.window_widths:
        if not (len(active) and space.target.budget.can_explore(len(active) * point_count)):
            break
        starts = active + (1 - width) * rng.random(len(active))
        # Jittered, because an even grid can alias an oscillation into a slow one.
        offsets = (
            np.arange(point_count) + rng.uniform(0.1, 0.9, (len(active), point_count))
        ) / point_count
        points = np.tile(u, (offsets.size, 1))
        points[:, coordinate] = special.ndtri(
            (starts[:, None] + width * offsets) / interval_count
        ).ravel()
        windows = space.target.compute_log_likelihood(points).reshape(offsets.shape)
        valley_counts = np.array([count_prominent_maxima(w, prominence) - 1 for w in windows])
        # A window with no valley still bounds the count from below, by the wider one's.
        counts[active] = np.where(valley_counts > 0, valley_counts / width, counts[active])
        active = active[valley_counts >= config.unresolved_window_count]
    # Each count rests on a few maxima, so neighbouring intervals are averaged.
    return np.convolve(np.pad(counts, 1, "edge"), [0.25, 0.5, 0.25], "valid")
