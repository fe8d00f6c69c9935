"""Where a curve of ln B against the design reaches a level of evidence."""

import math
from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array

# Second differences that are more unequal than this may have an inflection next to them.
MIN_CURVATURE_RATIO = 0.25


@dataclass(frozen=True)
class Threshold:
    value: float
    minus: float
    # Infinite if the lower edge of the error band never gets there.
    plus: float
    # The smallest design has already reached the level, so the true threshold may be lower.
    at_start: bool


def find_last_upcrossing(designs: Array, curve: Array, level: float) -> float:
    """Where the curve last crosses `level` upwards, by linear interpolation; else infinity.

    Cells that failed, whose values are NaN, are skipped.
    """
    designs, curve = designs[~np.isnan(curve)], curve[~np.isnan(curve)]
    if not len(curve) or curve[-1] < level:
        return math.inf
    below = np.flatnonzero(curve < level)
    if not len(below):
        return float(designs[0])
    pair = slice(below[-1], below[-1] + 2)
    if not np.isfinite(curve[pair]).all():
        return float(designs[pair][int(curve[pair][0] == -math.inf)])
    return float(np.interp(level, curve[pair], designs[pair]))


def find_threshold(
    designs: Array, curve: Array, low: Array, high: Array, level: float, *, is_linear: bool = False
) -> Threshold | None:
    """`low` and `high` are the edges of the curve's error band.

    The errors also cover the interpolation, unless the curve `is_linear` between designs.
    """
    lower, value, upper = (
        find_last_upcrossing(designs, edge, level) for edge in (high, curve, low)
    )
    if value == math.inf:
        return None
    if not is_linear:
        lower = min(lower, _bound_crossing(designs, high, level)[0])
        upper = max(upper, _bound_crossing(designs, low, level)[1])
    return Threshold(value, value - lower, upper - value, not (curve < level).any())


def _bound_crossing(designs: Array, curve: Array, level: float) -> tuple[float, float]:
    """Return the interval in which a smooth curve through these points last rises through `level`.

    A convex curve lies below its chord and above the extensions of the adjacent chords, and a
    concave one the other way round. With too few points to tell, it is the whole grid step.
    """
    crossing = find_last_upcrossing(designs, curve, level)
    designs, curve = designs[~np.isnan(curve)], curve[~np.isnan(curve)]
    if crossing == math.inf or curve.min() >= level:
        return crossing, crossing
    index = int(np.flatnonzero(curve < level)[-1])
    start, end = float(designs[index]), float(designs[index + 1])
    with np.errstate(all="ignore"):
        slopes = np.diff(curve) / np.diff(designs)
        # The two second differences that are nearest to the step.
        first = max(0, min(index - 1, len(slopes) - 3))
        curvatures = np.diff(slopes[first : first + 3])
    if len(curvatures) < 2 or not np.isfinite(curvatures).all():
        return start, end
    extensions = [
        float(np.clip(designs[i] + (level - curve[i]) / slopes[i], start, end))
        for i in (index - 1, index + 1)
        if 0 <= i < len(slopes) and slopes[i] > 0
    ]
    largest = curvatures[np.abs(curvatures).argmax()]
    lower = crossing if largest > 0 else max([start, *extensions])
    upper = min([end, *extensions]) if largest > 0 else crossing
    if (curvatures * largest > MIN_CURVATURE_RATIO * largest**2).all():
        return lower, upper
    # Twice the error bound of linear interpolation, h² |f″| / 8, since f″ is only estimated.
    shift = float(abs(largest) * (end - start) / (4 * slopes[index]))
    return min(lower, max(start, crossing - shift)), max(upper, min(end, crossing + shift))


def find_minimum_design(designs: Array, low: Array, level: float) -> float | None:
    """For a lab manual: the first design tried from which the band's lower edge stays at `level`.

    A value between two that were tried could fall short, as the curve bends between them.
    """
    holds = np.logical_and.accumulate(low[::-1] >= level)[::-1]
    return float(designs[holds][0]) if holds.any() else None
