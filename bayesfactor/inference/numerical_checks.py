"""Measure faults of the likelihood's own numbers, which no amount of sampling averages out."""

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.target import Target

REPEAT_COUNT = 8
# The draws of each parameter whose resolution is tested: so many extreme ones, and as many others.
TESTED_DRAW_COUNT = 16
# Steps in u, as fractions of the posterior's width. A parameter should respond to the first.
RESOLUTION_STEPS = 0.01 * 4.0 ** np.arange(12)


def measure_likelihood_noise(target: Target, u: Array) -> float:
    """Return the standard deviation of ln L over repeated calls at one point, shaped (1, d)."""
    if not len(u) or not target.budget.can_explore(2 * REPEAT_COUNT):
        return 0.0
    repeats = np.repeat(u, REPEAT_COUNT, axis=0)
    # Two calls, because a vectorized likelihood may draw one random number for a whole batch.
    values = np.concatenate([target.compute_log_likelihood(repeats) for _ in range(2)])
    return float((values - values[0]).std(ddof=1)) if np.isfinite(values).all() else 0.0


def measure_rounding_step(returned: Array, posterior_log_l: Array) -> float:
    """Return the spacing of ln L in the posterior, in the narrowest format that holds `returned`.

    A constant ln L is exact, whatever format could hold it.
    """
    with np.errstate(over="ignore"):
        dtype = np.float32 if (returned.astype(np.float32) == returned).all() else np.float64
    return float(np.spacing(dtype(np.abs(np.median(posterior_log_l))))) * bool(np.ptp(returned))


def measure_parameter_steps(target: Target, u: Array, log_l: Array) -> Array:
    """Return, for each parameter, how much ln L changes between its adjacent representable values.

    Only values that floating point spaces coarsely, relative to the posterior draws `u`, count.
    """
    to_parameters, changes = target.prior_transform.to_parameters, np.zeros(target.dim)
    for index, column in enumerate(u.T):
        inward = np.median(column) - column
        extreme = np.argpartition(-np.abs(inward), TESTED_DRAW_COUNT)[:TESTED_DRAW_COUNT]
        rows = np.append(extreme, np.arange(TESTED_DRAW_COUNT))
        steps = np.copysign(column.std(), inward[rows]) * np.append(0, RESOLUTION_STEPS)[:, None]
        trials = np.tile(u[rows], (len(steps), 1, 1))
        trials[:, :, index] += steps
        before, after = to_parameters(np.concatenate(trials[:2]))[:, index].reshape(2, -1)
        if not (coarse := before == after).any() or target.budget.remaining < len(rows):
            continue
        trials = np.clip(trials[:, coarse], *target.prior_transform.representable_bounds)
        values = to_parameters(np.concatenate(trials))[:, index].reshape(len(steps), -1)
        nearest = trials[(values != values[0]).argmax(axis=0), np.arange(coarse.sum())]
        changes[index] = np.abs(target.probe_log_likelihood(nearest) - log_l[rows[coarse]]).max()
    return changes
