"""A prior's quantile function, taking a standard normal variable u in place of a probability."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import integrate, special, stats

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError

TABLE_LIMIT_Z = 8
CELLS_PER_UNIT = 64
CELL_COUNT = 2 * TABLE_LIMIT_Z * CELLS_PER_UNIT + 2
CHUNK_SIZE = 8192
# The interpolation error allowed, as a fraction of a cell's width.
TABLE_TOLERANCE = 1e-5
# Φ(−u) underflows beyond the first, and a numerical inverse is unreliable beyond the second.
FLOAT_LIMIT_Z = 37.0
NUMERICAL_LIMIT_Z = 6.5

Function = Callable[[Array], Array]


class NormalQuantile:
    def __init__(self, prior: Any) -> None:
        self.centre, self.scale = float(prior.mean()), float(prior.std())
        self.representable_bounds = (-np.inf, np.inf)
        self.is_bounded = False


class TabulatedQuantile:
    """Cubic Hermite cells, each verified. SciPy's own function is up to 1000 times slower."""

    def __init__(self, prior: Any) -> None:
        self._from_below, self._from_above, limit = _get_inverses(prior)
        low, high = prior.support()
        self.open_support = np.nextafter(low, high), np.nextafter(high, low)
        self.is_bounded = bool(np.isfinite(high - low))
        self.representable_bounds = self._find_finite_limit(-limit), self._find_finite_limit(limit)
        self.cells = self._tabulate_cells(prior)

    def invert_exactly(self, u: Array) -> Array:
        values, below = np.empty_like(u), u < 0
        with np.errstate(all="ignore"):
            for side, inverse in ((below, self._from_below), (~below, self._from_above)):
                if side.any():
                    values[side] = inverse(special.ndtr(-np.abs(u[side])))
        return values

    def _find_finite_limit(self, limit: float) -> float:
        u = np.linspace(0, limit, 38)
        try:
            return float(u[np.logical_and.accumulate(np.isfinite(self.invert_exactly(u)))][-1])
        except OverflowError:  # Boost's inverses raise where others return infinity.
            return self._find_finite_limit(limit / 2)

    def _tabulate_cells(self, prior: Any) -> Array:
        nodes = np.linspace(-TABLE_LIMIT_Z, TABLE_LIMIT_Z, CELL_COUNT - 1)
        with np.errstate(all="ignore"):
            values = self.invert_exactly(nodes)
            slopes = stats.norm.pdf(nodes) / prior.pdf(values) / CELLS_PER_UNIT
            rise, left, right = np.diff(values), slopes[:-1], slopes[1:]
            cells = np.array(
                [values[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise]
            )
            error = _evaluate_cubic(cells, 1 / 3) - self.invert_exactly(
                nodes[:-1] + 1 / (3 * CELLS_PER_UNIT)
            )
            allowed = TABLE_TOLERANCE * rise + 4 * np.spacing(np.abs(values[:-1]))
        cells[:, ~(np.abs(error) <= allowed)] = np.nan
        return np.pad(cells, ((0, 0), (1, 1)), constant_values=np.nan)


class QuantileStack:
    """Maps (n, d) values of u to parameters, with one set of array operations for all columns."""

    def __init__(self, quantiles: Sequence[NormalQuantile | TabulatedQuantile]) -> None:
        normals = {i: q for i, q in enumerate(quantiles) if isinstance(q, NormalQuantile)}
        tables = {i: q for i, q in enumerate(quantiles) if isinstance(q, TabulatedQuantile)}
        self._centres, self._scales = np.zeros((2, len(quantiles)))
        for column, normal in normals.items():
            self._centres[column], self._scales[column] = normal.centre, normal.scale
        self._columns, self._tables = np.array(list(tables), dtype=int), list(tables.values())
        self._chunk_row_count = CHUNK_SIZE // max(1, len(tables))
        self._cells = np.hstack([np.zeros((4, 0)), *(table.cells for table in self._tables)])
        self._offsets = CELL_COUNT * np.arange(len(tables))[:, None]
        self._supports = np.reshape([table.open_support for table in self._tables], (-1, 2)).T[
            ..., None
        ]

    def __call__(self, u: Array) -> Array:
        parameters = self._centres + self._scales * u
        # Small chunks keep the temporary arrays in the processor's cache.
        for start in range(0, len(u) if self._tables else 0, self._chunk_row_count):
            rows = slice(start, start + self._chunk_row_count)
            parameters.T[self._columns, rows] = self._look_up_values(u.T[self._columns, rows])
        return parameters

    def _look_up_values(self, u: Array) -> Array:
        # The first and last cells are NaN, which sends points off the table to the exact inverse.
        position = u * CELLS_PER_UNIT + CELL_COUNT // 2
        # Faster than `clip`, whose overhead matters in the optimiser's small batches.
        np.minimum(np.maximum(position, 0, out=position), CELL_COUNT - 1, out=position)
        cell = position.astype(np.intp)
        position -= cell
        values = _evaluate_cubic(self._cells.take(cell + self._offsets, axis=1), position)
        if (missing := np.isnan(values)).any():
            for index in np.flatnonzero(missing.any(axis=1)):
                values[index, missing[index]] = self._tables[index].invert_exactly(
                    u[index, missing[index]]
                )
        return np.minimum(
            np.maximum(values, self._supports[0], out=values), self._supports[1], out=values
        )


@lru_cache(maxsize=256)
def build_quantile_function(prior: Any) -> NormalQuantile | TabulatedQuantile:
    """Refuses anything but a proper, normalised, continuous distribution of one number."""
    family = getattr(prior, "dist", None)
    if getattr(family, "name", None) == "vonmises":
        # SciPy repeats this density along the whole line. As a prior it means one period.
        prior = stats.vonmises_line(*prior.args, **prior.kwds)
    try:
        # SciPy warns about the extreme quantiles, whose accuracy the table verifies.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            _require_proper(prior)
            is_normal = type(family) is type(stats.norm)
            return NormalQuantile(prior) if is_normal else TabulatedQuantile(prior)
    except (ArithmeticError, TypeError) as error:
        raise InputError(f"its quantile function fails: {error}") from None


def describe_prior(prior: Any) -> str:
    if not hasattr(prior, "dist"):
        return str(prior)
    arguments = [_format_argument(value) for value in prior.args]
    arguments += [f"{name}={_format_argument(value)}" for name, value in prior.kwds.items()]
    return f"{prior.dist.name}({', '.join(arguments)})"


def _format_argument(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _evaluate_cubic(coefficients: Array, t: Array | float) -> Array:
    return ((coefficients[3] * t + coefficients[2]) * t + coefficients[1]) * t + coefficients[0]


def _get_inverses(prior: Any) -> tuple[Function, Function, float]:
    """Quantiles from the lower and the upper tail's probability, and how far out they hold."""
    if hasattr(prior, "icdf"):
        return prior.icdf, prior.iccdf, FLOAT_LIMIT_Z
    if type(prior.dist)._ppf is not stats.rv_continuous._ppf:
        return prior.ppf, prior.isf, FLOAT_LIMIT_Z
    from scipy.stats.sampling import NumericalInversePolynomial, UNURANError

    try:
        fitted = NumericalInversePolynomial(prior, center=prior.median(), u_resolution=1e-12)
    except UNURANError:  # A density with gaps or poles: slow root finding still works.
        return prior.ppf, prior.isf, NUMERICAL_LIMIT_Z
    return fitted.ppf, lambda tail: fitted.ppf(1 - tail), NUMERICAL_LIMIT_Z


def _require_proper(prior: Any) -> None:
    if isinstance(prior, type):
        raise InputError(f"it is the class {prior.__name__}. Call it with its parameters")
    if isinstance(prior, stats.rv_continuous):
        raise InputError(f"give the distribution its parameters, as in {prior.name}(0, 1)")
    family = getattr(prior, "dist", None)
    if not isinstance(family, stats.rv_continuous) and (
        not hasattr(prior, "icdf") or "Discrete" in str(type(prior).__mro__)
    ):
        raise InputError(
            "it must be a frozen continuous SciPy distribution, such as scipy.stats.norm(0, 5), "
            f"not a {type(prior).__name__}"
        )
    with np.errstate(all="ignore"):
        low, high = prior.support()
        if np.ndim(low):
            raise InputError(
                "for an array, use a frozen distribution such as stats.norm([0, 0], 1)"
            )
        if family is None or type(family).__module__.startswith("scipy."):
            quartiles = (prior.icdf if family is None else prior.ppf)(np.array([0.25, 0.75]))
            if not 0 < quartiles[1] - quartiles[0] < np.inf:
                raise InputError(f"{describe_prior(prior)} is improper or has invalid parameters")
        elif not abs((mass := _integrate_density(prior, low, high)) - 1) < 1e-4:
            raise InputError(
                f"its density integrates to {mass:.6g}, not 1. An evidence needs a proper, "
                "normalised prior"
            )


def _integrate_density(prior: Any, low: float, high: float) -> float:
    try:
        inner = prior.ppf([0.001, 0.1, 0.5, 0.9, 0.999])
    except (ValueError, RuntimeError):  # No such quantile: the mass is less than 1.
        inner = np.array([])
    edges = np.unique([low, *inner[np.isfinite(inner)], high])
    return sum(integrate.quad(prior.pdf, a, b, full_output=True)[0] for a, b in pairwise(edges))
