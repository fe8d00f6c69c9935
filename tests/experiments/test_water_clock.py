"""Galileo's water clock from the command line, against sums over a grid written from the text."""

import json

import numpy as np
import pytest
from scipy import special, stats

from bayesfactor.cli import main
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.study.loader import load_study

DISTANCE = np.repeat([1.0, 2, 3, 4, 5], 5)
G_PRIOR, SIGMA_PRIOR = stats.truncnorm(-2, np.inf, 10, 5), stats.halfnorm(0, 5)
# Standard errors allowed.
SIGMAS = 4


def predict_water(distance, g, flow_rate=50.0, sine=0.1):
    return flow_rate * np.sqrt(2 * 1.4 * distance / (g * sine))


WATER = predict_water(DISTANCE, 9.81) + np.random.default_rng(2024).normal(0, 3, 25)


def compute_normal_log_density(low, high):
    return stats.lognorm(np.log(high / low) / (2 * stats.norm.isf(0.01)), scale=np.sqrt(low * high))


def integrate_on_grid(mean, logarithmic=False, **axes):
    """ln Z, and each parameter's mean and sd. An axis is a prior, two ends and a point count."""
    lines = [np.linspace(*axis[1:]) for axis in axes.values()]
    grid = dict(zip(axes, np.meshgrid(*lines, indexing="ij", sparse=True), strict=True))
    shape = {name: values for name, values in grid.items() if name != "sigma"}
    scale = np.log if logarithmic else np.asarray
    squares = sum(
        (scale(w) - scale(mean(d, **shape))) ** 2 for d, w in zip(DISTANCE, WATER, strict=True)
    )
    log_p = -squares / (2 * grid["sigma"] ** 2) - 25 * np.log(grid["sigma"] * np.sqrt(2 * np.pi))
    log_p = log_p - logarithmic * np.log(WATER).sum()
    for (name, (prior, *_)), line in zip(axes.items(), lines, strict=True):
        log_p = log_p + prior.logpdf(grid[name]) + np.log(line[1] - line[0])
    weights, moments = special.softmax(log_p), {}
    for name, values in grid.items():
        centre = (weights * values).sum()
        moments[name] = centre, np.sqrt((weights * (values - centre) ** 2).sum())
    return special.logsumexp(log_p), moments


SIGMA = (SIGMA_PRIOR, 1.2, 9, 80)


@pytest.fixture
def run(capsys, tmp_path):
    def command(name, *options):
        words = [name, "--study", "water-clock", "--json", "--jobs", "1", "--out", str(tmp_path)]
        assert main([*words, *options]) == 0
        return json.loads(capsys.readouterr().out)

    return command


def assert_agrees(actual, expected):
    log_z, moments = expected
    if "log_z" in actual:
        assert actual["log_z"] == pytest.approx(log_z, abs=SIGMAS * actual["log_z_err"])
    for name, (mean, sd) in moments.items():
        estimate = actual["parameters"][name]
        assert estimate["mean"] == pytest.approx(mean, abs=SIGMAS * estimate["mcse"])
        assert estimate["sd"] == pytest.approx(sd, rel=SIGMAS / np.sqrt(estimate["ess_tail"]))


def test_example_data_match_source_text():
    data = load_dataset(load_study("water-clock"), None)
    assert data.columns["water"].value[0] == 87.558909
    assert data.columns["water"].value == pytest.approx(WATER, abs=1e-6)
    assert data.columns["distance"].value.tolist() == DISTANCE.tolist()


def test_fit_matches_quadrature(run):
    log_z, moments = integrate_on_grid(predict_water, g=(G_PRIOR, 9, 11, 200), sigma=SIGMA)
    assert log_z == pytest.approx(-69.3536, abs=1e-4)
    assert moments["g"] == pytest.approx((9.8311, 0.0886), abs=1e-4)
    assert moments["sigma"] == pytest.approx((3.2573, 0.4938), abs=1e-4)
    result = run("fit")
    assert_agrees(result["models"]["t-squared"], (log_z, moments))
    assert not result["warnings"]


def test_compare_identifies_time_squared_law(run):
    result = run("compare")
    expected = {
        "t-squared": integrate_on_grid(predict_water, g=(G_PRIOR, 9, 11, 100), sigma=SIGMA),
        "t-linear": integrate_on_grid(
            lambda d, speed: 50 * d / speed,
            speed=(compute_normal_log_density(0.05, 10), 0.9, 1.5, 100),
            sigma=(SIGMA_PRIOR, 12, 40, 100),
        ),
        "free-power": integrate_on_grid(
            lambda d, g, power: predict_water(1, g) * d ** (1 / power),
            g=(G_PRIOR, 7.5, 11.5, 120),
            power=(compute_normal_log_density(0.25, 8), 1.75, 2.45, 120),
            sigma=SIGMA,
        ),
    }
    for model, answer in expected.items():
        assert_agrees(result["models"][model], answer)
    assert (result["best"], result["strength"]) == ("t-squared", "weak")


def test_fit_infers_flow_rate(run):
    expected = integrate_on_grid(
        predict_water,
        g=(G_PRIOR, 8.5, 11.3, 150),
        flow_rate=(stats.norm(50, 0.5), 47, 53, 100),
        sigma=SIGMA,
    )
    assert expected[0] == pytest.approx(-69.354, abs=1e-3)
    assert expected[1]["g"] == pytest.approx((9.836, 0.216), abs=1e-3)
    options = ("--set", "flow_rate=50±0.5", "--infer", "flow_rate")
    for command in ("fit", "compare"):
        assert_agrees(run(command, *options)["models"]["t-squared"], expected)


def test_fit_reports_combination_under_broad_flow_rate_prior(run):
    expected = integrate_on_grid(
        predict_water,
        g=(G_PRIOR, 0.01, 32, 1200),
        flow_rate=(stats.truncnorm(-2.5, np.inf, 50, 20), 1, 95, 150),
        sigma=(SIGMA_PRIOR, 1.5, 8, 27),
    )
    result = run("fit", "--set", "flow_rate=50±20", "--infer", "flow_rate")
    assert_agrees(result["models"]["t-squared"], expected)
    assert "flow_rate²/g" in json.dumps(result, ensure_ascii=False).replace(" ", "")


def test_fit_with_lognormal_noise_matches_quadrature(run):
    expected = integrate_on_grid(
        predict_water,
        True,
        g=(G_PRIOR, 9, 11, 200),
        sigma=(stats.loguniform(1e-6, 1), 0.01, 0.08, 150),
    )
    for command in ("fit", "compare"):
        assert_agrees(run(command, "--noise", "lognormal")["models"]["t-squared"], expected)


def test_fit_infers_angle_jointly(run):
    expected = integrate_on_grid(
        lambda d, g, angle: predict_water(d, g, sine=np.sin(np.radians(angle))),
        g=(G_PRIOR, 8.5, 11.5, 150),
        angle=(stats.norm(5.7, 0.1), 5.1, 6.3, 100),
        sigma=SIGMA,
    )
    for command in ("fit", "compare"):
        result = run(command, "--set", "angle=5.7±0.1 deg", "--infer", "angle")
        assert_agrees(result["models"]["t-squared"], expected)
