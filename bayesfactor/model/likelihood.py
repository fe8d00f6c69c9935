"""The likelihood of a data set under a curve.

An input's error is propagated to first order, unless the input is a parameter or is integrated.

Arrays are shaped (row, *batch), where `batch` is the shape of the parameter points.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.model.data import Measurement
from bayesfactor.model.mean_function import MeanFunction
from bayesfactor.model.noise import Noise, RowDistribution
from bayesfactor.model.row_model import (
    ERROR_KEY,
    FINITE_DIFFERENCE_STEP,
    RESPONSE_KEY,
    VARIANCE_KEY,
    RowModel,
)

# Numbers per temporary array, so that it stays in the processor's cache.
TILE_SIZE = 16_384
POINTS_PER_TILE = 1024
ROWS_PER_TILE = 4096
MAX_CACHED_TILES = 20_000
# Of a sum of squares: what is left below this after a subtraction is rounding error.
ROUNDING_FRACTION = 1e-14


@dataclass(frozen=True)
class Prediction:
    """On the scale where the noise adds: that of ln(observed), if it is logarithmic."""

    mean: Array
    # Of the errors that are independent from row to row. Under Student-t, the squared scale.
    variance: Array
    # For each quantity that was measured once, how far its error moves every row.
    shared: list[Array]


@dataclass(frozen=True)
class _Tile:
    """Some rows of the data, ready to broadcast against a batch of points."""

    inputs: dict[str, Array]
    # Each input that has an error: its name, its perturbed value, and whether the error is shared.
    perturbed: list[tuple[str, Array, bool]]
    # The error of each input that is measured afresh in every row.
    row_errors: dict[str, Array]
    response: Array
    variance: Array


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Maps points (..., d) to ln L (...).

    A column may have a second axis that runs over data sets, as does the points' last batch axis.
    An input that is also among `names` is inferred, and its column is ignored. With counts or with
    `integrated` inputs, every input that has a shared error must be among `names`. Counts have no
    first-order propagation: they ignore the error of an input that is not integrated.
    """

    curve: MeanFunction
    columns: Mapping[str, Measurement]
    observed: str
    names: tuple[str, ...]
    noise: Noise = field(default_factory=Noise)
    # Inputs whose error is integrated numerically in each row, and the limits of their true values.
    integrated: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # Replaces ln L. `replace` drops it, since it holds only for these data and parameters.
    _surrogate: Callable[[Array], Array] | None = field(default=None, init=False, repr=False)
    _tiles: dict[tuple[int, int, int], _Tile] = field(default_factory=dict, init=False, repr=False)

    @property
    def row_count(self) -> int:
        return len(self.columns[self.observed].value)

    @property
    def has_closed_form(self) -> bool:
        """Whether a row is a location-scale variate with the mean and variance of `predict`."""
        return not (self.integrated or self.noise.counts)

    @property
    def _row_model(self) -> RowModel:
        return RowModel(self.curve, self.noise, self.integrated)

    def replace_columns(self, columns: Mapping[str, Measurement]) -> "Likelihood":
        """Return a copy in which `columns` replace those of the same names."""
        return replace(self, columns={**self.columns, **columns})

    def with_surrogate(self, surrogate: Callable[[Array], Array]) -> "Likelihood":
        """Return a copy whose calls go to `surrogate`, a cheaper approximation of ln L."""
        copy = replace(self)
        object.__setattr__(copy, "_surrogate", surrogate)
        return copy

    def __call__(self, points: Array) -> Array:
        if self._surrogate:
            return self._surrogate(points)
        with np.errstate(all="ignore"):
            if points.ndim == 2 and self.columns[self.observed].value.ndim == 1:
                starts = range(0, len(points), POINTS_PER_TILE)
                log_l = np.concatenate(
                    [self._compute_log_likelihood(points[i : i + POINTS_PER_TILE]) for i in starts]
                )
            else:
                log_l = self._compute_log_likelihood(points)
        # Parameters at which the formula is undefined have zero likelihood.
        return np.where(log_l < np.inf, log_l, -np.inf)

    def predict(self, points: Array) -> Prediction:
        """Return the curve at the recorded inputs, and the variance about it.

        Without `has_closed_form`, the variance gives only the scale of a row's distribution.
        """
        return self._predict_tile(points, self._get_tile(points.ndim, 0, self.row_count))

    def build_distribution(self, points: Array) -> RowDistribution:
        """Return each row's distribution to first order, ignoring shared errors."""
        return self._row_model.build_distribution(self._gather_values(points))

    def compute_row_log_densities(self, points: Array) -> Array:
        """Return each row's term of ln L, on the scale of `predict`, ignoring shared errors."""
        with np.errstate(all="ignore"):
            log_densities = self._row_model.compute_log_densities(self._gather_values(points))
        return np.broadcast_to(log_densities, (self.row_count, *points.shape[:-1]))

    def compute_normal_scores(self, points: Array, tie_fraction: Array | float = 0.5) -> Array:
        """Return each row's quantile residual, ignoring shared errors.

        For counts, `tie_fraction` of the observed count's own probability lies below it.
        """
        with np.errstate(all="ignore"):
            scores = self._row_model.compute_normal_scores(
                self._gather_values(points), tie_fraction
            )
        return np.broadcast_to(scores, (self.row_count, *points.shape[:-1]))

    def get_response(self) -> Array:
        """The observed values, on the scale of `predict`."""
        values = self.columns[self.observed].value
        return np.log(values) if self.noise.logarithmic else values

    def get_dof(self, points: Array) -> Array | None:
        dof = self.noise.dof
        return points[..., self.names.index(dof)] if dof else None

    def _compute_log_likelihood(self, points: Array) -> Array:
        # A power of two, so that few different tilings are ever kept.
        tile_row_count = 1 << max(4, (TILE_SIZE * points.shape[-1] // points.size).bit_length() - 1)
        tile_row_count = min(tile_row_count, self.row_count, ROWS_PER_TILE)
        if not self.has_closed_form:
            log_l = np.zeros(points.shape[:-1])
            for start in range(0, self.row_count, tile_row_count):
                values = self._gather_values(
                    points, self._get_tile(points.ndim, start, tile_row_count)
                )
                log_l += self._row_model.compute_log_densities(values).sum(axis=0)
            return log_l - self.get_response().sum(axis=0) if self.noise.logarithmic else log_l
        log_l, squares, products = self._sum_tile_terms(
            points, self._get_tile(points.ndim, 0, tile_row_count)
        )
        for start in range(tile_row_count, self.row_count, tile_row_count):
            tile_sums = self._sum_tile_terms(
                points, self._get_tile(points.ndim, start, tile_row_count)
            )
            log_l, squares, products = (
                log_l + tile_sums[0],
                squares + tile_sums[1],
                products + tile_sums[2],
            )
        return log_l - 0.5 * _marginalize_shared_errors(squares, products)

    def _get_tile(self, ndim: int, start: int, tile_row_count: int) -> _Tile:
        if tile := self._tiles.get(key := (ndim, start, tile_row_count)):
            return tile

        def align_column(column: Array) -> Array:
            """Shaped (row, *batch), with a length of 1 where it does not vary."""
            column = np.atleast_1d(column)
            column = column[start : start + tile_row_count] if len(column) > 1 else column
            return column.reshape(len(column), *(1,) * (ndim - column.ndim), *column.shape[1:])

        inputs, perturbed, row_errors = {}, [], {}
        for name in (name for name in self.curve.inputs if name not in self.names):
            column = self.columns[name]
            inputs[name] = align_column(column.value)
            if column.error is not None:
                perturbed.append(
                    (
                        name,
                        inputs[name] + FINITE_DIFFERENCE_STEP * align_column(column.error),
                        column.shared,
                    )
                )
                if not column.shared:
                    row_errors[name] = align_column(column.error)
        observed = self.columns[self.observed]
        values = align_column(observed.value)
        error = np.zeros(()) if observed.error is None else align_column(observed.error)
        if self.noise.logarithmic:
            values, error = np.log(values), error / values
        tile = _Tile(inputs, perturbed, row_errors, values, error**2)
        if len(self._tiles) < MAX_CACHED_TILES:
            self._tiles[key] = tile
        return tile

    def _predict_tile(self, points: Array, tile: _Tile) -> Prediction:
        values = self._gather_values(points, tile)
        if not self.has_closed_form:
            return Prediction(*self._row_model.compute_moments(values), [])
        mean, variance, shared = self.curve(values), tile.variance, []
        for name, perturbed, is_shared in tile.perturbed:
            shift = (self.curve(values | {name: perturbed}) - mean) * (1 / FINITE_DIFFERENCE_STEP)
            shift = shift / mean if self.noise.logarithmic else shift
            if is_shared:
                shared.append(shift)
            else:
                variance = variance + shift * shift
        if self.noise.scatter:
            variance = variance + values[self.noise.scatter] ** 2
        return Prediction(np.log(mean) if self.noise.logarithmic else mean, variance, shared)

    def _gather_values(self, points: Array, tile: _Tile | None = None) -> dict[str, Array]:
        """Return the arrays that a `RowModel` takes, by default for all rows."""
        tile = tile or self._get_tile(points.ndim, 0, self.row_count)
        values = {name: points[None, ..., index] for index, name in enumerate(self.names)}
        values |= {name + ERROR_KEY: error for name, error in tile.row_errors.items()}
        return values | tile.inputs | {RESPONSE_KEY: tile.response, VARIANCE_KEY: tile.variance}

    def _sum_tile_terms(self, points: Array, tile: _Tile) -> tuple[Array, Array, Array]:
        """ln L but for χ², χ² if no error were shared, and the shared shifts' products."""
        prediction = self._predict_tile(points, tile)
        row_count, variance = len(tile.response), prediction.variance
        residuals = tile.response - prediction.mean
        if residuals.shape[1:] != points.shape[:-1]:
            residuals = np.broadcast_to(residuals, (row_count, *points.shape[:-1]))
        log_variance = np.log(np.atleast_1d(variance))
        log_l = log_variance.sum(axis=0) * (-0.5 * row_count / len(log_variance))
        if self.noise.logarithmic:
            log_l = log_l - tile.response.sum(axis=0)
        weighted = residuals / variance
        if (dof := self.get_dof(points)) is not None:
            log_norm = special.gammaln((dof + 1) / 2) - special.gammaln(dof / 2)
            misfit = (dof + 1) * np.log1p(weighted * residuals / dof).sum(axis=0)
            return (
                log_l + row_count * (log_norm - np.log(np.pi * dof) / 2),
                misfit,
                np.zeros((0, 1)),
            )

        shifts = prediction.shared
        sides = [*(shift / variance for shift in shifts), weighted]
        # A shift that no parameter moves is the same at every point.
        products = np.empty((len(shifts), len(sides), *points.shape[:-1]))
        for row, column in np.ndindex(products.shape[:2]):
            products[row, column] = _sum_row_products(shifts[row], sides[column], row_count)
        return (
            log_l - row_count / 2 * math.log(2 * math.pi),
            _sum_row_products(weighted, residuals, row_count),
            products,
        )


def _sum_row_products(left: Array, right: Array, row_count: int) -> Array:
    """The sum over `row_count` rows. What is the same in all of them is stored only once."""
    total = np.einsum("r...,r...->...", left, right)
    return total if row_count in (len(left), len(right)) else row_count * total


def _marginalize_shared_errors(squares: Array, products: Array) -> Array:
    """Integrate out one shared error after another. This is Woodbury's identity, by elimination."""
    left, log_determinant = squares, 0.0
    while len(products):
        pivot = 1 + products[0, 0]
        left, log_determinant = left - products[0, -1] ** 2 / pivot, log_determinant + np.log(pivot)
        products = products[1:, 1:] - products[1:, :1] * products[:1, 1:] / pivot
    # Far from the data, rounding alone could make χ² negative, and that point the best of all.
    return np.maximum(left, ROUNDING_FRACTION * squares) + log_determinant
