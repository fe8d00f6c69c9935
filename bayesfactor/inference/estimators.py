"""ln Z = ∫₀¹ ⟨ℓ⟩ dβ from tempered chains, and the estimates that check it.

Reweighting all rungs' samples gives ⟨ℓ⟩ at every β, and its integral in closed form (MBAR: Shirts
and Chodera 2008). No quadrature rule is involved, so a short ladder brings no bias.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.diagnostics import compute_r_hat, estimate_sum_error, split_chains
from bayesfactor.inference.importance_weights import compute_log_mean_exp, normalize_log_weights

# In place of −∞, which times β = 0 would be NaN.
MIN_LOG_WEIGHT = -1e200
CHUNK_SIZE = 1 << 15
MAX_NEWTON_STEPS = 50


@dataclass(frozen=True)
class Estimates:
    log_z: float
    log_z_err: float
    stepping_stone: float
    # The largest gap between `log_z` and the estimates that check it, in that gap's own errors.
    disagreement: float
    trapezoid: float
    # Of the ensembles' contributions to `log_z`.
    r_hat: float

    def add_error(self, error: float) -> "Estimates":
        return replace(self, log_z_err=float(np.hypot(self.log_z_err, error)))

    def shift_log_z(self, offset: float) -> "Estimates":
        return replace(
            self,
            log_z=self.log_z + offset,
            stepping_stone=self.stepping_stone + offset,
            trapezoid=self.trapezoid + offset,
        )


def estimate_log_z(betas: Array, rungs: list[Array], largest_weight: float | None) -> Estimates:
    """`betas` ascend from 0, and `rungs` holds each one's ℓ, shaped (step, ensemble, sample).

    If the draws at β = 0 cover the posterior, `largest_weight` is theirs, relative to the mean.
    """
    shift = float(np.median(rungs[-1][-1]))
    shifted = [np.maximum(log_weights - shift, MIN_LOG_WEIGHT) for log_weights in rungs]
    others = [_estimate_stepping_stones(betas, shifted)]
    guess, chain_sample_weight = others[0][0], 1.0
    if largest_weight is not None:
        # Plain importance sampling uses no chain, so it shows up a faulty one.
        others.append(_estimate_stepping_stones(betas[[0, -1]], shifted))
        # A chain sticks for about as many steps as its largest weight, and is slow to reach it.
        # Taken at face value, it would hide that part of the posterior from the error bar.
        chain_sample_weight = float(np.clip(2 / largest_weight**2, 1e-6, 1))
    log_zs, influence = _solve_mbar(betas, shifted, guess, chain_sample_weight)
    series = [influence, *(influence - other for _, other in others)]
    log_z_err, *gap_errors = estimate_sum_error(np.array(series).swapaxes(1, 2))
    gaps = np.array([abs(other[-1] - log_zs[-1]) for other, _ in others])
    # The estimates share most of their noise. What is left may be too rare to measure.
    disagreement = np.max(gaps / (np.maximum(gap_errors, log_z_err / 4) + 1e-300))
    allowed = rungs[0] > -np.inf
    means = [rungs[0][allowed].mean() if allowed.any() else -np.inf]
    means += [log_weights.mean() for log_weights in rungs[1:]]
    return Estimates(
        log_z=float(log_zs[-1] + shift),
        log_z_err=float(log_z_err),
        stepping_stone=float(guess[-1] + shift),
        disagreement=float(disagreement),
        trapezoid=float(np.trapezoid(means, betas) + np.log(max(allowed.mean(), 1e-300))),
        r_hat=float(compute_r_hat(split_chains(influence.T[..., None])[..., 0])),
    )


def compute_integrand(betas: Array, rungs: list[Array], at: Array) -> Array:
    """The integrand ⟨ℓ⟩ at any β, over the region that the likelihood allows."""
    shift = float(np.median(rungs[-1]))
    shifted = [np.maximum(log_weights - shift, MIN_LOG_WEIGHT) for log_weights in rungs]
    log_zs, _ = _solve_mbar(betas, shifted, _estimate_stepping_stones(betas, shifted)[0])
    log_weights = np.concatenate([rung[rung > MIN_LOG_WEIGHT] for rung in shifted]).astype(float)
    offsets = np.log([rung.size for rung in rungs]) - log_zs
    log_pooled = np.logaddexp.reduce(betas[:, None] * log_weights + offsets[:, None], axis=0)
    return (
        np.array(
            [normalize_log_weights(beta * log_weights - log_pooled) @ log_weights for beta in at]
        )
        + shift
    )


def _estimate_stepping_stones(betas: Array, rungs: list[Array]) -> tuple[Array, Array]:
    """Each rung's ln Z by Xie et al. (2011), and each (step, ensemble)'s influence on the last."""
    log_zs, influence = [0.0], np.zeros(rungs[0].shape[:2])
    for gap, log_weights in zip(np.diff(betas), rungs, strict=False):
        # With no allowed draw at all, pretend to one so that the checks fail without NaN.
        log_ratio = max(compute_log_mean_exp(gap * log_weights), -1e3)
        log_zs.append(log_zs[-1] + log_ratio)
        influence += (
            np.exp(np.maximum(gap * log_weights - log_ratio, -300)).sum(axis=2) / log_weights.size
        )
    return np.array(log_zs), influence


def _solve_mbar(
    betas: Array, rungs: list[Array], guess: Array, chain_sample_weight: float = 1.0
) -> tuple[Array, Array]:
    """Each rung's ln Z by Newton's method, and each (step, ensemble)'s influence on the last."""
    rung_weights = np.array([1] + [chain_sample_weight] * (len(rungs) - 1))
    counts = rung_weights * [log_weights.size for log_weights in rungs]
    weights = np.repeat(rung_weights, [log_weights.shape[2] for log_weights in rungs])
    pooled = np.concatenate(rungs, axis=2)
    log_zs = guess.copy()
    for _ in range(MAX_NEWTON_STEPS):
        totals_by_step, overlap = _compute_responsibilities(
            betas, pooled, weights, np.log(counts) - log_zs
        )
        totals = totals_by_step.sum(axis=(1, 2))
        curvature = (np.diag(totals) - overlap)[1:, 1:]
        inverse = np.linalg.inv(curvature + 1e-12 * np.diag(counts[1:]))
        correction = inverse @ (totals - counts)[1:]
        log_zs[1:] += correction / max(1, np.abs(correction).max())
        # What remains after a Newton step is about its square.
        if np.abs(correction).max() ** 2 < 0.01 / np.sqrt(counts.sum()):
            break
    return log_zs, np.einsum("k,kse->se", inverse[-1], totals_by_step[1:])


def _compute_responsibilities(
    betas: Array, pooled: Array, weights: Array, offsets: Array
) -> tuple[Array, Array]:
    """Return each rung's responsibility, summed by (step, ensemble), and the rungs' overlaps."""
    rows = pooled.reshape(-1, pooled.shape[2])
    totals_by_step, overlap = np.empty((len(betas), len(rows))), np.zeros((len(betas), len(betas)))
    size = max(1, CHUNK_SIZE // (len(betas) * rows.shape[1]))
    for start in range(0, len(rows), size):
        responsibilities = betas[:, None] * rows[start : start + size].ravel() + offsets[:, None]
        responsibilities -= responsibilities.max(axis=0)
        np.exp(np.maximum(responsibilities, -300, out=responsibilities), out=responsibilities)
        responsibilities /= responsibilities.sum(axis=0)
        weighted = responsibilities.reshape(len(betas), -1, len(weights)) * weights
        overlap += np.einsum(
            "kn,jn->kj", weighted.reshape(responsibilities.shape), responsibilities
        )
        totals_by_step[:, start : start + size] = weighted.sum(axis=2)
    return totals_by_step.reshape(len(betas), *pooled.shape[:2]), overlap
