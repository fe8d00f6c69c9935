"""Periodic parameters and exchangeable blocks. Tolerances are four standard errors."""

import math
from itertools import permutations

import numpy as np
import pytest
from problems import PROBLEMS, box, log_normal
from reference_problems import build_angles
from scipy import special, stats

import bayesfactor as bf
from bayesfactor.inference.densities.selection import FittedDensity
from bayesfactor.inference.densities.student_t_mixture import build_mixture, build_standard_normal
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.defensive_components import DefensiveComponents
from bayesfactor.inference.fundamental_domain import BlockOrdering, FundamentalDomain, PhaseCentre
from bayesfactor.inference.symmetry import Symmetries

CIRCLE = stats.uniform(0, 2 * np.pi)
CENTRES = np.array([[-5.0, 1], [0, 3], [4, -2], [7, 0]])


def run_evidence(log_likelihood, priors, **options):
    return bf.evidence(log_likelihood, priors, vectorized=True, seed=0, progress=False, **options)


def assert_matches(run, log_z):
    assert run.converged
    assert abs(run.log_z - log_z) < 4 * run.log_z_err


def build_permuted_peaks(blocks):
    """Return the sum over labellings of normal peaks at `CENTRES`. `blocks` holds the indices."""

    def compute_log_likelihood(x):
        orders = permutations(CENTRES[: len(blocks)])
        terms = [
            log_normal(x[:, blocks], np.array(order), 0.2).sum(axis=(1, 2)) for order in orders
        ]
        return np.logaddexp.reduce(terms)

    return compute_log_likelihood


def test_evidence_joins_corners_of_eight_angles():
    problem = build_angles()
    run = run_evidence(problem.log_likelihood, problem.priors, tol=0.1)
    assert_matches(run, problem.log_z)
    assert run.n_evals < 100_000
    assert len(run.modes) == 1


@pytest.mark.parametrize(
    "priors", [{"x": CIRCLE}, bf.UnitCube(lambda cube: 2 * np.pi * cube, ["x"], vectorized=True)]
)
def test_summary_of_periodic_parameter_is_circular(priors):
    run = run_evidence(lambda x: 100 * (np.cos(x[:, 0]) - 1), priors)
    assert_matches(run, np.log(special.i0e(100)))
    row = run.posterior.summary["x"]
    assert abs(row.mean) < 4 * row.mcse
    assert row.sd == pytest.approx(0.1, rel=4 / math.sqrt(2 * row.ess_bulk))
    assert 0 <= run.posterior["x"].min() < run.posterior["x"].max() <= 2 * np.pi


@pytest.mark.parametrize("name", ["shells-2", "narrow-mode", "egg-box", "edge-5"])
def test_evidence_does_not_take_mirror_image_for_period(name):
    problem = PROBLEMS[name]()
    assert not run_evidence(problem.log_likelihood, problem.priors, tol=0.1).posterior.periods


@pytest.mark.parametrize("centre", [0.2, 0.5, 0.9])
def test_evidence_does_not_take_nearly_centred_offset_for_period(centre):
    run = run_evidence(lambda x: log_normal(x[:, 0], centre, 1), box(-1000, 1000, 1), tol=0.1)
    assert not run.posterior.periods


def test_periodic_declares_parameter_that_is_flat_at_its_ends():
    def compute_log_likelihood(x):
        return np.where(np.cos(x[:, 0]) > np.cos(0.3), 0, -np.inf)

    run = run_evidence(compute_log_likelihood, {"x": CIRCLE}, periodic=["x"])
    assert_matches(run, np.log(0.3 / np.pi))
    assert abs(run.posterior.summary["x"].q95 - 0.27) < 0.02


def test_evidence_covers_ridge_that_circles_two_angles():
    run = run_evidence(lambda x: 400 * (np.cos(x.sum(axis=1) - 1) - 1), {"a": CIRCLE, "b": CIRCLE})
    assert_matches(run, np.log(special.i0e(400)))


def test_evidence_covers_phase_that_winds_with_another_parameter():
    def compute_log_likelihood(x):
        return log_normal(x[:, 0], 0, 1) + 100 * (np.cos(x[:, 1] - 4 * x[:, 0]) - 1)

    run = run_evidence(
        compute_log_likelihood, {"time": stats.uniform(-10, 20), "phase": CIRCLE}, tol=0.1
    )
    assert_matches(run, np.log(special.i0e(100) / 20))


@pytest.mark.parametrize(
    "blocks",
    [
        [[0, 1], [2, 3]],
        [[0, 2], [1, 3]],
        [[0, 5], [3, 1], [4, 2]],
        [[0, 1], [2, 3], [4, 5], [6, 7]],
    ],
    ids=["consecutive", "interleaved", "scattered", "four"],
)
def test_evidence_counts_every_labelling(blocks):
    dim, labelling_count = np.size(blocks), math.factorial(len(blocks))
    run = run_evidence(build_permuted_peaks(blocks), box(-10, 10, dim), tol=0.05)
    assert_matches(run, np.log(labelling_count) - dim * np.log(20))
    assert run.search.labelling_count == labelling_count
    # The draws hold every labelling equally, and the summaries describe one.
    first_is_lower = run.posterior["x0"] < run.posterior[f"x{blocks[1][0]}"]
    assert abs(first_is_lower.mean() - 0.5) < 4 * 0.5 / math.sqrt(first_is_lower.size)
    assert max(row.sd for row in run.posterior.summary.values()) < 0.25


def test_build_reference_covers_continuation_across_order_of_blocks():
    """The fit has a wide, weak block (position, height) just below a narrow, strong one."""
    blocks = np.array([[0, 1], [2, 3]])
    centre = PhaseCentre(np.zeros(0), np.zeros((0, 4)), np.zeros(4), np.zeros(0))
    ordering = BlockOrdering(blocks, np.arange(2))
    domain = FundamentalDomain(Symmetries(exchangeable=(blocks,)), np.eye(0), centre, (ordering,))
    covariance = np.diag([0.5, 0.05, 0.01, 0.05]) ** 2
    fit = FittedDensity(build_mixture(np.ones(1), np.array([[0.5, 0, 1, 2]]), covariance[None]))
    components = DefensiveComponents(ExplorationConfig(), build_standard_normal(4))
    reference = components.build_reference(fit, 0.1, domain)
    # The weak block is beyond the strong one, so the domain lists it second.
    beyond, folded = np.array([[1.2, 0, 1, 2]]), np.array([[1, 2, 1.2, 0]])
    assert reference.compute_log_density(folded) > fit.compute_log_density(beyond) - np.log(10)


def test_evidence_counts_labellings_on_prior_path():
    run = run_evidence(
        build_permuted_peaks([[0, 1], [2, 3]]), box(-10, 10, 4), path="prior", tol=0.05
    )
    assert_matches(run, np.log(2) - 4 * np.log(20))


def test_evidence_rejects_exchangeability_that_holds_in_one_mode_only():
    def compute_log_likelihood(x):
        narrow = log_normal(x, np.array([3.0, -3]), 0.03).sum(axis=1)
        return np.logaddexp(log_normal(x, 0, 0.4).sum(axis=1), narrow)

    run = run_evidence(compute_log_likelihood, box(-10, 10, 2))
    assert_matches(run, np.log(2 / 400))
    assert run.search.labelling_count == 1


def test_load_restores_modes_and_symmetries(tmp_path):
    def compute_log_likelihood(x):
        return build_permuted_peaks([[0, 1], [2, 3]])(x) + 100 * np.cos(x[:, 4])

    run = run_evidence(compute_log_likelihood, box(-10, 10, 4) | {"phase": CIRCLE}, tol=0.1)
    run.save(tmp_path / "run.h5")
    loaded = bf.load(tmp_path / "run.h5")
    assert (loaded.modes, loaded.search) == (run.modes, run.search)
    assert loaded.estimate("phase") == run.estimate("phase")
    text = " ".join(str(bf.inspect(loaded)).split())
    assert "Periodic, with circular summaries: phase." in text
    assert "include every labelling" in text
    assert f"any basin larger than {run.search.min_basin:.1g} of the prior" in text


def test_compare_handles_phase_and_two_decay_times_of_study_file(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text("""
        observed = "y"
        [quantities]
        t = { unit = "s" }
        y = { unit = "V" }
        [parameters]
        tau1 = { unit = "s", prior = { family = "log-uniform", low = 0.1, high = 100 } }
        tau2 = { unit = "s", prior = { family = "log-uniform", low = 0.1, high = 100 } }
        phi = { unit = "rad", prior = { family = "uniform", low = 0, high = 6.2832 } }
        [models]
        two = "exp(-t/tau1) + exp(-t/tau2) + 0.2*sin(3*t + phi)"
        one = "2*exp(-t/tau1) + 0.2*sin(3*t + phi)"
    """)
    times = np.linspace(0, 20, 60)
    values = np.exp(-times) + np.exp(-times / 10) + 0.2 * np.sin(3 * times)
    data = {"t (s)": times, "y (V)": values}
    result = bf.compare(data, study=path, settings={"y_err": "0.02 V"}, seed=0)
    assert "With the priors on tau1, tau2 from" in " ".join(str(result).split())
    run = result.runs["two"]
    for name, expected in {"tau1": 1, "tau2": 10, "phi": 0}.items():
        row = run.posterior.summary[name]
        assert abs(row.mean - expected) < 0.5 * row.sd < 0.1
