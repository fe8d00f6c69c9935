"""Evidences under wider and narrower priors, against quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesfactor as bf
from bayesfactor.fitting.checks.prior_sensitivity import DIRECT_TOL, WIDTHS

READINGS = np.array([1.9, 2.2, 2.0, 1.7, 2.3])
GRID = np.concatenate([-np.geomspace(60, 1e-9, 20_000), np.geomspace(1e-9, 60, 200_000)])


def run_comparison(prior, error, centre=2.0):
    study = {
        "observed": "y",
        "quantities": {"y": {}},
        "parameters": {"a": {"prior": prior}},
        "models": {"free": "a", "fixed": str(centre)},
    }
    return bf.compare({"y": READINGS, "y_err": error}, study=study, noise="stated")


@pytest.mark.parametrize("error", [0.1, 3.0])
@pytest.mark.parametrize(
    "prior",
    [
        {"mean": 0, "sd": 5},
        {"mean": 0, "sd": 0.3},
        {"family": "half-normal", "sd": 2},
        {"family": "inverse-gamma", "low": 0.5, "high": 8},
        {"family": "log-uniform", "low": 0.5, "high": 20},
        {"family": "uniform", "low": 0, "high": 2},
        {"family": "uniform", "low": 1.9, "high": 9},
    ],
)
def test_sensitivity_matches_quadrature_at_every_width(prior, error):
    comparison = run_comparison(prior, error).comparison
    stated = comparison.fits.models["free"].problem.parameters["a"].prior
    log_l = stats.norm(GRID, error).logpdf(READINGS[:, None]).sum(axis=0)
    for width, log_z in zip(WIDTHS, comparison.sensitivity.log_z["free"], strict=True):
        widened = stated.scale_width(width)
        if np.isnan(log_z):
            low, high = widened.distribution.support()
            assert not low < READINGS.mean() < high
            continue
        heights = log_l + widened.compute_log_density(GRID)
        truth = heights.max() + np.log(integrate.trapezoid(np.exp(heights - heights.max()), GRID))
        assert log_z == pytest.approx(truth, abs=4 * DIRECT_TOL)


def test_describe_sensitivity_names_width_where_verdict_changes():
    # By Savage and Dickey, ln B is 3.7 at the stated width and grows by ln(width).
    summary = run_comparison({"mean": 2, "sd": 2}, 0.1).to_dict()["sensitivity"]["summary"]
    assert "to weak for fixed at 0.25 times the width" in summary
    assert "to strong for fixed at 4 times the width" in summary
    steady = run_comparison({"mean": 2, "sd": 2}, 0.1, centre=3).to_dict()["sensitivity"]["summary"]
    assert "does not change" in steady


def compute_grid_log_z(log_likelihood, priors, axes):
    """Sum over a grid; `log_likelihood` has one axis for each of `priors`."""
    log_masses = [
        p.compute_log_density(a) + np.log(a[1] - a[0]) for p, a in zip(priors, axes, strict=True)
    ]
    return special.logsumexp(log_likelihood + sum(np.ix_(*log_masses)))


@pytest.mark.parametrize(
    ("formula", "function", "true_location", "location_prior"),
    [
        ("a * sin(c * x)", lambda a, c, x: a * np.sin(c * x), 6.0, {"mean": 2, "sd": 0.2}),
        (
            "a * exp(-(x - c)^2 / 0.18)",
            lambda a, c, x: a * np.exp(-((x - c) ** 2) / 0.18),
            7.0,
            {"family": "uniform", "low": 1, "high": 3},
        ),
    ],
    ids=["frequency", "peak"],
)
def test_sensitivity_includes_new_mode_of_wider_prior(
    formula, function, true_location, location_prior
):
    x = np.sort(np.random.default_rng(0).uniform(0, 10, 60))
    y = function(0.3, 2.0, x) + function(0.45, true_location, x)
    study = {
        "observed": "y",
        "quantities": {"x": {}, "y": {}},
        "parameters": {"a": {"prior": {"mean": 0, "sd": 1}}, "c": {"prior": location_prior}},
        "models": {"signal": formula, "flat": "0 * x"},
    }
    comparison = bf.compare({"x": x, "y": y, "y_err": 0.1}, study=study, noise="stated").comparison
    axes = np.linspace(-1, 1, 201), np.linspace(-13, 17, 6001)
    shapes = function(1, axes[1][:, None], x)
    amplitudes = axes[0][:, None]
    chi_square = y @ y - 2 * amplitudes * (shapes @ y) + amplitudes**2 * (shapes**2).sum(axis=1)
    log_l = -chi_square / 0.02 - len(x) * np.log(0.1 * np.sqrt(2 * np.pi))
    parameters = comparison.fits.models["signal"].problem.parameters.values()
    expected = [
        compute_grid_log_z(log_l, [p.prior.scale_width(width) for p in parameters], axes)
        for width in WIDTHS
    ]
    assert expected[-1] > expected[WIDTHS.index(1)] + 10
    assert comparison.sensitivity.log_z["signal"] == pytest.approx(expected, abs=4 * DIRECT_TOL)


def test_compare_withholds_verdict_if_wider_run_finds_mode():
    x = np.sort(np.random.default_rng(0).uniform(0, 10, 60))
    study = {
        "observed": "y",
        "quantities": {"x": {}, "y": {}},
        "parameters": {"w": {"prior": {"mean": 2, "sd": 0.3}}},
        "models": {"wave": "sin(w * x)", "flat": "0 * x"},
    }
    # The frequency is 10 standard deviations into the prior's tail, and still holds the posterior.
    result = bf.compare({"x": x, "y": np.sin(5 * x), "y_err": 0.3}, study=study, noise="stated")
    if result.trusted:
        assert result.runs["wave"].posterior["w"].mean() == pytest.approx(5, abs=0.05)
    else:
        assert "missed a mode" in result.report.warnings[0]


def test_sensitivity_switches_rival_under_wider_prior():
    study = {
        "observed": "y",
        "quantities": {"y": {}},
        "parameters": {"a": {"prior": {"family": "uniform", "low": 0, "high": 0.5}}},
        "models": {"near": "1.8", "far": "1.7", "free": "a"},
    }
    sensitivity = bf.compare(
        {"y": READINGS, "y_err": 0.1}, study=study, noise="stated"
    ).comparison.sensitivity
    assert sensitivity.verdicts[10] == ("strong", "free")


def test_sensitivity_includes_central_mode_of_narrower_prior():
    study = {
        "observed": "y",
        "quantities": {"y": {}},
        "parameters": {"a": {"prior": {"mean": 0, "sd": 1}}},
        # Readings of 2.02 are matched at a = 2 and, less well, at a = 0.
        "models": {"free": "2.02 - 0.25 * exp(-a^2) - 30 * (a * (a - 2))^2", "fixed": "2"},
    }
    comparison = bf.compare({"y": READINGS, "y_err": 0.1}, study=study, noise="stated").comparison
    a = np.linspace(-1, 3, 40_001)
    means = 2.02 - 0.25 * np.exp(-(a**2)) - 30 * (a * (a - 2)) ** 2
    log_l = stats.norm(means, 0.1).logpdf(READINGS[:, None]).sum(axis=0)
    prior = comparison.fits.models["free"].problem.parameters["a"].prior
    expected = [compute_grid_log_z(log_l, [prior.scale_width(width)], [a]) for width in WIDTHS]
    assert comparison.sensitivity.log_z["free"] == pytest.approx(expected, abs=4 * DIRECT_TOL)
