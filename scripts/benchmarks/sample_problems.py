"""Twelve-parameter posteriors with bounds and heavy tails, exact draws, and a known ln Z."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from bayesfactor.arrays import Array

DIM = 12


@dataclass(frozen=True)
class SampleProblem:
    # Takes (n, 12) points.
    log_density: Callable[[Array], Array]
    draw_samples: Callable[[np.random.Generator, int], Array]
    # By the names x0 to x11.
    bounds: dict[str, tuple[float, float]]
    log_z: float


def build_mixed_problem() -> SampleProblem:
    """Six correlated t variates with 4 degrees of freedom, and six skewed, bounded ones."""
    joint = stats.multivariate_t(np.arange(6), 0.7 ** np.abs(np.subtract.outer(*[range(6)] * 2)), 4)
    others = [
        stats.halfcauchy(),
        stats.invgamma(2),
        stats.expon(),
        stats.beta(1, 4),
        stats.beta(0.8, 2),
        stats.truncnorm(-0.5, 2),
    ]

    def compute_log_density(x: Array) -> Array:
        return (
            joint.logpdf(x[:, :6]) + sum(d.logpdf(x[:, 6 + i]) for i, d in enumerate(others)) - 30
        )

    def draw_samples(rng: np.random.Generator, count: int) -> Array:
        return np.column_stack([d.rvs(size=count, random_state=rng) for d in (joint, *others)])

    bounds = {f"x{6 + index}": other.support() for index, other in enumerate(others)}
    return SampleProblem(compute_log_density, draw_samples, bounds, -30.0)


def build_regression_problem() -> SampleProblem:
    """Eleven coefficients and a variance from 14 rows. The coefficients are t variates."""
    rng = np.random.default_rng(0)
    design = rng.normal(size=(14, DIM - 1)) + rng.normal(size=(14, 1))
    observed = design @ rng.normal(size=DIM - 1) + rng.normal(size=14)
    shape, scale, ratio = 1.0, 1.0, 2.0
    covariance = np.linalg.inv(design.T @ design + np.eye(DIM - 1) / ratio**2)
    mean = covariance @ design.T @ observed
    variances = stats.invgamma(shape + 7, scale=scale + observed @ (observed - design @ mean) / 2)

    def compute_log_density(x: Array) -> Array:
        sd = np.sqrt(x[:, -1:])
        return (
            stats.norm.logpdf(observed, x[:, :-1] @ design.T, sd).sum(axis=1)
            + stats.norm.logpdf(x[:, :-1], 0, ratio * sd).sum(axis=1)
            + stats.invgamma.logpdf(x[:, -1], shape, scale=scale)
        )

    def draw_samples(rng: np.random.Generator, count: int) -> Array:
        variance = variances.rvs(size=(count, 1), random_state=rng)
        offsets = rng.multivariate_normal(0 * mean, covariance, count)
        return np.hstack([mean + np.sqrt(variance) * offsets, variance])

    marginal = scale / shape * (np.eye(14) + ratio**2 * design @ design.T)
    log_z = stats.multivariate_t(np.zeros(14), marginal, 2 * shape).logpdf(observed)
    return SampleProblem(compute_log_density, draw_samples, {"x11": (0, np.inf)}, float(log_z))


def build_copula_problem() -> SampleProblem:
    """A normal copula of correlation 0.5, with t, log-logistic and beta marginals."""
    marginals = [stats.t(3), stats.fisk(2.5), stats.beta(2, 1)] * 4
    correlation = 0.5 + 0.5 * np.eye(DIM)
    normal = stats.multivariate_normal(cov=correlation)

    def compute_log_density(x: Array) -> Array:
        pairs = list(zip(marginals, x.T, strict=True))
        quantiles = np.clip([marginal.cdf(column) for marginal, column in pairs], 1e-300, 1 - 1e-16)
        scores = special.ndtri(quantiles.T)
        log_copula = normal.logpdf(scores) - stats.norm.logpdf(scores).sum(axis=1)
        return log_copula + sum(marginal.logpdf(column) for marginal, column in pairs) + 12

    def draw_samples(rng: np.random.Generator, count: int) -> Array:
        quantiles = special.ndtr(normal.rvs(count, rng))
        return np.column_stack([m.ppf(q) for m, q in zip(marginals, quantiles.T, strict=True)])

    bounds = {f"x{i}": marginal.support() for i, marginal in enumerate(marginals) if i % 3}
    return SampleProblem(compute_log_density, draw_samples, bounds, 12.0)


SAMPLE_PROBLEMS = {
    "mixed": build_mixed_problem,
    "regression": build_regression_problem,
    "copula": build_copula_problem,
}
