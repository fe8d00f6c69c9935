"""Validate the user's options for the mode search."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.prior_transform import PriorTransform

# An initial point may differ from its image by this fraction of the prior's central range.
INVERSION_TOLERANCE = 1e-6
# A point on the end of a bounded prior moves inside to this u, where the gradient is measurable.
MAX_BOUNDED_Z = 5.0


def build_exploration_config(
    transform: PriorTransform,
    search_effort: float,
    periodic: Sequence[str],
    initial_points: ArrayLike | None,
) -> ExplorationConfig:
    if not (isinstance(search_effort, Real) and 0 < search_effort < math.inf):
        raise InputError(f"search_effort must be a positive number, not {search_effort!r}")
    return ExplorationConfig(
        search_effort=float(search_effort),
        periodic=_find_periodic_indices(transform, periodic),
        initial_points=None
        if initial_points is None
        else _invert_points(transform, initial_points),
    )


def _find_periodic_indices(transform: PriorTransform, periodic: Sequence[str]) -> tuple[int, ...]:
    if isinstance(periodic, str):
        periodic = [periodic]
    if not np.iterable(periodic):
        raise InputError(f"periodic must be a list of parameter names, not {periodic!r}")
    for name in periodic:
        if name not in transform.names:
            raise InputError(
                f"periodic has {name!r}, but the parameters are {', '.join(transform.names)}"
            )
        if not transform.is_bounded[transform.names.index(name)]:
            raise InputError(
                f"periodic has {name!r}, whose prior {transform.priors[name]} has no finite range. "
                "Give it a prior over one period, such as scipy.stats.uniform(0, 2 * math.pi)"
            )
    return tuple(sorted(set(map(transform.names.index, periodic))))


def _invert_points(transform: PriorTransform, initial_points: ArrayLike) -> Array | None:
    dim = len(transform.names)
    try:
        parameters = np.array(initial_points, dtype=float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"initial_points must be an (n, {dim}) array of numbers: {error}"
        ) from None
    if not parameters.size:
        return None
    if parameters.shape[1:] != (dim,):
        raise InputError(f"initial_points must have shape (n, {dim}), not {parameters.shape}")
    u = transform.find_coordinates(parameters)
    scales = np.ptp(transform.to_parameters(np.concatenate([np.eye(dim), -np.eye(dim)])), axis=0)
    errors = np.abs(transform.to_parameters(u) - parameters) / (scales + np.abs(parameters) * 1e-3)
    for row, column in np.argwhere(~(errors <= INVERSION_TOLERANCE)):
        raise InputError(
            f"initial_points has {transform.names[column]}={parameters[row, column]:g} in "
            f"row {row}, which is outside the prior"
        )
    return np.where(transform.may_have_tails, u, np.clip(u, -MAX_BOUNDED_Z, MAX_BOUNDED_Z))
