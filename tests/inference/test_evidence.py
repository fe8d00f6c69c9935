"""`evidence` against known answers. Tolerances are four of the run's own standard errors."""

import numpy as np
import pytest
from problems import PROBLEMS, log_normal, normal_modes, schools
from scipy import integrate, stats

import bayesfactor as bf
from bayesfactor.inference.tempering import sampler as tempering

BOX = {"x": stats.uniform(-10, 20)}
BASE_LOG_Z = -np.log(20)


def base(x):
    return log_normal(x[:, 0], 0, 1)


def run(log_likelihood, priors, seed=0, **options):
    return bf.evidence(
        log_likelihood, priors, vectorized=True, seed=seed, progress=False, **options
    )


def assert_right(result, log_z, tol=0.01):
    assert result.converged
    assert result.log_z_err <= tol
    assert abs(result.log_z - log_z) < 4 * result.log_z_err


@pytest.mark.parametrize("name", PROBLEMS)
def test_known_evidences(name):
    problem = PROBLEMS[name]()
    assert_right(run(problem.log_likelihood, problem.priors), problem.log_z)


@pytest.mark.parametrize("name", ["pendulum", "water-clock", "narrow-mode", "egg-box"])
def test_path_from_the_prior(name):
    problem = PROBLEMS[name]()
    result = run(problem.log_likelihood, problem.priors, path="prior", tol=0.02)
    assert_right(result, problem.log_z, 0.02)
    assert result.ladder.betas[1] < 0.2


@pytest.mark.parametrize("seed", range(6))
def test_random_modes_of_unequal_weight_and_width(seed):
    rng = np.random.default_rng(seed)
    count, dim = rng.integers(2, 5), rng.integers(1, 6)
    sds = np.exp(rng.uniform(np.log(0.15), 0, count))
    problem = normal_modes(rng.dirichlet(np.ones(count)), rng.uniform(-5, 5, (count, dim)), sds, 10)
    assert_right(run(problem.log_likelihood, problem.priors, seed), problem.log_z)


def test_error_bars_are_calibrated():
    scores = []
    for name in ("pendulum", "water-clock", "narrow-mode", "shells-2"):
        problem = PROBLEMS[name]()
        for seed in range(len(scores), len(scores) + 25):
            result = run(problem.log_likelihood, problem.priors, seed)
            scores.append((result.log_z - problem.log_z) / result.log_z_err)
    low, high = stats.chi2(len(scores)).ppf([0.0005, 0.9995])
    assert low < np.sum(np.square(scores)) < high
    assert abs(np.mean(scores)) < 3.3 / np.sqrt(len(scores))


def test_the_ends_of_a_thin_ridge_are_not_cut_off():
    problem = PROBLEMS["product-ridge"]()
    results = [run(problem.log_likelihood, problem.priors, seed) for seed in range(16)]
    scores = [(result.log_z - problem.log_z) / result.log_z_err for result in results]
    assert abs(np.mean(scores)) < 3.3 / np.sqrt(len(scores))


@pytest.mark.filterwarnings("ignore::bayesfactor.ConvergenceWarning")
def test_an_endless_funnel_is_right_or_reported():
    problem = schools(8, centred=True)
    result = run(problem.log_likelihood, problem.priors)
    right = abs(result.log_z - problem.log_z) < 4 * result.log_z_err
    assert right or "mean + spread × z" in " ".join(result.problems)


def test_a_broken_move_is_caught(monkeypatch):
    correct = tempering.run_metropolis_rounds
    monkeypatch.setattr(
        tempering, "run_metropolis_rounds", lambda rng, ratios: correct(rng, 0.5 * ratios)
    )
    problem = PROBLEMS["water-clock"]()
    with pytest.warns(bf.ConvergenceWarning, match="estimates of ln Z differ"):
        assert not run(problem.log_likelihood, problem.priors, max_evals=300_000).converged


def test_mode_weights_in_the_posterior():
    problem = PROBLEMS["narrow-mode"]()
    result = run(problem.log_likelihood, problem.priors)
    error = np.sqrt(0.1 * 0.9 / result.diagnostics["ess_bulk"])
    assert abs(np.mean(result.posterior["x0"] < 0) - 0.1) < 4 * error


def test_the_estimate_is_the_thermodynamic_integral():
    problem = PROBLEMS["regression"]()
    result = run(problem.log_likelihood, problem.priors, path="prior", tol=0.03)
    betas = np.concatenate([[0], np.geomspace(1e-12, 1, 600)])
    integral = integrate.trapezoid(result.ladder.mean_ell(betas), betas)
    assert abs(integral - problem.log_z) < 4 * result.log_z_err


def disc(x, radius):
    return (x**2).sum(axis=1) < radius**2


def square(half_side):
    return dict.fromkeys("xy", stats.uniform(-half_side, 2 * half_side))


TRAPS = {
    "half-normal": (lambda x: log_normal(x[:, 0], 1, 1), {"x": stats.halfnorm()}, -1.09647),
    "forbidden": (lambda x: np.where(x[:, 0] < 0, -np.inf, base(x)), BOX, -3.688879),
    "nearly forbidden": (lambda x: np.where(x[:, 0] < 0, -1e100, base(x)), BOX, -3.688879),
    "steeply penalised": (lambda x: np.where(x[:, 0] < 0, -1e20, base(x)), BOX, -3.688879),
    "small island": (
        lambda x: np.where(disc(x, 5), log_normal(x, 0, 1).sum(axis=1), -np.inf),
        square(160),
        -11.53665,
    ),
    "constant": (lambda x: np.full(len(x), -3), BOX, -3),
    "plateau": (lambda x: np.log(np.where(disc(x, 1), 10, 1)), square(3), 0.57964),
    "vast prior": (base, {"x": stats.norm(0, 1e6)}, -14.73445),
    "idle parameter": (base, BOX | {"y": stats.cauchy()}, BASE_LOG_Z),
    "prior in conflict": (
        lambda x: log_normal(x[:, 0], 30, 1),
        {"x": stats.norm()},
        log_normal(30, 0, np.sqrt(2)),
    ),
}


@pytest.mark.parametrize("path", ["reference", "prior"])
@pytest.mark.parametrize("name", TRAPS)
def test_traps(name, path):
    log_likelihood, priors, log_z = TRAPS[name]
    tol = 0.01 if path == "reference" else 0.05
    result = run(log_likelihood, priors, path=path, tol=tol)
    assert result.converged
    # The listed answers have five decimals.
    assert abs(result.log_z - log_z) < 4 * result.log_z_err + 1e-5


def test_a_constant_shifts_the_evidence_exactly():
    shifted = run(lambda x: base(x) - 1e6, BOX)
    assert shifted.log_z + 1e6 == pytest.approx(run(base, BOX).log_z, abs=1e-6)


def test_a_posterior_beyond_reach_is_not_converged():
    priors = bf.UnitCube(stats.norm.ppf, ["x"], vectorized=True)
    with pytest.warns(bf.ConvergenceWarning, match="prior and the data conflict"):
        run(lambda x: log_normal(x[:, 0], 30, 0.5), priors, max_evals=200_000)


@pytest.mark.parametrize("name", ["pendulum", "egg-box", "gaussian-10", "funnel-10"])
@pytest.mark.parametrize("per_parameter", [1000, 1700, 4000])
@pytest.mark.parametrize("path", ["reference", "prior"])
def test_the_budget_is_kept(name, per_parameter, path):
    problem = PROBLEMS[name]()
    budget = per_parameter * max(2, len(problem.priors))
    with pytest.warns(bf.ConvergenceWarning, match="Raise max_evals"):
        result = run(problem.log_likelihood, problem.priors, tol=0.001, max_evals=budget, path=path)
    assert result.n_evals <= budget
    assert not result.converged


def test_stored_log_likelihoods_are_those_of_the_stored_points():
    problem = PROBLEMS["rosenbrock"]()
    posterior = run(problem.log_likelihood, problem.priors).posterior
    assert np.allclose(problem.log_likelihood(posterior.points), posterior.log_l.ravel(), atol=1e-9)


def test_ranking():
    first, second = run(base, BOX), run(base, BOX, seed=1)
    same = bf.rank({"a": first, "b": second})
    assert same.log_b < 4 * same.log_b_err
    assert "inconclusive" in same.verdict

    apart = bf.rank({"poor": run(lambda x: base(x) - 5000, BOX), "good": first})
    assert (apart.best, apart.strength) == ("good", "strong")
    assert apart.probabilities == {"good": 1, "poor": 0}

    close = bf.rank({"a": first, "b": run(lambda x: base(x) - 2.5, BOX)})
    assert close.ambiguous_levels == ("weak", "moderate")
    assert "straddles" in close.verdict
