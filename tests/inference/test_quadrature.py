import numpy as np
import pytest
from scipy import special, stats

from bayesfactor.inference.prior_transform import compute_log_prior
from bayesfactor.inference.quadrature.gauss_hermite import (
    TOLERANCE,
    compute_log_evidence_from_draws,
    compute_log_evidences,
)

GRID = np.linspace(-8, 8, 160_001)


def integrate_by_quadrature(log_l, count, dim=1):
    hints = np.empty((0, dim))
    density = lambda u, sets: log_l(u, sets) + compute_log_prior(u)  # noqa: E731
    return compute_log_evidences(density, count, hints, np.random.default_rng(0))


def integrate_on_grid(log_l, count):
    u = GRID[:, None, None]
    sums = [special.logsumexp(log_l(u, np.array([i])) + compute_log_prior(u)) for i in range(count)]
    return np.array(sums) + np.log(GRID[1] - GRID[0])


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
@pytest.mark.parametrize("width", [3, 1e-2, 1e-6])
def test_compute_log_evidences_matches_correlated_gaussians(dim, width):
    rng = np.random.default_rng(dim)
    covariance = width**2 * (0.99 + 0.01 * np.eye(dim))
    noise = stats.multivariate_normal(np.zeros(dim), covariance)
    data = rng.normal(size=dim) + noise.rvs(20, random_state=rng).reshape(20, dim)
    actual = integrate_by_quadrature(
        lambda u, i: noise.logpdf(u - data[i]).reshape(u.shape[:2]), 20, dim
    )
    exact = stats.multivariate_normal(np.zeros(dim), covariance + np.eye(dim)).logpdf(data)
    np.testing.assert_allclose(actual, exact, atol=TOLERANCE, rtol=0)


DATA = np.random.default_rng(1).normal(size=25)


def compute_log_kernel(x, width):
    return -0.5 * (x / width) ** 2


SMOOTH = {
    "skewed": lambda x, e: compute_log_kernel(np.exp(x) - 1 - 0.2 * e, 0.2),
    "mirrored modes": lambda x, e: compute_log_kernel((x - 0.3) ** 2 - 1 - 0.01 * e, 0.01),
    "a mode that noise raises": lambda x, e: np.logaddexp(
        compute_log_kernel(x - 1, 0.05), compute_log_kernel(x + 1, 0.02) - 10 + 8 * (e - DATA[0])
    ),
}
EDGE_CASES = {
    "a peak on a low, wide base": lambda x, e: np.logaddexp(
        compute_log_kernel(x - 0.01 * e, 0.01), -7
    ),
    "an edge": lambda x, e: np.where(x > 0.1 * e, compute_log_kernel(x, 0.1), -np.inf),
    "a cusp": lambda x, e: -30 * np.abs(x - 0.1 * e),
    "heavy tails": lambda x, e: -np.log1p(((x - 0.01 * e) / 0.01) ** 2),
    "many modes": lambda x, e: compute_log_kernel(np.sin(20 * x) - 0.05 * e, 0.05),
    "modes that merge": lambda x, e: compute_log_kernel(x**2 - 0.1 * e, 0.1),
    "a mode absent from the first data set": lambda x, e: np.logaddexp(
        compute_log_kernel(x - 1, 0.01), np.where(e > 1, compute_log_kernel(x + 0.5, 0.3), -np.inf)
    ),
}


@pytest.mark.parametrize("name", [*SMOOTH, *EDGE_CASES])
def test_compute_log_evidences_is_correct_or_nan(name):
    def log_l(u, sets):
        with np.errstate(over="ignore"):
            return (SMOOTH | EDGE_CASES)[name](u[..., 0], DATA[sets])

    errors = integrate_by_quadrature(log_l, len(DATA)) - integrate_on_grid(log_l, len(DATA))
    # As far as a sampled value may be off.
    assert not (np.abs(errors) > 0.02).any()
    accepted_fraction = np.isfinite(errors).mean()
    if name in SMOOTH:
        assert accepted_fraction > 0.9
    elif name in ("modes that merge", "a mode absent from the first data set"):
        # Most of these data sets still have a few Gaussian modes.
        assert accepted_fraction > 0.5
    else:
        assert accepted_fraction < 0.1


def test_compute_log_evidences_is_nan_for_zero_likelihood():
    assert np.isnan(integrate_by_quadrature(lambda u, sets: np.full(u.shape[:2], -np.inf), 3)).all()


def test_log_evidence_from_draws_tolerates_offset_draws():
    def density(u, sets):
        return stats.norm(1, 0.1).logpdf(u[..., 0]) + compute_log_prior(u)

    draws = np.random.default_rng(0).normal(1.1, 0.07, (200, 1))
    exact = stats.norm(0, np.hypot(1, 0.1)).logpdf(1)
    assert compute_log_evidence_from_draws(density, draws) == pytest.approx(exact, abs=TOLERANCE)
