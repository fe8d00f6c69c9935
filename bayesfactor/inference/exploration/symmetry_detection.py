"""Detect periodic parameters and exchangeable blocks, by evaluating the likelihood."""

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.prior_transform import PriorTransform
from bayesfactor.inference.symmetry import MIN_QUANTILE
from bayesfactor.inference.target import Target

# The spacing of the points around the ends of a prior, as a fraction of its range.
END_SPACING = 0.01
# A mismatch across the ends, relative to the variation near them. It admits 6.28 for 2π.
END_TOLERANCE = 0.05
# All six points of a near mirror image differ by as much as its ends do, so this must exceed 6.
MIRROR_TOLERANCE_RATIO = 10
# The relative and absolute differences between sums that are taken in different orders.
ROUNDING_TOLERANCE = (1e-12, 1e-7)
# Arbitrary steps in u. There are two, so that effects are not equal by chance.
DISPLACEMENTS = (0.37, -0.61)


def count_evaluations(dim: int, point_count: int) -> int:
    """Return a bound on the evaluations that both detections take."""
    return dim * (8 * point_count + len(DISPLACEMENTS) * (dim + 1))


def find_periodic_parameters(target: Target, points: Array) -> list[int]:
    """Return the uniform parameters across whose ends ln L continues, at (n, d) `points`."""
    quantiles = np.array([-2, -1, 0, 0, 1, 2]) * END_SPACING + [1, 1, 1, 0, 0, 0]
    ends = special.ndtri(np.clip(quantiles, 10 * MIN_QUANTILE, 1 - 10 * MIN_QUANTILE))
    periodic = []
    for index in np.flatnonzero(target.prior_transform.is_bounded).tolist():
        probes = np.repeat(points[:, None], len(ends), axis=1)
        probes[:, :, index] = ends
        probes = probes.reshape(-1, target.dim)
        if _is_uniform(target.prior_transform, probes, quantiles, index) and _is_continuous(
            target.probe_log_likelihood(probes).reshape(len(points), -1)
        ):
            periodic.append(index)
    return periodic


def _is_uniform(transform: PriorTransform, probes: Array, quantiles: Array, index: int) -> bool:
    """Test that coordinate `index` sets its own parameter linearly, and no other."""
    parameters = transform.to_parameters(probes).reshape(-1, len(quantiles), probes.shape[1])
    high, low = parameters[0, 2:4, index]
    expected = np.repeat(parameters[:, :1], len(quantiles), axis=1)
    expected[:, :, index] = low + (high - low) * quantiles
    return bool(high > low and (np.abs(parameters - expected) <= 1e-5 * (high - low)).all())


def _is_continuous(log_l: Array) -> bool:
    """`log_l` holds rows of three values up to the upper end and three from the lower end."""
    log_l = log_l[np.isfinite(log_l).all(axis=1)]
    variation = np.ptp(log_l, axis=1)
    # A likelihood that is flat at both ends, such as that of a peak's position, says nothing.
    informative = variation > ROUNDING_TOLERANCE[1] + ROUNDING_TOLERANCE[0] * np.abs(log_l[:, 0])
    log_l, tolerance = log_l[informative], END_TOLERANCE * variation[informative].sum()
    if not len(log_l) or np.abs(log_l[:, 2] - log_l[:, 3]).sum() > tolerance:
        return False
    # A mirror image has equal ends too, but there it has a kink, which a fourth difference shows.
    is_mirrored = np.abs(log_l - log_l[:, ::-1]).sum() < MIRROR_TOLERANCE_RATIO * tolerance
    return not is_mirrored or np.abs(log_l @ [1, -4, 3, 3, -4, 1]).sum() < tolerance


def find_exchangeable_blocks(target: Target, points: Array, log_l: Array) -> tuple[Array, ...]:
    """Return each class of exchangeable blocks, as parameter indices shaped (block, position).

    Candidates come from colour refinement: at a point where all parameters of one prior are equal,
    those that a symmetry exchanges have the same effect on ln L. Each candidate is verified at
    `points`, the first of which has the highest of their log-likelihoods `log_l`.
    """
    quantiles = target.prior_transform.to_parameters(np.outer(DISPLACEMENTS, np.ones(target.dim)))
    colours = (quantiles[:, :, None] == quantiles[:, None]).all(axis=0).argmax(axis=1)
    if len(np.unique(colours)) == target.dim:
        return ()
    base = points[0, colours]
    colours = _refine_colours(target, base[None], colours)[0]
    classes, assigned = [], np.zeros(target.dim, dtype=bool)
    for colour in np.unique(colours):
        members = np.flatnonzero((colours == colour) & ~assigned)
        if len(members) < 2:
            continue
        blocks = _extend_blocks(target, base, colours, members[:, None])
        swaps = [_is_symmetry(target, points, log_l, blocks[0], block) for block in blocks[1:]]
        blocks = blocks[[True, *swaps]]
        if len(blocks) > 1 and not assigned[blocks].any():
            classes.append(blocks)
            assigned[blocks] = True
    return tuple(classes)


def _extend_blocks(target: Target, base: Array, colours: Array, blocks: Array) -> Array:
    """Add the parameters that move with `blocks`: displacing a block singles out its others."""
    while True:
        marked = np.tile(base, (len(blocks), 1))
        np.put_along_axis(marked, blocks, base[blocks] + DISPLACEMENTS[0], axis=1)
        labels = _refine_colours(target, marked, colours)
        for index in np.setdiff1d(np.arange(target.dim), blocks):
            matches = labels == labels[0, index]
            column = matches.argmax(axis=1)
            is_new = len(np.setdiff1d(column, blocks)) == len(blocks)
            if is_new and (matches.sum(axis=1) == 1).all():
                blocks = np.column_stack([blocks, column])
                break
        else:
            return blocks


def _refine_colours(target: Target, bases: Array, colours: Array) -> Array:
    """Label each (base, coordinate) by its colour and by ln L with that coordinate displaced."""
    probes = bases[:, None, None] + np.eye(target.dim)[:, None] * np.array(DISPLACEMENTS)[:, None]
    effects = target.probe_log_likelihood(probes.reshape(-1, target.dim))
    effects = effects.reshape(len(bases), target.dim, -1)
    equal = np.isclose(effects[:, :, None], effects[0], *ROUNDING_TOLERANCE).all(axis=-1)
    equal &= colours[:, None] == colours
    # A coordinate that matches none of the first base's, even itself, gets a label of its own.
    return np.where(equal.any(axis=-1), equal.argmax(axis=-1), -1 - np.arange(target.dim))


def _is_symmetry(target: Target, points: Array, log_l: Array, first: Array, second: Array) -> bool:
    order = np.arange(target.dim)
    order[first], order[second] = second, first
    to_parameters = target.prior_transform.to_parameters
    return np.array_equal(to_parameters(points[:, order]), to_parameters(points)[:, order]) and (
        np.allclose(target.probe_log_likelihood(points[:, order]), log_l, *ROUNDING_TOLERANCE)
    )
