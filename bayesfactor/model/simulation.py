"""Data simulated from a model, and how well real data resemble them."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.model.noise import ContinuousDistribution

# Attempts to draw a row whose true inputs lie where the curve has a value.
MAX_REDRAW_COUNT = 100


def simulate_observations(likelihood: Likelihood, points: Array, rng: np.random.Generator) -> Array:
    """One experiment for each of the (n, d) points, as observed values shaped (row, n).

    The true inputs differ from the recorded ones by their errors; a shared error is drawn once.
    """
    shape = (likelihood.row_count, len(points))
    columns = dict(likelihood.columns)
    for name in likelihood.curve.inputs:
        column = columns[name]
        if column.error is not None and name not in likelihood.names:
            offsets = rng.standard_normal((1, shape[1]) if column.shared else shape)
            value, error = np.reshape(column.value, (-1, 1)), np.reshape(column.error, (-1, 1))
            if name in likelihood.integrated:
                offsets = _truncate_normal(offsets, value, error, likelihood.integrated[name])
            columns[name] = replace(column, value=value + error * offsets, error=None)
    with np.errstate(all="ignore"):
        exact = replace(likelihood, columns=columns, integrated={})
        return _to_observed_scale(
            likelihood, exact.build_distribution(points).draw_values(shape, rng)
        )


def simulate_within_domain(
    likelihood: Likelihood, points: Array, rng: np.random.Generator
) -> Array:
    """As `simulate_observations`, but redraw each row whose true inputs are out of the domain."""
    values = simulate_observations(likelihood, points, rng)
    for _ in range(MAX_REDRAW_COUNT):
        if np.isfinite(values).all():
            break
        values = np.where(
            np.isfinite(values), values, simulate_observations(likelihood, points, rng)
        )
    return values


def predict_observations(likelihood: Likelihood, points: Array) -> Array:
    """What each of the (n, d) points predicts without noise, shaped (row, n)."""
    with np.errstate(all="ignore"):
        mean = likelihood.predict(points).mean
    return np.broadcast_to(
        _to_observed_scale(likelihood, mean), (likelihood.row_count, len(points))
    )


def compute_residuals(likelihood: Likelihood, points: Array) -> tuple[Array, Array, Array]:
    """At each of the (n, d) points: residuals and their scales (row, n), and χ² (n).

    Shared errors take their most likely values, and add to χ² what that costs. For counts and for
    integrated inputs, a residual is the row's normal score times its scale.
    """
    scaled, scales, offsets = compute_scaled_residuals(likelihood, points, None)
    return scaled * scales, scales, (scaled**2).sum(axis=0) + (offsets**2).sum(axis=1)


def draw_replicates(
    likelihood: Likelihood, points: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """At each of the (n, d) posterior draws, a repeat on the same apparatus, and the real data's
    residuals as scores that are independent standard normals if the model holds. Both are (row, n).

    Unlike in `simulate_observations`, a shared error is the one that the real data have, as far as
    they tell.
    """
    shape = (likelihood.row_count, len(points))
    if not likelihood.has_closed_form:
        scores = likelihood.compute_normal_scores(points, rng.random(shape))
        return simulate_within_domain(likelihood, points, rng), scores
    scaled, scales, _ = compute_scaled_residuals(likelihood, points, rng)
    standard = ContinuousDistribution(np.zeros(()), np.ones(()), likelihood.get_dof(points))
    noise = standard.draw_values(shape, rng)
    replicates = _to_observed_scale(
        likelihood, likelihood.get_response()[:, None] + (noise - scaled) * scales
    )
    return replicates, standard.compute_normal_score(scaled, 0.5)


def compute_chi_square_p_value(chi_square: Array | float, dof: int) -> Array:
    """The probability of a worse fit. With no degree of freedom left, nothing can be tested."""
    return special.chdtrc(dof, chi_square) if dof > 0 else np.ones(np.shape(chi_square))


def replace_observed(likelihood: Likelihood, values: Array) -> Likelihood:
    """The same experiment with another outcome."""
    column = likelihood.columns[likelihood.observed]
    error = column.error
    if error is not None and likelihood.noise.logarithmic:
        # This noise reads an error as a fraction of its value.
        error = error * values / column.value
    changed = {likelihood.observed: replace(column, value=values, error=error)}
    return likelihood.replace_columns(changed)


def compute_scaled_residuals(
    likelihood: Likelihood, points: Array, rng: np.random.Generator | None
) -> tuple[Array, Array, Array]:
    """Also return the scales, and the shared errors (n, k): drawn with `rng`, else their mode."""
    with np.errstate(all="ignore"):
        prediction = likelihood.predict(points)
    scales = np.broadcast_to(np.sqrt(prediction.variance), (likelihood.row_count, len(points)))
    if not likelihood.has_closed_form:
        gaussian = replace(likelihood, noise=replace(likelihood.noise, dof=None))
        return gaussian.compute_normal_scores(points), scales, np.zeros((len(points), 0))
    scaled = (likelihood.get_response()[:, None] - prediction.mean) / scales
    if not prediction.shared:
        return scaled, scales, np.zeros((len(points), 0))
    shifts = np.array([shift / scales for shift in prediction.shared])
    precision = np.eye(len(shifts)) + np.einsum("arn,brn->nab", shifts, shifts)
    score_vector = np.einsum("arn,rn->na", shifts, scaled)
    if rng:
        # Noise with covariance `precision` here has its inverse as covariance after the solve.
        score_vector += np.einsum("arn,rn->na", shifts, rng.standard_normal(scaled.shape))
        score_vector += rng.standard_normal(score_vector.shape)
    offsets = np.linalg.solve(precision, score_vector[..., None])[..., 0]
    return scaled - np.einsum("arn,na->rn", shifts, offsets), scales, offsets


def _truncate_normal(z: Array, value: Array, error: Array, limits: tuple[float, float]) -> Array:
    """Map standard normal `z` to the same quantiles of `value` ± `error` within `limits`."""
    with np.errstate(all="ignore"):
        low, high = (special.ndtr((limit - value) / error) for limit in limits)
    return np.where(high - low < 1, special.ndtri(low + (high - low) * special.ndtr(z)), z)


def _to_observed_scale(likelihood: Likelihood, values: Array) -> Array:
    return np.exp(values) if likelihood.noise.logarithmic else values
