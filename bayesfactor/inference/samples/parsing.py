"""Read draws from a dict, an array or ArviZ data, and their bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.parameter_layout import find_components, list_component_names
from bayesfactor.inference.prior_transform import MAX_PARAMETERS

# Distinct draws, in all and for each parameter, below which a covariance is too noisy.
MIN_DRAW_COUNT = 100
MIN_DRAWS_PER_PARAMETER = 10
# The relative residual below which a linear relation between parameters counts as exact.
SINGLE_ROUNDING, DOUBLE_ROUNDING = 5e-7, 1e-13

Bounds = Mapping[Any, tuple[Any, Any]]


@dataclass(frozen=True)
class GivenSamples:
    shapes: dict[str, tuple[int, ...]]
    # One for each column of `points`.
    names: tuple[str, ...]
    points: Array
    # Shaped (2, d), and infinite where there is none.
    bounds: Array


def parse_samples(samples: Any, names: Sequence[str] | None, bounds: Bounds) -> GivenSamples:
    if not isinstance(bounds, Mapping):
        raise InputError(f"bounds must be a dict from names to (low, high), not {bounds!r:.60}")
    try:
        variables = _extract_variables(samples, None if names is None else list(names), bounds)
        arrays = {
            name: np.array(values, dtype=float, ndmin=1) for name, values in variables.items()
        }
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"samples must hold arrays of numbers: {error}") from None
    if len({len(array) for array in arrays.values()}) != 1:
        lengths = {name: len(array) for name, array in arrays.items()}
        raise InputError(f"samples must have equally many draws of each parameter, not {lengths}")
    shapes = {name: array.shape[1:] for name, array in arrays.items()}
    flat = tuple(part for name in shapes for part in list_component_names(name, shapes[name]))
    if not 1 <= len(flat) <= MAX_PARAMETERS:
        raise InputError(
            f"samples has {len(flat)} parameters, and 1 to {MAX_PARAMETERS} are allowed. The first "
            "axis must run over the draws, so concatenate any chains"
        )
    points = np.column_stack([array.reshape(len(array), -1) for array in arrays.values()])
    given = GivenSamples(shapes, flat, points, _parse_bounds(bounds, flat))
    _validate_points(given)
    return given


def _extract_variables(samples: Any, names: list[str] | None, bounds: Bounds) -> Mapping[str, Any]:
    """Return each variable's values, with the draws along the first axis."""
    samples = getattr(samples, "posterior", samples)
    if hasattr(samples, "data_vars"):
        samples = {
            name: np.concatenate(values.transpose("chain", "draw", ...).to_numpy())
            for name, values in samples.data_vars.items()
        }
    if hasattr(samples, "keys"):
        for name in names or ():
            if name not in samples:
                available = ", ".join(map(str, samples))
                raise InputError(f"names has {name!r}, but samples has only {available}")
        return {str(name): samples[name] for name in names or samples}
    array = np.asarray(samples, dtype=float)
    if array.ndim not in (1, 2):
        raise InputError(
            f"samples must be an (n, d) array, not of shape {array.shape}. Concatenate the chains, "
            "as emcee's get_chain(flat=True) does"
        )
    columns = np.atleast_2d(array.T)
    if names is None:
        is_named = len(bounds) == len(columns) and all(isinstance(key, str) for key in bounds)
        names = [f"x{index}" for index in range(len(columns))]
        names = list(bounds) if is_named and set(bounds) != set(names) else names
    if len(set(names)) != len(columns) or len(names) != len(columns):
        raise InputError(f"names must have {len(columns)} distinct entries, not {names}")
    return dict(zip(names, columns, strict=True))


def _parse_bounds(bounds: Bounds, names: tuple[str, ...]) -> Array:
    parsed = np.tile([[-np.inf], [np.inf]], len(names))
    for name, ends in bounds.items():
        indices, shape = find_components(str(name), names)
        if not indices:
            raise InputError(
                f"bounds has {name!r}, but the parameters are {', '.join(names)}. To name the "
                "columns of an array, pass names"
            )
        try:
            for row, end in zip(parsed, ends, strict=True):
                if end is not None:
                    row[indices] = np.broadcast_to(end, shape).ravel()
            is_valid = (parsed[0] < parsed[1]).all()
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise InputError(
                f"the bounds of {name} must be (low, high) with low < high, not {ends!r}"
            )
    return parsed


def _validate_points(given: GivenSamples) -> None:
    points, (low, high) = given.points, given.bounds
    for row, column in np.argwhere(~(np.isfinite(points) & (points >= low) & (points <= high))):
        raise InputError(
            f"draw {row} has {given.names[column]}={points[row, column]:g}, which is not a finite "
            f"number within its bounds ({low[column]:g}, {high[column]:g})"
        )
    min_count = max(MIN_DRAW_COUNT, MIN_DRAWS_PER_PARAMETER * len(given.names))
    if (count := len(np.unique(points, axis=0))) < min_count:
        raise InputError(f"samples has {count} distinct draws, and needs at least {min_count}")
    centred = points - points.mean(axis=0)
    residuals = np.abs(np.diagonal(np.linalg.qr(centred).R))
    # Draws that were computed in single precision satisfy a relation only to its rounding.
    is_single = (points.astype(np.float32) == points).all()
    rounding = (SINGLE_ROUNDING if is_single else DOUBLE_ROUNDING) * np.linalg.norm(points, axis=0)
    for column in np.flatnonzero(residuals <= rounding):
        raise InputError(
            f"in samples, {given.names[column]} is constant or a linear function of the parameters "
            "before it, so the draws have no density. Select the free parameters with names"
        )
