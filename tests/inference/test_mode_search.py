"""The mode search, its stopping rule and its options. Tolerances are four stated errors."""

import zlib

import numpy as np
import pytest
from problems import PROBLEMS, Problem, box, log_normal, normal_modes
from reference_problems import build_tail_mode
from scipy import integrate, stats
from search_problems import FAMILIES, build_period_search

import bayesfactor as bf
from bayesfactor.inference.batch_likelihood import build_batch_likelihood
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.explore import explore_posterior
from bayesfactor.inference.exploration.line_scans import count_prominent_maxima
from bayesfactor.inference.exploration.stopping_rule import measure_overlap
from bayesfactor.inference.prior_transform import build_prior_transform
from bayesfactor.inference.target import Target

# Its basin is below 1e-9 of the prior, so no search finds it unaided.
HIDDEN_CENTRE = [5, -3, 2, 1, 0, 4]
HIDDEN_MODE = normal_modes([0.3, 0.7], np.array([[0.0] * 6, HIDDEN_CENTRE]), [1, 0.02], 10)


def run_evidence(problem, seed=0, **options):
    return bf.evidence(
        problem.log_likelihood,
        problem.priors,
        vectorized=True,
        seed=seed,
        progress=False,
        **options,
    )


def explore_problem(problem, **options):
    likelihood = build_batch_likelihood(problem.log_likelihood, vectorized=True)
    target = Target(likelihood, build_prior_transform(problem.priors), 30_000_000)
    return explore_posterior(target, np.random.default_rng(0), ExplorationConfig(**options))


def assert_matches(run, log_z):
    assert run.converged
    assert abs(run.log_z - log_z) < 4 * run.log_z_err


@pytest.mark.parametrize("name", FAMILIES)
def test_evidence_matches_quadrature_on_each_family(name):
    seed = zlib.crc32(name.encode())
    problem = FAMILIES[name](np.random.default_rng(seed))
    assert_matches(run_evidence(problem, seed, tol=(0.01, 0.1)[seed % 2]), problem.log_z)


def test_evidence_finds_period_within_evaluation_target():
    problem = build_period_search(np.random.default_rng(0), amplitude=2)
    run = run_evidence(problem)
    assert_matches(run, problem.log_z)
    assert run.n_evals < 300_000
    assert list(run.search.min_basin_by_parameter) == ["f"]


@pytest.mark.parametrize("seed", range(5))
def test_evidence_finds_mode_in_prior_tail(seed):
    problem = build_tail_mode()
    assert_matches(run_evidence(problem, seed, tol=0.02), problem.log_z)


def test_evidence_finds_mode_nine_deviations_from_prior_mean():
    x = np.random.default_rng(0).uniform(0, 10, 60)
    y = 0.3 * np.sin(2 * x) + 0.45 * np.sin(4.6 * x)
    prior, grid = stats.norm(2, 0.3), np.linspace(0, 6, 12_001)

    def compute_log_likelihood(c):
        return log_normal(y, 0.45 * np.sin(c * x), 0.1).sum(axis=1)

    integrand = np.exp(compute_log_likelihood(grid[:, None]) + prior.logpdf(grid))
    problem = Problem(
        compute_log_likelihood, {"c": prior}, np.log(integrate.trapezoid(integrand, grid))
    )
    assert_matches(run_evidence(problem), problem.log_z)


def test_evidence_searches_identically_at_every_tol():
    problem = FAMILIES["ringdown"](np.random.default_rng(1))
    tight, loose = (run_evidence(problem, tol=tol) for tol in (0.005, 0.5))
    assert tight.search == loose.search
    assert tight.modes[0].location == loose.modes[0].location
    assert loose.n_evals < tight.n_evals


@pytest.mark.parametrize("name", ["pendulum", "water-clock", "regression"])
def test_evidence_stays_within_evaluation_target_on_regular_problems(name):
    assert run_evidence(PROBLEMS[name](), tol=0.1).n_evals < 15_000


def test_search_effort_scales_draws():
    problem = PROBLEMS["sinusoid"]()
    default, larger = (explore_problem(problem, search_effort=e).search.draw_count for e in (1, 4))
    assert 3 < larger / default < 6


def test_initial_points_add_hidden_mode_with_its_mass():
    assert len(run_evidence(HIDDEN_MODE, tol=0.1).modes) == 1
    run = run_evidence(HIDDEN_MODE, initial_points=[np.add(HIDDEN_CENTRE, 0.03)])
    assert_matches(run, HIDDEN_MODE.log_z)
    np.testing.assert_allclose(list(run.modes[0].location.values()), HIDDEN_CENTRE, atol=0.002)
    assert abs(run.modes[0].mass - 0.7) < 4 * np.sqrt(0.21 / run.diagnostics["ess_bulk"])
    assert sum(mode.mass for mode in run.modes) == pytest.approx(1)


def test_find_coordinates_inverts_dependent_priors():
    def transform_cube(cube):
        late = 10 * np.sqrt(cube[1])
        return cube[0] * late, late, -np.log(cube[2])

    transform = build_prior_transform(bf.UnitCube(transform_cube, ["early", "late", "rate"]))
    u = np.random.default_rng(0).standard_normal((5, 3))
    np.testing.assert_allclose(transform.find_coordinates(transform.to_parameters(u)), u, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search_effort": 0}, "search_effort must be a positive number, not 0"),
        ({"initial_points": [[1, 2, 3]]}, r"shape \(n, 2\), not \(1, 3\)"),
        ({"initial_points": [[0, 0], [11, 0]]}, "x0=11 in row 1"),
        ({"initial_points": [[0, np.nan]]}, "y=nan in row 0"),
        ({"initial_points": "far"}, "array of numbers"),
        ({"periodic": ["z"]}, "periodic has 'z', but the parameters are x0, y"),
        ({"periodic": ["y"]}, "no finite range"),
    ],
)
def test_evidence_rejects_invalid_search_options(options, message):
    problem = Problem(lambda x: -(x**2).sum(axis=1), box(-10, 10, 1) | {"y": stats.norm()}, 0)
    with pytest.raises(bf.InputError, match=message):
        run_evidence(problem, **options)


def test_explore_posterior_refuses_unresolvable_coordinate_early():
    problem = Problem(lambda x: 5 * np.cos(4e6 * x[:, 0]) + np.sin(7e6 * x[:, 0]), box(0, 1, 1), 0)
    (message,) = (exploration := explore_problem(problem)).problems
    assert "so many maxima along x0" in message
    assert exploration.target.budget.n_evals < 100_000


def test_explore_posterior_counts_maxima_along_multimodal_coordinate_only():
    priors = box(0, 1, 3)
    problem = Problem(
        lambda x: 5 * np.cos(1000 * np.pi * x[:, 1]) - 50 * ((x - 0.4) ** 2).sum(axis=1), priors, 0
    )
    counts = explore_problem(problem, max_search_evals=10_000).search.maxima_counts.sum(axis=1)
    np.testing.assert_allclose(counts[[0, 2]], 1)
    # A window shows two or three valleys, and can lose one at its edges.
    assert 500 / 2 < counts[1] < 500 * 1.5


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0, 1, 2, 1], 1), ([2, 0, 2], 2), ([0, 2, 1.8, 3, 0], 1), ([1, -np.inf, -np.inf, 1], 2)],
)
def test_count_prominent_maxima_ignores_shallow_valleys(values, expected):
    assert count_prominent_maxima(np.array(values, dtype=float), 0.5) == expected


@pytest.mark.parametrize("probability", [0.3, 0.6, 0.8])
def test_measure_overlap_tracks_mass_that_no_search_found(probability):
    found_by = np.random.default_rng(0).random((20_000, 4)) < probability
    known = found_by[found_by.any(axis=1)]
    overlap = measure_overlap(np.full(len(known), 1 / len(known)), known)
    actual = len(found_by) / len(known) - 1
    # The estimate must not be low where it decides, which is when little is missing.
    assert overlap.missing_mass > min(actual, 0.1)
    assert overlap.missing_mass < actual + 0.1
