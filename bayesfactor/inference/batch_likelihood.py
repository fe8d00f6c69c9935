"""Turn a user's log-likelihood into a function of many points with a validated result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.parameter_layout import ParameterLayout

# Maps (n, d) parameters to a new array of n floats.
BatchLikelihood = Callable[[Array], Array]
# `math` and LAPACK raise these where NumPy's element-wise functions return NaN.
NUMERICAL_ERRORS = (ArithmeticError, ValueError)


@dataclass(frozen=True)
class Evaluation:
    log_l: Array
    # Derived quantities, with one row for each point. NaN where a point returned none.
    blobs: dict[str, Array]


@dataclass(frozen=True)
class UserLikelihood:
    """Maps (n, d) points to an `Evaluation`. It can be pickled if `function` can.

    A masked value becomes −∞, and a scalar call's numerical error NaN.
    """

    function: Callable[[Any], Any]
    vectorized: bool
    layout: ParameterLayout = field(default_factory=ParameterLayout)
    # The number of rows in every call of a vectorized function, and the most that `points` has.
    batch_size: int | None = None

    def __call__(self, points: Array) -> Evaluation:
        with np.errstate(all="ignore"):
            # A copy, because the function may overwrite its argument.
            if self.vectorized:
                return self._evaluate_batch(points.copy())
            return self._evaluate_points(points.copy())

    def _evaluate_points(self, points: Array) -> Evaluation:
        values: list[float] = []
        blobs: dict[str, Array] = {}
        for argument in self.layout.list_point_arguments(points):
            try:
                value = self.function(argument)
            except NUMERICAL_ERRORS:
                value = np.nan
            if not isinstance(value, float):
                value, *extras = value if isinstance(value, tuple) and value else (value,)
                value = _convert_to_number(value)
                if extras and value > -np.inf:
                    row = {name: blob[None] for name, blob in _convert_blobs(extras).items()}
                    insert_blobs(blobs, len(points), [len(values)], row)
            values.append(value)
        return Evaluation(np.array(values), blobs)

    def _evaluate_batch(self, points: Array) -> Evaluation:
        count = len(points)
        if self.batch_size:
            points = points[np.minimum(np.arange(self.batch_size), count - 1)]
        returned, extras = self.function(self.layout.build_arguments(points)), []
        if isinstance(returned, tuple) and returned and np.ndim(returned[0]):
            returned, *extras = returned
        values, blobs = _convert_to_floats(returned), _convert_blobs(extras)
        if values.shape not in ((len(points),), (len(points), 1)):
            raise InputError(
                f"for points of shape {points.shape} the log-likelihood must return shape "
                f"({len(points)},), not shape {values.shape}"
            )
        for name, blob in blobs.items():
            if blob.shape[:1] != (len(points),):
                raise InputError(
                    f"for {len(points)} points the blob {name!r} must have {len(points)} rows, "
                    f"not shape {blob.shape}"
                )
        return Evaluation(values.reshape(-1)[:count], {n: b[:count] for n, b in blobs.items()})


def build_batch_likelihood(
    log_likelihood: Callable[[Array], Any], vectorized: bool
) -> BatchLikelihood:
    likelihood = UserLikelihood(log_likelihood, vectorized)
    return lambda points: likelihood(points).log_l


def insert_blobs(
    blobs: dict[str, Array], row_count: int, rows: Array | list[int], new: Mapping[str, Array]
) -> None:
    """Write `new` into `rows` of `blobs`, whose arrays are created with `row_count` rows of NaN."""
    for name, values in new.items():
        if name not in blobs:
            blobs[name] = np.full((row_count, *values.shape[1:]), np.nan)
        if blobs[name].shape[1:] != values.shape[1:]:
            raise InputError(
                f"the blob {name!r} must have one shape at every point, not both "
                f"{blobs[name].shape[1:]} and {values.shape[1:]}"
            )
        blobs[name][rows] = values


def _convert_blobs(extras: Sequence[Any]) -> dict[str, Array]:
    """`extras` follow ln L in a returned tuple: one dict, or one or more numbers or arrays."""
    named = {f"blob_{index}": blob for index, blob in enumerate(extras)}
    if len(extras) == 1:
        named = dict(extras[0]) if isinstance(extras[0], Mapping) else {"blob": extras[0]}
    blobs = {}
    for name, blob in named.items():
        try:
            blobs[str(name)] = np.asarray(blob).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(
                f"the blob {name!r} must be a real number or an array of them, not {blob!r:.60}. "
                "Return several blobs as a dict"
            ) from None
    return blobs


def _convert_to_number(value: Any) -> float:
    if np.size(value) != 1:
        raise InputError(
            "the log-likelihood must return one number for one point, not an array of shape "
            f"{np.shape(value)}. Sum it over the data; for a function of many points at "
            "once, pass vectorized=True"
        )
    # Converted at once, because the function may overwrite the array in its next call.
    return _convert_to_floats(value).item()


def _convert_to_floats(returned: Any) -> Array:
    values = np.asanyarray(returned)
    if values.dtype.kind not in "fiu":
        raise InputError(f"the log-likelihood must return real numbers, not {values.flat[0]!r}")
    return np.array(np.ma.filled(values.astype(float, copy=False), -np.inf))
