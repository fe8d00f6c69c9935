"""The axis of the figures and of the trend test, and the posterior's mode."""

import numpy as np
import pytest
from scipy import optimize

import bayesfactor as bf
from bayesfactor.report.fitting.figures import get_abscissa

CLOCK_STUDY = {
    "observed": "y",
    "quantities": {name: {"unit": ""} for name in "hmsy"},
    "parameters": {"a": {"prior": {"mean": 0, "sd": 10}}, "b": {"prior": {"mean": 0, "sd": 10}}},
    "models": {"line": "a + b * (h + m / 60 + s / 3600)"},
}


def fit_clock_readings(curvature):
    seconds = 1500 + 25 * np.arange(150)
    hours = seconds / 3600
    y = 5 - 2 * hours + curvature * hours**2 + np.random.default_rng(0).normal(0, 0.01, 150)
    data = {"h": seconds // 3600, "m": seconds // 60 % 60, "s": seconds % 60, "y": y}
    return bf.fit(data, study=CLOCK_STUDY)


@pytest.mark.parametrize("curvature", [0, 0.5])
def test_time_split_over_three_columns_is_ordered_by_line(curvature):
    result = fit_clock_readings(curvature)
    assert get_abscissa(bf.load_study(CLOCK_STUDY), result.results.data)[2] == "line"
    assert ("follow a trend" in " ".join(result.report.warnings)) == bool(curvature)


def test_axis_is_the_input_that_moves_the_data():
    rng = np.random.default_rng(0)
    h, m = rng.uniform(0, 0.01, 40), rng.uniform(0, 60, 40)
    data = {"h": h, "m": m, "s": np.zeros(40), "y": (m / 60) ** 2 + rng.normal(0, 0.01, 40)}
    result = bf.fit(data, study=CLOCK_STUDY)
    assert get_abscissa(bf.load_study(CLOCK_STUDY), result.results.data)[0] == "m"
    assert "trend with m" in " ".join(result.report.warnings)


def test_mode_of_wide_posterior_keeps_significant_digits():
    x = np.geomspace(0.06, 4, 11)
    y = [0.0068, 0.0407, 0.0551, 0.0895, 0.1309, 0.1542, 0.1687, 0.1883, 0.1926, 0.1989, 0.2026]
    prior = {"prior": {"family": "uniform", "low": 0, "high": 50}}
    study = {
        "observed": "y",
        "quantities": {"x": {"unit": ""}, "y": {"unit": ""}},
        "parameters": dict.fromkeys("abcd", prior),
        "models": {"rational": "a * (x^2 + b * x) / (x^2 + c * x + d)"},
    }
    expected = optimize.least_squares(
        lambda p: p[0] * (x**2 + p[1] * x) / (x**2 + p[2] * x + p[3]) - y, [0.2] * 4, bounds=(0, 50)
    ).x
    result = bf.fit({"x": x, "y": y}, study=study)
    assert [result.mode[name] for name in "abcd"] == pytest.approx(expected, abs=2e-4)
    assert f"c = {result.mode['c']:.4f}" in " ".join(str(result).split())
