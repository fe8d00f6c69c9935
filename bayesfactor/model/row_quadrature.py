"""Many one-dimensional integrals at once: a row's density, averaged over an input's error.

Each is ∫ φ(z) p(z) dz, where z is the input's error in standard deviations. If the observed value
is precise, p has a narrow peak wherever the curve passes through it, which a fixed rule would miss.
The standardized residual r(z) is smooth on the scale of the curve, so it locates those peaks.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander

from bayesfactor.arrays import Array

# Takes z shaped (node, n) and the indices of n integrals. Returns r, and a function that computes
# ln p, which costs more and is not always needed.
Integrand = Callable[[Array, Array], tuple[Array, Callable[[], Array]]]

# A part of an integral is dropped if it is this many e-folds below a lower bound on the whole.
NEGLIGIBLE_LOG_RATIO = 9.0
# Integrals in one batch, so that temporary arrays stay in the processor's cache.
BATCH_SIZE = 2048
LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

GAUSS_NEWTON_ITERATIONS = 3
FINITE_DIFFERENCE_STEP = 1e-3
HERMITE_ORDER = 7
# Limit on the two highest Hermite coefficients of the integrand over its Gaussian approximation.
# The rule's error depends on coefficients of twice their degree, and is far smaller.
HERMITE_TOLERANCE = 5e-3
# In standard deviations of that approximation: beyond this, it must have no rival and no limit.
PEAK_HALF_WIDTH = 5.0
# Fractions of the search radius. They are uneven, so that no periodic curve looks straight.
PROBE_POSITIONS = np.array([-1, -0.43, 0, 0.37, 1])[:, None]
# A secant from the peak to a probe may be this many times steeper or flatter than the tangent.
MAX_SLOPE_RATIO = 4.0

# Panels widen away from z = 0, where φ makes them matter less.
_POSITIVE_EDGES = np.array([3.0, 7, 16, 40, 200, 2000])
PANEL_EDGES = np.concatenate([-_POSITIVE_EDGES[::-1], [0], _POSITIVE_EDGES])[:, None]
# The seven-node Kronrod extension of the four-node Gauss–Lobatto rule, on [0, 1].
_HALF_NODES = np.sqrt([1 / 5, 2 / 3, 1])
PANEL_NODES = (1 + np.concatenate([-_HALF_NODES[::-1], [0], _HALF_NODES]))[:, None] / 2
KRONROD_WEIGHTS = np.array([77, 432, 625, 672, 625, 432, 77]) / 2940
# These give 0 for polynomials up to degree 4 and 5. One alone could be near 0 by coincidence.
NULL_RULES = np.linalg.qr(np.vander(2 * PANEL_NODES[:, 0] - 1, increasing=True))[0].T[-2:]
# Limit on their results, relative to the lower bound on the integral.
PANEL_TOLERANCE = 0.04
# A panel is split if the integrand may rise by this many e-folds between two nodes.
MAX_HIDDEN_LOG_GAIN = 1.0
# Panels whose upper bound is this many e-folds below the highest one wait for a later round, by
# which the lower bound has usually made them negligible.
DEFERRAL_LOG_RATIO = 20.0
# For one integral. These limits end the work on a curve that oscillates without end, and on
# rounding error where a parameter is far from any fit.
MAX_PANEL_COUNT = 1000
MIN_PANEL_WIDTH = 1e-11

_HERMITE_NODES, _HERMITE_WEIGHTS = hermegauss(HERMITE_ORDER)
# Its rows give the coefficients of the orthonormal Hermite polynomials, by degree.
_HERMITE_PROJECTION = (
    hermevander(_HERMITE_NODES, HERMITE_ORDER - 1).T
    * _HERMITE_WEIGHTS
    / np.sqrt([[2 * math.pi * math.factorial(degree)] for degree in range(HERMITE_ORDER)])
)


def integrate_over_error(integrand: Integrand, limits: Array, max_log_density: Array) -> Array:
    """Return ln ∫ φ(z) p(z) dz for each of n integrals, usually to 1e-4.

    `limits` is shaped (2, n) and may be infinite. `max_log_density` is an upper bound on each ln p.
    Where r is not finite, ln p must be −∞.
    """
    log_integrals = np.empty(len(max_log_density))
    for start in range(0, len(log_integrals), BATCH_SIZE):
        indices = np.arange(start, min(start + BATCH_SIZE, len(log_integrals)))
        bounds, ceiling = limits[:, indices], max_log_density[indices]
        estimates, is_accurate = _apply_gauss_hermite(integrand, indices, bounds, ceiling)
        if len(rest := np.flatnonzero(~is_accurate)):
            estimates[rest] = _subdivide_panels(
                integrand, indices[rest], bounds[:, rest], ceiling[rest]
            )
        log_integrals[indices] = estimates
    return log_integrals


def _apply_gauss_hermite(
    integrand: Integrand, indices: Array, limits: Array, max_log_density: Array
) -> tuple[Array, Array]:
    """Return estimates from a rule centred on the minimum of z² + r², and which are accurate."""
    centre = np.zeros(len(indices))
    for _ in range(GAUSS_NEWTON_ITERATIONS):
        pair = integrand(np.array([centre, centre + FINITE_DIFFERENCE_STEP]), indices)[0]
        slope = (pair[1] - pair[0]) / FINITE_DIFFERENCE_STEP
        precision = 1 + slope * slope
        centre = np.nan_to_num(slope * (slope * centre - pair[0]) / precision)
    width, nodes = np.nan_to_num(precision**-0.5), _HERMITE_NODES[:, None]
    z = centre + width * nodes
    residuals, compute_log_density = integrand(z, indices)
    log_ratios = compute_log_density() + 0.5 * (nodes * nodes - z * z)
    offset = log_ratios.max(axis=0)
    coefficients = _HERMITE_PROJECTION @ np.exp(log_ratios - offset)
    estimates = offset + np.log(coefficients[0] * width)
    is_accurate = (np.abs(coefficients[-2:]) < HERMITE_TOLERANCE * coefficients[0]).all(axis=0)
    is_accurate &= np.isfinite(estimates)
    is_accurate &= np.minimum(centre - limits[0], limits[1] - centre) > PEAK_HALF_WIDTH * width

    # A second peak needs a curve that turns back, or noise with heavy tails. Beyond `radius`, φ
    # alone makes it negligible.
    log_deficit = np.where(is_accurate, np.maximum(max_log_density - estimates, 0), 0)
    radius = np.sqrt(2 * (log_deficit + NEGLIGIBLE_LOG_RATIO))
    z = np.clip(radius * PROBE_POSITIONS, limits[0], limits[1])
    probed, compute_log_density = integrand(z, indices)
    linear_change = slope * (z - centre)
    change = (probed - residuals[HERMITE_ORDER // 2]) * np.copysign(1, linear_change)
    linear_change = np.abs(linear_change)
    is_monotonic = (change > linear_change / MAX_SLOPE_RATIO - 1) & (
        change < linear_change * MAX_SLOPE_RATIO + 1
    )
    is_covered = np.abs(z - centre) < PEAK_HALF_WIDTH * width
    is_negligible = compute_log_density() - 0.5 * z * z < estimates - NEGLIGIBLE_LOG_RATIO
    return estimates, is_accurate & (is_monotonic & (is_covered | is_negligible)).all(axis=0)


def _subdivide_panels(
    integrand: Integrand, indices: Array, limits: Array, max_log_density: Array
) -> Array:
    """Return the integrals by adaptive Lobatto–Kronrod panels, each split at its own nodes."""
    edges = np.clip(PANEL_EDGES, limits[0], limits[1])
    rows, integral_indices = np.nonzero(edges[1:] > edges[:-1])
    starts, widths = (
        edges[rows, integral_indices],
        edges[rows + 1, integral_indices] - edges[rows, integral_indices],
    )
    nearest = np.minimum(starts**2, (starts + widths) ** 2)
    # Each column is a panel: its start, its width, and an upper bound on its integral.
    queue = np.array(
        [starts, widths, max_log_density[integral_indices] - 0.5 * nearest + np.log(widths)]
    )
    queue_owners, panel_counts = integral_indices, np.zeros(len(indices), int)
    log_totals, log_lower_bounds = np.full((2, len(indices)), -np.inf)
    while len(queue_owners):
        highest = np.full(len(indices), -np.inf)
        np.fmax.at(highest, queue_owners, queue[2])
        is_deferred = queue[2] < highest[queue_owners] - DEFERRAL_LOG_RATIO
        (starts, widths, _), integral_indices = queue[:, ~is_deferred], queue_owners[~is_deferred]
        panel_counts += np.bincount(integral_indices, minlength=len(indices))
        z = starts + widths * PANEL_NODES
        residuals, compute_log_density = integrand(z, indices[integral_indices])
        log_densities = compute_log_density()
        log_values = log_densities - 0.5 * z * z
        steps = z[1:] - z[:-1]
        log_steps = np.log(widths) + np.log(np.diff(PANEL_NODES, axis=0))
        log_minima = np.minimum(log_values[1:], log_values[:-1]) + log_steps
        np.fmax.at(log_lower_bounds, integral_indices, log_minima.max(axis=0))
        log_floor = log_lower_bounds[integral_indices]

        # Bounds on the integral between each two nodes. No panel spans z = 0.
        gains = _bound_hidden_log_gain(
            z, residuals, max_log_density[integral_indices] - log_densities
        )
        log_ceilings = max_log_density[integral_indices] - 0.5 * np.minimum(z[1:] ** 2, z[:-1] ** 2)
        log_maxima = np.fmin(np.maximum(log_values[1:], log_values[:-1]) + gains, log_ceilings)
        is_undefined = ~np.isfinite(residuals)
        log_bounds = log_maxima + log_steps
        is_relevant = log_bounds > log_floor - NEGLIGIBLE_LOG_RATIO
        is_relevant &= ~(is_undefined[1:] & is_undefined[:-1])

        offset = np.maximum(log_values.max(axis=0), -np.finfo(float).max)
        values = np.exp(np.maximum(log_values - offset, -700)) * widths
        log_error = np.log(np.abs(NULL_RULES @ values).max(axis=0)) + offset
        needs_split = (is_relevant & ~(gains < MAX_HIDDEN_LOG_GAIN)).any(axis=0)
        needs_split |= is_relevant.any(axis=0) & (log_error > log_floor + math.log(PANEL_TOLERANCE))
        needs_split &= (panel_counts[integral_indices] < MAX_PANEL_COUNT) & (
            widths > MIN_PANEL_WIDTH
        )
        log_sums = np.log(KRONROD_WEIGHTS @ values) + offset
        is_final = ~needs_split & np.isfinite(log_values).any(axis=0)
        np.logaddexp.at(log_totals, integral_indices[is_final], log_sums[is_final])

        is_deferred &= queue[2] > log_lower_bounds[queue_owners] - NEGLIGIBLE_LOG_RATIO
        parts = np.nonzero(is_relevant & needs_split)
        queue = np.hstack([queue[:, is_deferred], [z[parts], steps[parts], log_bounds[parts]]])
        queue_owners = np.concatenate([queue_owners[is_deferred], integral_indices[parts[1]]])
    return log_totals - LOG_SQRT_2PI


def _bound_hidden_log_gain(z: Array, residuals: Array, log_deficits: Array) -> Array:
    """Return how far −(z² + r²)/2 may rise between two nodes above its values at both.

    The curve (z, r) is taken as a chord, moved towards r = 0 by as much as an extremum could
    overshoot it. The result is NaN next to a node where r is not finite. `log_deficits` is how far
    ln p lies below its bound; under heavy tails that is less than r²/2, and r is scaled to match.
    """
    steps, changes = z[1:] - z[:-1], residuals[1:] - residuals[:-1]
    slopes = changes / steps
    # A parabola with twice the larger second divided difference at the interval's two ends.
    differences = 2 * np.abs(slopes[1:] - slopes[:-1]) / (z[2:] - z[:-2])
    differences = np.concatenate([differences[:1], differences, differences[-1:]])
    curvature = np.fmax(differences[1:], differences[:-1])
    overshoot = np.fmax(np.maximum(curvature * steps - np.abs(slopes), 0) ** 2 / (4 * curvature), 0)
    middles = residuals[:-1] + 0.5 * changes
    first = residuals[:-1] - np.copysign(np.minimum(np.abs(middles), overshoot), middles)
    scales = np.sqrt(np.fmin(2 * np.abs(log_deficits) / (residuals * residuals), 1))
    scales = np.maximum(scales[1:], scales[:-1])
    first, changes = first * scales, changes * scales
    fractions = np.clip(-(z[:-1] * steps + first * changes) / (steps**2 + changes**2), 0, 1)
    nearest = (z[:-1] + fractions * steps) ** 2 + (first + fractions * changes) ** 2
    at_start = z[:-1] ** 2 + (residuals[:-1] * scales) ** 2
    at_end = z[1:] ** 2 + (residuals[1:] * scales) ** 2
    return 0.5 * np.maximum(np.minimum(at_start, at_end) - nearest, 0)
