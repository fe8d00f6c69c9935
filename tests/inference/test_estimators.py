"""The estimator of ln Z, on exact independent draws of every rung."""

import numpy as np
import pytest
from scipy import integrate, stats

from bayesfactor.inference.estimators import compute_integrand, estimate_log_z

BETAS = np.array([0, 0.4, 1])
# The reference is N(0, 1), and the log weight is −PRECISION × x² / 2.
PRECISION = 3.0
LOG_Z = -np.log(1 + PRECISION) / 2


def draw_rungs(rng, sample_count=16):
    draws = rng.standard_normal((len(BETAS), 56, 4, sample_count))
    return [
        -PRECISION * x**2 / (1 + beta * PRECISION) / 2 for beta, x in zip(BETAS, draws, strict=True)
    ]


@pytest.mark.parametrize("largest_weight", [None, 2.0, 50.0])
def test_estimate_log_z_is_unbiased_and_its_error_is_calibrated(largest_weight):
    rng = np.random.default_rng(0)
    estimates = [estimate_log_z(BETAS, draw_rungs(rng), largest_weight) for _ in range(200)]
    scores = np.array([(estimate.log_z - LOG_Z) / estimate.log_z_err for estimate in estimates])
    low, high = stats.chi2(len(scores)).ppf([0.0005, 0.9995])
    assert low < scores @ scores < high
    assert abs(scores.mean()) < 3.3 / np.sqrt(len(scores))


def test_estimate_log_z_ignores_chains_when_weights_are_large():
    rungs = draw_rungs(np.random.default_rng(1))
    estimates = estimate_log_z(BETAS, [rungs[0], rungs[1] + 0.2, rungs[2] + 0.2], 1000.0)
    assert estimates.log_z == pytest.approx(np.log(np.exp(rungs[0]).mean()), abs=1e-4)


def test_estimate_log_z_counts_forbidden_reference_draws():
    rng = np.random.default_rng(2)
    rungs = draw_rungs(rng)
    rungs[0][rng.random(rungs[0].shape) < 0.75] = -np.inf
    estimates = estimate_log_z(BETAS, rungs, None)
    assert abs(estimates.log_z - LOG_Z - np.log(0.25)) < 4 * estimates.log_z_err


def test_estimate_log_z_reports_disagreement_of_wrong_chains():
    rungs = draw_rungs(np.random.default_rng(3), sample_count=64)
    assert estimate_log_z(BETAS, rungs, 2.0).disagreement < 4.5
    assert estimate_log_z(BETAS, [rungs[0], rungs[1] / 2, rungs[2] / 2], 2.0).disagreement > 4.5


def test_compute_integrand_integrates_to_estimate():
    rungs, grid = draw_rungs(np.random.default_rng(4)), np.linspace(0, 1, 201)
    integral = integrate.simpson(compute_integrand(BETAS, rungs, grid), x=grid)
    assert integral == pytest.approx(estimate_log_z(BETAS, rungs, None).log_z, abs=1e-3)
