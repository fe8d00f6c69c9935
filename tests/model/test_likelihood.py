"""The tiled likelihood against an obvious dense one."""

import numpy as np
import pytest
from scipy import stats

from bayesfactor.fitting.problem import build_problem
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.model.formula import parse_formula
from bayesfactor.model.likelihood import Likelihood, Noise
from bayesfactor.model.mean_function import MeanFunction
from bayesfactor.study.loader import load_study

FORMULA = parse_formula("a * x^2 * p + sqrt(q) * x", ["a", "x", "p", "q"])
CURVE = MeanFunction((("y", FORMULA),), ("x", "p", "q"), ("a",), frozenset())
POINTS = np.array([[1.0, 0.05], [1.1, 0.2], [0.8, 0.1]])


def build_columns(rows, shared):
    rng = np.random.default_rng(rows)
    x = rng.uniform(1, 2, rows)
    return {
        "x": Measurement(x, np.array(0.01)),
        "p": Measurement(np.array(2.0), np.array(0.03), shared),
        "q": Measurement(np.array(4.0), np.array(0.2), shared),
        "y": Measurement(2 * x**2 + 2 * x + rng.normal(0, 0.1, rows), rng.uniform(0.05, 0.2, rows)),
    }


def compute_dense_log_likelihood(data, a, scatter, logarithmic):
    x, y = data["x"].value, data["y"].value
    mean = 2 * a * x**2 + 2 * x
    scale = mean if logarithmic else 1
    own = (data["y"].error / (y if logarithmic else 1)) ** 2 + scatter**2
    covariance = np.diag(own + ((4 * a * x + 2) * 0.01 / scale) ** 2)
    for shift in (a * x**2 * 0.03 / scale, x / 4 * 0.2 / scale):
        covariance += np.outer(shift, shift) if data["p"].shared else np.diag(shift**2)
    if logarithmic:
        return (
            stats.multivariate_normal(np.log(mean), covariance).logpdf(np.log(y)) - np.log(y).sum()
        )
    return stats.multivariate_normal(mean, covariance).logpdf(y)


@pytest.mark.parametrize("logarithmic", [False, True])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("rows", [1, 7, 60])
def test_likelihood_matches_dense_gaussian(rows, shared, logarithmic):
    data = build_columns(rows, shared)
    likelihood = Likelihood(CURVE, data, "y", ("a", "s"), Noise("s", logarithmic=logarithmic))
    expected = [compute_dense_log_likelihood(data, *point, logarithmic) for point in POINTS]
    # So many points split the rows and the points into several tiles.
    assert likelihood(np.tile(POINTS, (700, 1))) == pytest.approx(
        expected * 700, rel=1e-5, abs=1e-4
    )


@pytest.mark.parametrize("error", [None, np.array(0.1), np.full(60, 0.1)])
def test_likelihood_applies_shared_error_to_every_row(error):
    data = build_columns(60, True) | {"x": Measurement(np.array(1.5))}
    y = 7.5 + np.random.default_rng(0).normal(0, 0.1, 60)
    data["y"] = Measurement(y, error)
    expected = []
    for a, scatter in POINTS:
        own = scatter**2 + (0 if error is None else 0.1**2)
        covariance = own * np.eye(60) + (a * 1.5**2 * 0.03) ** 2 + (1.5 / 4 * 0.2) ** 2
        expected.append(stats.multivariate_normal(np.full(60, 4.5 * a + 3), covariance).logpdf(y))
    likelihood = Likelihood(CURVE, data, "y", ("a", "s"), Noise("s"))
    assert likelihood(np.tile(POINTS, (700, 1))) == pytest.approx(expected * 700, abs=1e-4)


def test_likelihood_has_no_rounding_maximum_far_from_data():
    data = build_columns(7, True)
    data |= {"x": Measurement(data["x"].value), "q": Measurement(np.array(4.0))}
    likelihood = Likelihood(CURVE, data, "y", ("a", "s"), Noise("s"))
    far = np.column_stack([np.logspace(5, 60, 2000), np.full(2000, 0.05)])
    assert likelihood(far).max() < likelihood(POINTS).min()


def test_likelihood_matches_student_t():
    data = {name: Measurement(column.value) for name, column in build_columns(7, False).items()}
    x, y = data["x"].value, data["y"].value
    expected = [stats.t(4, 2 * a * x**2 + 2 * x, s).logpdf(y).sum() for a, s in POINTS]
    likelihood = Likelihood(CURVE, data, "y", ("a", "s", "dof"), Noise("s", "dof"))
    assert likelihood(np.insert(POINTS, 2, 4.0, axis=1)) == pytest.approx(expected)


def test_likelihood_evaluates_batch_of_data_sets():
    data = build_columns(7, True)
    stacked = data["y"].value[:, None] + np.array([0, 0.1, -0.2])

    def with_values(values):
        return Likelihood(
            CURVE, data | {"y": Measurement(values, data["y"].error)}, "y", ("a", "s"), Noise("s")
        )

    expected = [with_values(stacked[:, i])(POINTS[i : i + 1])[0] for i in range(3)]
    assert with_values(stacked)(POINTS[None])[0] == pytest.approx(expected)


@pytest.mark.parametrize(("model", "period"), [("exact", 1.833799), ("small-angle", 1.802421)])
def test_pendulum_models_match_reference_periods(model, period):
    data = {"angle": Measurement(np.array([30.0])), "length": Measurement(np.array(0.807))}
    data["period"] = Measurement(np.ones(1), np.ones(1))
    problem = build_problem(load_study("pendulum"), model, Dataset(data, np.ones(1)))
    assert problem.likelihood.predict(np.array([9.80665])).mean == pytest.approx(period, abs=1e-6)
