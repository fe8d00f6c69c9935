"""The optimiser and the Laplace approximation, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from bayesfactor.inference.exploration.batched_bfgs import (
    GRADIENT_TOLERANCE,
    Maxima,
    estimate_diagonal_factors,
    fit_laplace,
    maximize_bfgs,
)


def build_starts(log_density, points):
    values = log_density(points)
    return Maxima(points, values, estimate_diagonal_factors(log_density, points, values))


def build_quadratic(dim, seed):
    """Return a log density with widths from 1e-4 to 0.3 along oblique axes, and its factor."""
    factor = stats.ortho_group.rvs(dim, random_state=seed) * np.geomspace(1e-4, 0.3, dim)
    whitening = np.linalg.inv(factor)
    return lambda x: -(((x - 0.5) @ whitening.T) ** 2).sum(axis=-1) / 2, factor


@pytest.mark.parametrize("dim", [2, 5, 12])
def test_maximize_bfgs_reaches_maximum_of_ill_conditioned_quadratic(dim):
    log_density, _ = build_quadratic(dim, seed=dim)
    maxima = build_starts(log_density, np.random.default_rng(0).standard_normal((6, dim)))
    # The search restarts in this way, because the first widths are conditional ones.
    for _ in range(3):
        maxima = maximize_bfgs(log_density, fit_laplace(log_density, maxima)[1])
    assert maxima.log_densities.min() > -10 * GRADIENT_TOLERANCE * dim


@pytest.mark.parametrize("dim", [2, 5, 12])
def test_fit_laplace_recovers_covariance_of_quadratic(dim):
    log_density, factor = build_quadratic(dim, seed=dim)
    fitted, _ = fit_laplace(log_density, build_starts(log_density, np.full((1, dim), 0.5)))
    for _ in range(3):  # One fit grows a width by a limited factor.
        fitted, _ = fit_laplace(log_density, fitted)
    whitened = np.linalg.solve(factor, fitted.covariance_factors[0])
    np.testing.assert_allclose(whitened @ whitened.T, np.eye(dim), atol=1e-6)


def test_maximize_bfgs_follows_rosenbrock_valley():
    def compute_log_density(x):
        return -((1 - x[..., 0]) ** 2) - 100 * (x[..., 1] - x[..., 0] ** 2) ** 2

    maxima = maximize_bfgs(
        compute_log_density, build_starts(compute_log_density, np.array([[-1.2, 1]]))
    )
    np.testing.assert_allclose(maxima.points, 1, atol=0.03)


def test_maximize_bfgs_tolerates_single_precision():
    def compute_log_density(x):
        return (-300 - (((x - 0.5) / 0.01) ** 2).sum(axis=-1) / 2).astype(np.float32).astype(float)

    starts = build_starts(compute_log_density, np.random.default_rng(1).standard_normal((5, 3)))
    assert maximize_bfgs(compute_log_density, starts).log_densities.min() > -300.01


def test_maximize_bfgs_leaves_stopped_starts_unchanged():
    log_density, _ = build_quadratic(2, seed=0)
    starts = build_starts(log_density, np.array([[-2.0, 0], [2, 0]]))
    maxima = maximize_bfgs(log_density, starts, lambda points, _: points[:, 0] == -2)
    assert maxima.log_densities[0] == starts.log_densities[0]
    assert maxima.log_densities[1] > starts.log_densities[1]


def test_fit_laplace_uses_open_side_at_forbidden_edge():
    def compute_log_density(x):
        return np.where(x[..., 0] >= 0, -((x / 0.01) ** 2).sum(axis=-1) / 2, -np.inf)

    guess = Maxima(np.zeros((1, 2)), np.zeros(1), np.diag([0.003, 0.002])[None])
    widths = np.linalg.norm(
        fit_laplace(compute_log_density, guess)[0].covariance_factors[0], axis=1
    )
    np.testing.assert_allclose(widths, 0.01)
