"""The evidence from existing draws: its accuracy, its inputs, and draws that are wrong."""

import math

import arviz
import emcee
import numpy as np
import pandas as pd
import pytest
import xarray
from sample_problems import SAMPLE_PROBLEMS
from scipy import stats

import bayesfactor as bf
from bayesfactor.inference.densities.radial_layer import build_radial_layer
from bayesfactor.inference.densities.student_t_mixture import Mixture


def estimate_evidence(log_density, samples, bounds=None, **options):
    defaults = {"vectorized": True, "seed": 0, "progress": False}
    return bf.estimate_evidence_from_samples(log_density, samples, bounds, **(defaults | options))


def assert_log_z(run, expected):
    assert abs(run.log_z - expected) < 4 * run.log_z_err


def compute_log_density(x):
    return stats.norm.logpdf(x[..., 0], 5, 2) + stats.gamma.logpdf(x[..., 1], 9) + 3


def draw_samples(count=4000):
    rng = np.random.default_rng(1)
    return {"mean": rng.normal(5, 2, count), "sd": rng.gamma(9, size=count)}


BOUNDS = {"sd": (0, None)}


@pytest.mark.parametrize("name", SAMPLE_PROBLEMS)
def test_twelve_parameters_reach_tol_within_30000_evaluations(name):
    problem, counts = SAMPLE_PROBLEMS[name](), []

    def count_points(points):
        counts.append(len(points))
        return problem.log_density(points)

    samples = problem.draw_samples(np.random.default_rng(0), 4000)
    run = estimate_evidence(count_points, samples, problem.bounds)
    assert_log_z(run, problem.log_z)
    assert run.log_z_err <= 0.01
    assert sum(counts) == run.n_evals <= 30_000
    expected = problem.log_density(run.posterior.points)
    np.testing.assert_allclose(run.posterior.log_l.ravel(), expected, atol=1e-6)


def test_radial_layer_maps_student_t_to_standard_normal():
    factor = np.array([[2, 0, 0], [1, 1, 0], [0, 3, 0.5]])
    student_t = Mixture(np.ones(1), np.ones((1, 3)), factor[None], np.array([4.0]))
    layer = build_radial_layer(np.arange(3), student_t)
    points = student_t.draw_points(np.random.default_rng(0), 1000)
    points[0] = 1e6
    normal, log_jacobians = layer.apply_forward(points)
    np.testing.assert_allclose(layer.apply_inverse(normal), points, atol=1e-9)
    assert stats.kstest(normal[1:, 2], "norm").pvalue > 1e-3
    steps = 1e-7 * np.abs(points).max(axis=1, keepdims=True)
    slopes = [
        (layer.apply_forward(points + steps * axis)[0] - normal) / steps for axis in np.eye(3)
    ]
    expected = np.linalg.slogdet(np.stack(slopes, axis=1))[1]
    np.testing.assert_allclose(log_jacobians, expected, atol=1e-3)


def test_every_container_gives_same_result(tmp_path):
    samples = draw_samples()
    expected = estimate_evidence(compute_log_density, samples, BOUNDS)
    assert_log_z(expected, 3)
    array = np.column_stack(list(samples.values()))
    variables = {"variance": samples["sd"] ** 2, "sd": samples["sd"], "mean": samples["mean"]}
    dataset = xarray.Dataset(
        {n: (("chain", "draw"), v.reshape(4, -1)) for n, v in variables.items()}
    )
    dataset.to_netcdf(tmp_path / "draws.nc", group="posterior", engine="h5netcdf")
    for container, bounds, names in [
        (pd.DataFrame(samples), BOUNDS, None),
        (array, {"mean": (-np.inf, np.inf), "sd": (0, np.inf)}, None),
        (array, BOUNDS, ["mean", "sd"]),
        (arviz.from_netcdf(tmp_path / "draws.nc"), BOUNDS, ["mean", "sd"]),
    ]:
        run = estimate_evidence(compute_log_density, container, bounds, names=names)
        assert (run.log_z, run.posterior.names) == (expected.log_z, ("mean", "sd"))


def test_run_can_be_saved_and_inspected(tmp_path):
    estimate_evidence(compute_log_density, draw_samples(), BOUNDS).save(tmp_path / "run.h5")
    inspection = bf.inspect(tmp_path / "run.h5")
    assert "ln Z = " in str(inspection)
    assert all(plot.figure for plot in inspection.plots.values())


def test_vector_variable_takes_bounds_and_reaches_dict():
    samples = {"rates": -np.random.default_rng(0).exponential(size=(2000, 3))}
    options = {"pass_dict": True, "vectorized": False}
    run = estimate_evidence(lambda p: p["rates"].sum(), samples, {"rates": (None, 0)}, **options)
    assert_log_z(run, 0)


def test_emcee_chain_agrees_with_its_density():
    sampler = emcee.EnsembleSampler(16, 2, compute_log_density, vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(np.column_stack(list(draw_samples(16).values())), 600)
    chain = sampler.get_chain(flat=True)
    assert_log_z(estimate_evidence(compute_log_density, chain, {"x1": (0, None)}), 3)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.cauchy(1e6, 1e-3),
        stats.uniform(2, 1e-9),
        stats.beta(0.5, 0.5),
        stats.pareto(0.5),
        stats.lognorm(3, scale=1e-20),
    ],
    ids=lambda distribution: distribution.dist.name,
)
def test_one_parameter_of_any_scale_and_tail(distribution):
    samples = distribution.rvs(2000, random_state=0)
    assert_log_z(estimate_evidence(distribution.logpdf, samples, {"x": distribution.support()}), 0)


def test_narrow_ridge_stays_cheap():
    def compute_ridge(x):
        return stats.norm.logpdf(x[:, 0]) + stats.norm.logpdf(x[:, 1], 1000 * x[:, 0], 0.01)

    first, second = np.random.default_rng(0).normal(size=(2, 2000))
    run = estimate_evidence(compute_ridge, {"a": first, "b": 1000 * first + 0.01 * second})
    assert_log_z(run, 0)
    assert run.n_evals < 30_000


@pytest.mark.parametrize(
    "log_density",
    [
        lambda x: compute_log_density(x) - np.log(x[:, 1]),
        lambda x: 2 * compute_log_density(x),
        lambda x: compute_log_density(np.abs(x[:, ::-1])),
    ],
    ids=["jacobian", "temperature", "order"],
)
def test_wrong_density_is_reported(log_density):
    with pytest.warns(bf.ConvergenceWarning, match="draws disagree with the density"):
        assert not estimate_evidence(log_density, draw_samples(), BOUNDS).converged


@pytest.mark.parametrize("other_mode", [[-3, -7, 1], [7, 3, 1], [3, -7, 1]])
def test_missed_mode_is_reported_and_counted(other_mode):
    def compute_mixture(x):
        terms = (stats.norm.logpdf(x, mode, 0.05).sum(axis=1) for mode in ([3, 7, 1], other_mode))
        return np.logaddexp(*terms)

    samples = np.random.default_rng(0).normal([3, 7, 1], 0.05, (2000, 3))
    with pytest.warns(bf.ConvergenceWarning, match="draws disagree with the density"):
        assert_log_z(estimate_evidence(compute_mixture, samples), math.log(2))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bounds": {"sigma": (0, 1)}}, "bounds has 'sigma'"),
        ({"bounds": {"sd": (1, 0)}}, "low < high"),
        ({"bounds": {"sd": 0}}, "low < high"),
        ({"bounds": {"sd": (0, 9)}}, r"sd=.* within its bounds \(0, 9\)"),
        ({"bounds": [(0, 1)]}, "must be a dict"),
        ({"names": ["mu"]}, "names has 'mu'"),
        ({"samples": draw_samples(50)}, "50 distinct draws"),
        ({"samples": draw_samples() | {"sd": np.ones(9)}}, "equally many"),
        ({"samples": draw_samples() | {"sd": np.ones(4000)}}, "sd is constant"),
        ({"samples": draw_samples() | {"sum": sum(draw_samples().values())}}, "sum is constant or"),
        ({"samples": draw_samples() | {"sd": np.full(4000, np.nan)}}, "not a finite"),
        ({"samples": np.zeros((100, 8, 2))}, "Concatenate the chains"),
        ({"samples": {"sd": np.zeros((4, 1000))}}, "concatenate any chains"),
        ({"samples": "chain.h5"}, "arrays of numbers"),
        ({"log_density": lambda x: compute_log_density(x[:, ::-1])}, "-inf at the draw"),
        (
            {"log_density": lambda x: 8 * np.log(x[:, 1]) - x[:, 1] - x[:, 0] ** 2, "bounds": {}},
            "NaN",
        ),
    ],
)
def test_invalid_input_raises(change, cause):
    arguments = {"log_density": compute_log_density, "samples": draw_samples(), "bounds": BOUNDS}
    with pytest.raises(bf.InputError, match=cause):
        estimate_evidence(**(arguments | change))
