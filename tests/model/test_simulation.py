"""Simulation, predictive checks and calibration, against closed forms and deliberate faults."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayesfactor.errors import InputError
from bayesfactor.fitting.problem import build_problem
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.model.simulation import (
    compute_residuals,
    draw_replicates,
    replace_observed,
    simulate_observations,
)
from bayesfactor.study.loader import load_study
from bayesfactor.validation.calibration import (
    Ranks,
    calibrate_models,
    rank_truths,
    simulate_from_prior,
    summarize_ranks,
)
from bayesfactor.validation.predictive_checks import check_posterior, check_prior

X = np.linspace(1, 5, 12)
ERROR, OFFSET_ERROR, PRIOR_SD = 0.2, 0.5, 3.0
COVARIANCE = ERROR**2 * np.eye(len(X)) + OFFSET_ERROR**2
# Of every statistical assertion here.
UNLIKELY = 1e-4


def build_line_problem(
    noise="stated", formula="slope * x + offset", y=2 * X, error=ERROR, shared=OFFSET_ERROR
):
    """A straight line, whose offset was measured once."""
    study = load_study(
        {
            "observed": "y",
            "quantities": {"x": {}, "y": {}, "offset": {}},
            "parameters": {"slope": {"prior": {"mean": 2, "sd": PRIOR_SD}}},
            "models": {"line": formula},
        }
    )
    columns = {
        "x": Measurement(X),
        "y": Measurement(y, None if error is None else np.full(len(X), error)),
        "offset": Measurement(np.array(0.0), np.array(shared), shared=True),
    }
    return build_problem(study, "line", Dataset(columns, np.arange(len(X))), noise)


def draw_exact_posterior(y, rng, count=400):
    weights = np.linalg.solve(COVARIANCE, X)
    precision = weights @ X + PRIOR_SD**-2
    return rng.normal((weights @ y + 2 / PRIOR_SD**2) / precision, precision**-0.5, (count, 1))


def run_posterior_check(y, rng):
    return check_posterior(
        build_line_problem(y=y).likelihood, draw_exact_posterior(y, rng), [X], rng
    )


def is_standard_normal(values):
    return stats.kstest(np.ravel(values), "norm").pvalue > UNLIKELY


def test_simulate_observations_draws_shared_error_once():
    values = simulate_observations(
        build_line_problem().likelihood, np.full((3000, 1), 2.0), np.random.default_rng(0)
    )
    white = np.linalg.solve(np.linalg.cholesky(COVARIANCE), values - 2 * X[:, None])
    assert is_standard_normal(white)
    assert is_standard_normal(white[0])


def test_compute_residuals_matches_dense_chi_square():
    y = 2 * X + np.random.default_rng(0).normal(0.4, ERROR, len(X))
    residuals = y - 2.1 * X
    chi_square = compute_residuals(build_line_problem(y=y).likelihood, np.array([[2.1]]))[2]
    assert chi_square == pytest.approx(residuals @ np.linalg.solve(COVARIANCE, residuals))


def test_draw_replicates_keeps_observed_shared_error():
    y = 2 * X + 0.8
    repeats, _ = draw_replicates(
        build_line_problem(y=y).likelihood, np.full((5000, 1), 2.0), np.random.default_rng(0)
    )
    mean_variance = ERROR**2 / len(X)
    variance = 1 / (1 / mean_variance + OFFSET_ERROR**-2)
    offsets = (repeats - 2 * X[:, None]).mean(axis=0) - 0.8 * variance / mean_variance
    assert is_standard_normal(offsets / np.sqrt(variance + mean_variance))


@pytest.mark.parametrize(
    ("noise", "point"),
    [
        ("stated", [2]),
        ("inferred", [2, 0.4]),
        ("student-t", [2, 0.01, 0.4, 3]),
        ("lognormal", [2, 0.1]),
    ],
)
def test_draw_replicates_scores_are_standard_normal(noise, point):
    rng, point = np.random.default_rng(0), np.array([point], float)
    likelihood = build_line_problem(noise, shared=0.05).likelihood
    outcomes = simulate_observations(likelihood, np.repeat(point, 500, axis=0), rng).T
    assert is_standard_normal(
        [draw_replicates(replace_observed(likelihood, y), point, rng)[1] for y in outcomes]
    )


def test_check_posterior_rarely_rejects_true_model():
    rng = np.random.default_rng(0)
    outcomes = rng.multivariate_normal(2 * X, COVARIANCE, 200)
    alarms = sum(run_posterior_check(y, rng).probability < 0.05 for y in outcomes)
    assert stats.binomtest(alarms, len(outcomes), 0.05, "greater").pvalue > UNLIKELY


def test_check_posterior_detects_each_misfit_type():
    rng = np.random.default_rng(0)
    zigzag = run_posterior_check(2 * X + 2.2 * ERROR * (-1) ** np.arange(len(X)), rng)
    assert zigzag.size < 0.001 < min(zigzag.trend, zigzag.worst_row)
    bent = run_posterior_check(2 * X + 0.19 * (X - 3) ** 2, rng)
    assert bent.trend < 0.001 < min(bent.size, bent.worst_row)
    spike = run_posterior_check(2 * X + 5 * ERROR * (np.arange(len(X)) == 5), rng)
    assert spike.worst_row < 0.001 < min(spike.size, spike.trend)
    assert not (zigzag.fits or bent.fits or spike.fits)


def test_check_prior_reports_range_and_outlying_data():
    rng = np.random.default_rng(0)
    check = check_prior(build_line_problem(), rng)
    # The sampling error of a 99.5% quantile of 2000 normal draws is 0.11 sd.
    assert check.high / 5 == pytest.approx(2 + 2.576 * PRIOR_SD, abs=4 * 0.11 * PRIOR_SD)
    assert check.unexpected == 0
    assert check_prior(build_line_problem(y=100 * X), rng).unexpected == 1
    undefined = check_prior(build_line_problem(formula="sqrt(slope) * x"), rng).undefined
    assert undefined == pytest.approx(stats.norm.cdf(0, 2, PRIOR_SD), abs=0.04)


def test_ranks_give_coverage_and_uniformity():
    ranks = Ranks(np.repeat([0.01, 0.1, 0.4, 0.7], [2, 3, 10, 5]))
    assert (ranks.count_covered(0.68), ranks.count_covered(0.95)) == (15, 18)
    assert ranks.histogram.tolist() == [15, 5]
    assert ranks.uniformity_p_value == pytest.approx(stats.chi2.sf(5, 1))
    assert ranks.compute_coverage_p_value(0.95) == pytest.approx(stats.binom.cdf(18, 20, 0.95))


def run_calibration(problem, source):
    """Analyses data that `source` made."""
    truths, outcomes = simulate_from_prior(source, 100, np.random.default_rng(0))
    return summarize_ranks(
        problem, rank_truths(problem, truths, outcomes, np.arange(100)), UNLIKELY
    )


@pytest.mark.parametrize("formula", ["slope * x + offset", "sqrt(slope) * x + offset"])
def test_calibration_passes_correct_model(formula):
    actual = run_calibration(
        build_line_problem(formula=formula), build_line_problem(formula=formula)
    )
    assert not actual.failures
    assert actual.simulations == 100


@pytest.mark.parametrize(
    "fault",
    [
        {"error": ERROR / 2},
        {"error": ERROR * 3, "shared": OFFSET_ERROR * 3},
        {"shared": 0.0},
        {"formula": "slope * x^1.05 + offset"},
    ],
)
def test_calibration_detects_wrong_model_or_likelihood(fault):
    assert "slope" in run_calibration(build_line_problem(**fault), build_line_problem()).failures


def test_calibration_detects_sampler_that_ignores_data(monkeypatch):
    problem = build_line_problem()
    real = type(problem).sample_evidence

    def prior_only(self, *settings):
        run = real(build_line_problem(error=1e6), *settings)
        log_l = self.likelihood(run.posterior.points).reshape(run.posterior.log_l.shape)
        return replace(run, posterior=replace(run.posterior, log_l=log_l))

    monkeypatch.setattr(type(problem), "sample_evidence", prior_only)
    assert run_calibration(problem, problem).failures == ["ln L"]


def test_calibration_is_independent_of_job_count():
    one, two = (
        calibrate_models(
            {"line": build_line_problem()}, 20, {"line": np.random.default_rng(0)}, jobs
        )["line"]
        for jobs in (1, 2)
    )
    assert one.ranks["slope"].values.tolist() == two.ranks["slope"].values.tolist()


def test_simulate_from_prior_undefined_formula_raises():
    with pytest.raises(InputError, match="no value over nearly all of its prior"):
        simulate_from_prior(
            build_line_problem(formula="sqrt(slope - 100) * x"), 20, np.random.default_rng(0)
        )
