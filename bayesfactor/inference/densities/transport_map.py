"""Invertible maps that straighten curved ridges, even out funnels and draw in heavy tails.

Each layer changes one coordinate, as in a triangular transport map (Parno and Marzouk 2018). A
mixture covers a ridge only as far as it has seen it, but a fitted curve carries on to its ends.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.radial_layer import RadialLayer
from bayesfactor.inference.importance_weights import compute_ess

# A layer must raise the mean log density by this much.
MIN_LAYER_GAIN = 0.04
MAX_TERMS = 8
# A coordinate that has collapsed onto one value would otherwise overflow the map.
MIN_LOG_SPREAD = -50.0
MAX_DIM_FOR_PRODUCTS = 12


@dataclass(frozen=True)
class _Polynomial:
    # Each term is the product of three variables. The last variable is the constant 1.
    terms: Array
    coefficients: Array

    def __call__(self, variables: Array) -> Array:
        return self.coefficients @ _compute_products(variables, self.terms)


@dataclass(frozen=True)
class ConditionalAffineLayer:
    """Takes off a coordinate's mean and spread, as polynomials in the other coordinates."""

    column: int
    centre: Array
    scale: Array
    mean: _Polynomial
    log_spread: _Polynomial
    log_spread_limits: tuple[float, float]

    def apply_forward(self, points: Array) -> tuple[Array, Array]:
        """The new column, and the log of the Jacobian."""
        mean, log_spread = self._compute_moments(points)
        return (points[:, self.column] - mean) * np.exp(-log_spread), -log_spread

    def apply_inverse(self, points: Array) -> Array:
        mean, log_spread = self._compute_moments(points)
        return mean + points[:, self.column] * np.exp(log_spread)

    def _compute_moments(self, points: Array) -> tuple[Array, Array]:
        variables = _standardize_variables(points, self.centre, self.scale)
        return self.mean(variables), np.clip(self.log_spread(variables), *self.log_spread_limits)


@dataclass(frozen=True)
class MarginalLayer:
    """Makes one coordinate normal, piecewise linearly."""

    column: int
    before: Array
    after: Array

    def apply_forward(self, points: Array) -> tuple[Array, Array]:
        values, slopes = _interpolate_linear(points[:, self.column], self.before, self.after)
        return values, np.log(slopes)

    def apply_inverse(self, points: Array) -> Array:
        return _interpolate_linear(points[:, self.column], self.after, self.before)[0]


@dataclass(frozen=True)
class TransportMap:
    layers: tuple[ConditionalAffineLayer | MarginalLayer | RadialLayer, ...]

    def apply_forward(self, points: Array) -> tuple[Array, Array]:
        points, log_jacobian = points.copy(), np.zeros(len(points))
        for layer in self.layers:
            points[:, layer.column], change = layer.apply_forward(points)
            log_jacobian += change
        return points, log_jacobian

    def apply_inverse(self, points: Array) -> Array:
        points = points.copy()
        for layer in reversed(self.layers):
            points[:, layer.column] = layer.apply_inverse(points)
        return points


def fit_transport_map(points: Array, weights: Array) -> TransportMap:
    weights, columns = weights / weights.sum(), range(points.shape[1])
    gains = [
        _fit_affine_layer(points, weights, column)[1] for column in columns if len(columns) > 1
    ]
    sheared = [int(column) for column in np.argsort(gains)[::-1] if gains[column] > MIN_LAYER_GAIN]
    layers = []
    points = points.copy()
    for turn, column in enumerate([*sheared, *columns]):
        layer, gain = (_fit_affine_layer if turn < len(sheared) else _fit_marginal_layer)(
            points, weights, column
        )
        if gain > MIN_LAYER_GAIN:
            points[:, column] = layer.apply_forward(points)[0]
            layers.append(layer)
    return TransportMap(tuple(layers))


def _fit_affine_layer(
    points: Array, weights: Array, column: int
) -> tuple[ConditionalAffineLayer, float]:
    """Fitted to every other point, and its gain over a straight line measured on the rest."""
    dim = points.shape[1]
    centre = weights @ points
    scale = weights @ np.abs(points - centre) + 1e-300
    others = [index for index in range(dim) if index != column]
    linear = [(dim, dim, dim), *((i, dim, dim) for i in others)]
    squares = [(i, i, dim) for i in others]
    pairs = combinations(others if dim <= MAX_DIM_FOR_PRODUCTS else (), 2)
    terms = np.array([*linear, *squares, *((i, i, i) for i in others), *((*p, dim) for p in pairs)])
    variables = _standardize_variables(points, centre, scale)
    features, values = _compute_products(variables[:, ::2], terms), points[::2, column]
    offsets, for_spread = values - centre[column], slice(len(linear) + len(squares))

    def fit_mean(count: int, row_weights: Array) -> _Polynomial:
        found = _select_regression(features[:count], terms, offsets, row_weights, len(linear))
        found.coefficients[0] += centre[column]
        return found

    mean = straight = fit_mean(len(linear), weights[::2])
    for final in (False, False, True):
        absolute_residuals = np.abs(values - mean(variables[:, ::2])) + 1e-300
        log_spread = _select_regression(
            features[for_spread], terms, np.log(absolute_residuals), weights[::2], 1
        )
        log_spreads = log_spread(variables[:, ::2])
        if not final:
            precisions = np.exp(-2 * (log_spreads - log_spreads.min()))
            mean = fit_mean(len(terms), weights[::2] * precisions)
    limits = max(log_spreads.min() - 1, MIN_LOG_SPREAD), max(log_spreads.max() + 1, MIN_LOG_SPREAD)
    shear = ConditionalAffineLayer(column, centre, scale, mean, log_spread, limits)

    held = weights[1::2] / weights[1::2].sum()
    residuals, log_jacobian = shear.apply_forward(points[1::2])
    plain = np.abs(points[1::2, column] - straight(variables[:, 1::2]))
    # A coordinate that has collapsed onto one value has no residuals.
    before, after = np.log(np.abs([plain, residuals]) @ held + 1e-300)
    gain = before - after + held @ log_jacobian
    return shear, float(gain)


def _fit_marginal_layer(points: Array, weights: Array, column: int) -> tuple[MarginalLayer, float]:
    values = points[:, column]
    order = np.argsort(values)
    scores = np.array([-2.5, -1.8, -1, 0, 1, 1.8, 2.5])
    knots = np.interp(special.ndtr(scores), np.cumsum(weights[order]), values[order])
    width = (knots[4] - knots[2]) / 2
    if not np.diff(knots).min() > 1e-6 * width:
        return MarginalLayer(column, scores, scores), 0.0
    # Straight lines in arcsinh carry on as power laws, which is the safe guess for a tail.
    after = np.linspace(-6, 6, 97)
    bent = _interpolate_linear(after, scores, np.arcsinh((knots - knots[3]) / width))[0]
    stretch = MarginalLayer(column, knots[3] + width * np.sinh(np.clip(bent, -300, 300)), after)
    normal, log_jacobian = stretch.apply_forward(points)
    spreads = [weights @ (x - weights @ x) ** 2 for x in (values, normal)]
    return stretch, float(np.log(spreads[0] / spreads[1]) / 2 + weights @ log_jacobian)


def _select_regression(
    features: Array, terms: Array, values: Array, weights: Array, forced: int
) -> _Polynomial:
    """Least squares on the first `forced` features, and on others that reduce the residual."""
    rows = np.vstack([features, values])
    gram = (rows * weights) @ rows.T
    left, floor = gram.copy(), 1e-12 * gram.diagonal() + 1e-300
    min_fraction = 2 * (np.log(len(features)) + 4) / compute_ess(weights)
    chosen: list[int] = []
    for turn in range(min(len(features), forced + MAX_TERMS)):
        usable = (left.diagonal() > floor)[:-1]
        explained = usable * left[-1, :-1] ** 2 / np.maximum(left.diagonal(), floor)[:-1]
        pick = turn if turn < forced else int(explained.argmax())
        if turn >= forced and not explained[pick] > min_fraction * max(left[-1, -1], floor[-1]):
            break
        if usable[pick]:
            chosen.append(pick)
            left -= np.outer(left[pick], left[pick]) / left[pick, pick]
    return _Polynomial(
        terms[chosen], np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    )


def _standardize_variables(points: Array, centre: Array, scale: Array) -> Array:
    """Standardised, shaped (d + 1, n). Clipped, so that layer upon layer can't overflow."""
    variables = np.ones((points.shape[1] + 1, len(points)))
    np.clip((points.T - centre[:, None]) / scale[:, None], -100, 100, out=variables[:-1])
    return variables


def _compute_products(variables: Array, terms: Array) -> Array:
    return variables[terms[:, 0]] * variables[terms[:, 1]] * variables[terms[:, 2]]


def _interpolate_linear(values: Array, knots: Array, heights: Array) -> tuple[Array, Array]:
    """Values and slopes of the line through the knots, which carries on beyond them."""
    piece = np.searchsorted(knots[1:-1], values)
    slopes = (np.diff(heights) / np.diff(knots))[piece]
    return heights[piece] + slopes * (values - knots[piece]), slopes
