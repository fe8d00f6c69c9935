"""Errors of inputs, against brute-force integration."""

from dataclasses import replace

import numpy as np
import pytest
from input_errors import evaluate_case, simulate_case
from scipy import special, stats

import bayesfactor as bf
from bayesfactor.fitting.input_errors.treatment import MAX_LOG_B_ERROR, make_inputs_exact
from bayesfactor.fitting.noise_selection import fit_models
from bayesfactor.fitting.problem import build_problem
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.model.formula import parse_formula
from bayesfactor.model.likelihood import Likelihood, Noise
from bayesfactor.model.mean_function import MeanFunction
from bayesfactor.model.simulation import replace_observed, simulate_observations

UNLIMITED = (-np.inf, np.inf)
SIGMAS = 4
# Limit on the error of one row's log density.
ROW_TOLERANCE = 5e-3


def build_study(models, observed="y", **priors):
    quantities = {name: {"unit": ""} for name in ("x", "w", observed)}
    parameters = {name: {"prior": prior} for name, prior in priors.items()}
    return {
        "observed": observed,
        "quantities": quantities,
        "parameters": parameters,
        "models": models,
    }


def build_uniform(low, high):
    return {"family": "uniform", "low": low, "high": high}


def build_likelihood(formula, columns, noise=None):
    inputs = tuple(name for name in columns if name != "y")
    curve = MeanFunction(
        (("y", parse_formula(formula, ["a", *inputs])),), inputs, ("a",), frozenset()
    )
    integrated = dict.fromkeys(inputs, UNLIMITED)
    return Likelihood(curve, columns, "y", ("a",), noise or Noise(), integrated)


NOISE_CASES = {
    "gaussian": (Noise(), lambda y, mean, error: stats.norm.pdf(y, mean, error)),
    "student-t": (Noise(dof="dof"), lambda y, mean, error: stats.t.pdf(y, 3, mean, error)),
    "lognormal": (
        Noise(logarithmic=True),
        lambda y, mean, error: stats.lognorm.pdf(y, error / y, scale=mean),
    ),
    "poisson": (Noise(counts=True), lambda y, mean, error: stats.poisson.pmf(y, mean)),
}


@pytest.mark.parametrize("noise_kind", NOISE_CASES)
@pytest.mark.parametrize("x_error", [0.002, 0.2])
@pytest.mark.parametrize(
    "formula",
    ["a * exp(-3 * x)", "a * (1.01 + sin(13 * x))", "a * sqrt(x)", "a * (0.1 + abs(x - 0.5))"],
)
def test_row_integrals_match_dense_grid(formula, x_error, noise_kind):
    noise, compute_density = NOISE_CASES[noise_kind]
    rng, x = np.random.default_rng(0), np.linspace(0.05, 1, 5)
    curve = parse_formula(formula, ["a", "x"])
    y = np.round(curve({"a": 5000, "x": np.abs(x + x_error * rng.standard_normal(5))}))
    columns = {"x": Measurement(x, np.full(5, x_error)), "y": Measurement(y, np.full(5, 20.0))}
    z, step = np.linspace(-9, 9, 40_001, retstep=True)
    with np.errstate(invalid="ignore"):
        densities = compute_density(y, curve({"a": 5010, "x": x + x_error * z[:, None]}), 20.0)
    expected = np.log(np.nan_to_num(densities).T @ stats.norm.pdf(z) * step).sum()
    likelihood = replace(build_likelihood(formula, columns, noise), names=("a", "dof"))
    actual = likelihood(np.array([[5010.0, 3.0]]))
    assert actual == pytest.approx(expected, abs=5 * ROW_TOLERANCE)


def test_peak_millions_of_times_narrower_than_input_error_is_found():
    x, y, a = np.array([5.0, 6, 8]), np.array([18.5, 892, 1e5]), np.geomspace(0.05, 1000, 300)
    columns = {"x": Measurement(x, np.full(3, 1.5)), "y": Measurement(y, np.full(3, 0.01))}
    actual = build_likelihood("exp(x) / a", columns).compute_row_log_densities(a[:, None])
    expected = stats.lognorm.logpdf(y[:, None], 1.5, scale=np.exp(x)[:, None] / a)
    assert actual == pytest.approx(expected, abs=ROW_TOLERANCE)


def test_two_inputs_are_integrated_together():
    x, w, y = np.array([0.1, 1.0]), np.array([0.3, -0.2]), np.array([0.4, 0.7])
    errors = np.full(2, 0.3)
    columns = {
        "x": Measurement(x, errors),
        "w": Measurement(w, errors),
        "y": Measurement(y, errors / 100),
    }
    # The sum of two squared normals is a noncentral χ², and the error of y is negligible.
    expected = stats.ncx2.logpdf(y, 2, (x**2 + w**2) / 0.09, scale=0.09).sum()
    actual = build_likelihood("a * (x^2 + w^2)", columns)(np.ones((1, 1)))
    assert actual == pytest.approx(expected, abs=2 * ROW_TOLERANCE)


def test_normal_scores_of_simulated_rows_are_standard_normal():
    x = np.tile([0.0, 0.7, np.pi / 2], 400)
    columns = {"x": Measurement(x, np.full(1200, 0.1)), "y": Measurement(x, np.full(1200, 1e-3))}
    likelihood, point = build_likelihood("a * cos(x)^2", columns), np.ones((1, 1))
    values = simulate_observations(likelihood, point, np.random.default_rng(0))[:, 0]
    scores = replace_observed(likelihood, values).compute_normal_scores(point)[:, 0]
    assert stats.kstest(scores, "norm").pvalue > 1e-3


RC_DATA = {
    "x": np.arange(0, 41, 4),
    "y": [5.002, 3.535, 2.495, 1.755, 1.248, 0.881, 0.618, 0.441, 0.311, 0.22, 0.154],
}
RC_STUDY = build_study(
    {"pure": "a * exp(-x / w)", "offset": "a * exp(-x / w) + b"},
    a=build_uniform(0, 10),
    b={"mean": 0, "sd": 0.5},
)


def test_large_shared_error_becomes_parameter():
    result = bf.compare(RC_DATA, study=RC_STUDY, settings={"y_err": 0.005, "w": "10±2"})
    assert (result.best, result.comparison.fits.input_treatments) == ("pure", {"w": "parameter"})
    assert result.log_b == pytest.approx(4.72, abs=SIGMAS * result.log_b_err + 0.005)
    assert "w fitted as a parameter" in " ".join(str(result).split())


def test_model_ranked_last_by_first_order_can_still_win():
    models = RC_STUDY["models"] | {"tilted": "a * exp(-x / w) + b * x / 40"}
    settings = {"y_err": 0.002, "w": "10±2"}
    result = bf.compare(RC_DATA, study=RC_STUDY | {"models": models}, settings=settings)
    assert result.best == "pure"


def test_model_far_behind_does_not_force_exact_treatment():
    models = RC_STUDY["models"] | {"wrong": "a * cos(x * w)"}
    settings = {"y_err": 0.005, "w": "11.5±0.01"}
    result = bf.compare(RC_DATA, study=RC_STUDY | {"models": models}, settings=settings)
    assert result.comparison.fits.input_treatments == {"w": "first-order"}


def test_fit_shares_the_treatment():
    result = bf.fit(RC_DATA, study=RC_STUDY, settings={"y_err": 0.005, "w": "10±2"})
    assert result.run.posterior["w"].mean() == pytest.approx(11.5, abs=0.05)


def test_small_shared_error_stays_at_first_order():
    result = bf.compare(RC_DATA, study=RC_STUDY, settings={"y_err": 0.005, "w": "11.5±0.01"})
    assert result.comparison.fits.input_treatments == {"w": "first-order"}
    assert "w propagated to first order" in " ".join(str(result).split())


def test_precise_readings_at_extrema_favour_ideal_polarizer():
    y = [1.9943, 1.758, 1.7123, 1.0157, 0.4129, 0.0721, 0.0037]
    y += [0.2218, 0.5257, 1.0578, 1.5164, 1.8028, 1.9943]
    models = {"ideal": "a * cos(x)^2", "leaky": "a * cos(x)^2 + b"}
    study = build_study(models, a=build_uniform(0, 3), b={"family": "half-normal", "sd": 0.05})
    columns = {
        "x": Measurement(np.radians(np.arange(0, 181, 15)), np.full(13, np.radians(3))),
        "y": Measurement(np.array(y), np.full(13, 0.001)),
    }
    data = Dataset(columns, np.arange(13))
    results = fit_models(bf.load_study(study), data, list(models), None, 0, tol=0.04)
    ideal, leaky = (results.fits.models[model].run for model in models)
    error = np.hypot(ideal.log_z_err, leaky.log_z_err)
    assert ideal.log_z - leaky.log_z == pytest.approx(1.98, abs=SIGMAS * error)
    assert (results.fits.noise, results.outlier_lines) == ("stated", [])


def test_infinite_slope_at_domain_edge_gives_no_verdict():
    data = {"x": np.arange(7) / 10, "y": [0, 1.4, 2, 2.43, 2.79, 3.14, 3.47]}
    models = {"root": "a * sqrt(x)", "soft": "a * x / sqrt(x + 0.001)"}
    study = build_study(models, a=build_uniform(0, 10))
    result = bf.compare(data, study=study, settings={"y_err": 0.03, "x_err": 1e-5})
    assert result.comparison.fits.input_treatments == {"x": "integrated"}
    assert result.log_b == pytest.approx(0.12, abs=SIGMAS * result.log_b_err + 0.005)


def test_recorded_input_outside_domain_is_integrated():
    x, y = np.array([-0.01, 0.25, 1.0]), np.array([0.2, 1.0, 2.0])
    study = build_study({"root": "a * sqrt(x)"}, a=build_uniform(0, 5))
    result = bf.fit({"x": x, "y": y}, study=study, settings={"y_err": 0.05, "x_err": 0.02})
    a, true_x = np.linspace(1.5, 2.5, 101), np.linspace(0, 1.2, 6001)[:, None]
    densities = stats.norm.pdf(y, a[:, None, None] * np.sqrt(true_x), 0.05)
    posterior = (densities * stats.norm.pdf(true_x, x, 0.02)).sum(axis=1).prod(axis=1)
    summary = result.run.posterior.summary["a"]
    error = summary.sd / np.sqrt(summary.ess_bulk)
    assert summary.mean == pytest.approx(np.average(a, weights=posterior), abs=SIGMAS * error)


# One of each family, with input errors of about 0.4% of the range, which keeps the runs short.
@pytest.mark.parametrize("index", range(25, 30))
def test_default_log_b_matches_benchmark_reference(index):
    result = evaluate_case(simulate_case(index, 100))
    assert result.default == pytest.approx(result.reference, abs=0.1)


def test_long_data_set_matches_grid_of_exact_likelihood():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 400)
    y = 2 * np.exp(-3 * (x + 0.03 * rng.standard_normal(400))) + rng.normal(0, 0.02, 400)
    columns = {"x": Measurement(x, np.full(400, 0.03)), "y": Measurement(y, np.full(400, 0.02))}
    study = bf.load_study(build_study({"decay": "a * exp(-3 * x)"}, a=build_uniform(0, 5)))
    data = Dataset(columns, np.arange(400))
    run = fit_models(study, data, ["decay"], "stated", 0, tol=0.01).fits.best.run
    linearized = build_problem(study, "decay", data)
    a, step = np.linspace(1.9, 2.1, 60, retstep=True)
    exact, first_order = (
        special.logsumexp(problem.likelihood(a[:, None])) + np.log(step / 5)
        for problem in (make_inputs_exact(linearized, ["x"]), linearized)
    )
    assert abs(first_order - exact) > 5 * MAX_LOG_B_ERROR
    assert run.log_z == pytest.approx(exact, abs=SIGMAS * run.log_z_err + MAX_LOG_B_ERROR / 2)


def test_surrogate_does_not_outlive_its_data():
    columns = {"x": Measurement(np.ones(2), np.ones(2)), "y": Measurement(np.ones(2), np.ones(2))}
    likelihood, point = build_likelihood("a * x", columns), np.ones((1, 1))
    approximated = likelihood.with_surrogate(lambda points: np.zeros(len(points)))
    assert approximated(point) == 0
    assert replace(approximated, columns=columns)(point) == likelihood(point)


@pytest.mark.parametrize("first_order", [False, True])
def test_sweep_treats_inputs_as_compare_does_unless_first_order(first_order):
    study = RC_STUDY | {"models": dict(reversed(RC_STUDY["models"].items()))}
    truths = {"a": 5, "b": 0.1}
    study["parameters"] = {n: p | {"truth": truths[n]} for n, p in study["parameters"].items()}
    grid = {"design": "x", "first": 0, "last": 20, "step": 10, "first_order": first_order}
    study["sweep"] = grid | {"precisions": {"meter": 0.005}, "set": {"w": "10±2"}}
    (curve,) = bf.sweep(study, precision_map=False, tol=0.01, jobs=1, progress=False).curves
    x = np.array([0.0, 10, 20])
    data, settings = {"x": x, "y": 5 * np.exp(-x / 10) + 0.1}, {"y_err": 0.005, "w": "10±2"}
    runs = bf.compare(data, study=study, settings=settings, infer="w").runs
    error = abs(curve.log_b[-1] - (runs["offset"].log_z - runs["pure"].log_z))
    assert (error > SIGMAS * 0.02) == first_order
    assert curve.cells[-1].exact_inputs == ([] if first_order else ["w"])
