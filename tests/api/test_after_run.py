"""Prior model probabilities, averaged draws, new priors and pointwise log-likelihoods."""

import math

import arviz
import numpy as np
import pytest
from scipy import stats

import bayesfactor as bf
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.fitting.pointwise import compute_pointwise
from bayesfactor.fitting.problem import build_problem

PRIORS = {"mean": stats.norm(0, 2), "extra": stats.uniform(-5, 10)}


def compute_log_l(p):
    return stats.norm.logpdf(1.5, p["mean"]) + stats.norm.logpdf(p["extra"], 0, 0.5)


def run_evidence(priors):
    return bf.evidence(compute_log_l, priors, vectorized=True, pass_dict=True, seed=0)


@pytest.fixture(scope="module")
def run():
    return run_evidence(PRIORS)


def test_rank_takes_pairs_and_prior_probabilities():
    ranking = bf.rank(
        {"a": (0, 0.3), "b": (math.log(3), 0.4), "c": [-1, 0]}, {"a": 9, "b": 1, "c": 0}
    )
    assert (ranking.best, ranking.log_b, ranking.log_b_err) == ("b", math.log(3), 0.5)
    assert ranking.probabilities == pytest.approx({"a": 0.75, "b": 0.25, "c": 0})
    assert "a is most probable (0.75)" in repr(ranking)


@pytest.mark.parametrize(
    ("second", "probabilities", "cause"),
    [
        (3.0, None, "b must be a run"),
        ((np.nan, 1), None, "b must be a run"),
        ((0, -1), None, "b must be a run"),
        ((0, 1), {"a": 1}, "each of a, b"),
        ((0, 1), {"a": 1, "b": -1}, "0 or more"),
        ((0, 1), {"a": 0, "b": 0}, "not all"),
    ],
)
def test_rank_invalid_input_raises(second, probabilities, cause):
    with pytest.raises(bf.InputError, match=cause):
        bf.rank({"a": (0, 1), "b": second}, probabilities)


def test_averaged_draws_match_spike_and_slab_posterior(run):
    ranking = bf.rank({"slab": run, "spike": run_evidence(PRIORS | {"mean": 0})})
    draws = ranking.draw_averaged(count=20_000, seed=0)
    odds = stats.norm.pdf(1.5, 0, math.sqrt(5)) / stats.norm.pdf(1.5)
    probability = odds / (1 + odds)
    error = math.hypot(0.5 / math.sqrt(20_000), ranking.log_b_err / 4)
    np.testing.assert_equal(draws["model"] == "spike", draws["mean"] == 0)
    assert np.mean(draws["model"] == "slab") == pytest.approx(probability, abs=4 * error)
    error = math.hypot(2 * error, run.posterior.summary["mean"].mcse)
    assert draws["mean"].mean() == pytest.approx(probability * 1.2, abs=4 * error)
    with pytest.raises(bf.InputError, match="has no 'slope'"):
        ranking.draw_averaged(["slope"])
    with pytest.raises(bf.InputError, match="no draws"):
        bf.rank({"slab": run, "other": (0, 1)}).draw_averaged()


@pytest.mark.parametrize(("centre", "sd"), [(0, 2), (0, 4), (1, 0.3), (-1, 1)])
def test_reweighted_evidence_matches_closed_form(run, centre, sd):
    new_priors = {"mean": stats.norm(centre, sd), "extra": stats.uniform(0, 4)}
    actual = bf.reweight_evidence(run, PRIORS, new_priors)
    expected = stats.norm.logpdf(1.5, centre, math.hypot(sd, 1)) + math.log(0.5 / 4)
    assert abs(actual.log_z - expected) < 4 * actual.log_z_err < 0.4
    assert bf.rank({"old": run, "new": actual}).converged


def test_reweighted_dirichlet_evidence_matches_closed_form():
    priors, new_priors = ({"w": stats.dirichlet(alpha)} for alpha in ([1, 1, 1], [2, 3, 5]))
    run = bf.evidence(lambda w: 2 * np.log(w[:, 2]), priors, vectorized=True, seed=0)
    actual = bf.reweight_evidence(run, priors, new_priors)
    assert abs(actual.log_z - math.log(5 * 6 / (10 * 11))) < 4 * actual.log_z_err


@pytest.mark.parametrize(
    ("new_priors", "cause"),
    [({"extra": stats.uniform(-9, 18)}, "did not look"), ({"mean": stats.norm(6, 0.3)}, "weight")],
)
def test_unsupported_reweighting_is_reported(run, new_priors, cause):
    with pytest.warns(bf.ConvergenceWarning, match=cause):
        assert not bf.reweight_evidence(run, PRIORS, new_priors).converged


def test_reweighting_from_other_prior_raises(run):
    with pytest.raises(bf.InputError, match=r"prior of mean is norm\(0, 2\), not norm\(0, 3\)"):
        bf.reweight_evidence(run, {"mean": stats.norm(0, 3)}, {"mean": stats.norm(0, 1)})


@pytest.mark.parametrize("noise", ["stated", "inferred", "lognormal", "student-t"])
def test_pointwise_value_is_ratio_of_likelihoods_with_and_without_row(noise):
    study = bf.load_study("pendulum")
    problem = build_problem(study, "exact", load_dataset(study, None), noise)
    likelihood = problem.likelihood
    points = problem.sample_evidence(0, 0.1).posterior.points[::50]
    assert bool(likelihood.predict(points).shared) == (noise != "student-t")
    for row, actual in enumerate(compute_pointwise(likelihood, points)):
        others = np.arange(likelihood.row_count) != row
        columns = {name: column.select_rows(others) for name, column in likelihood.columns.items()}
        expected = likelihood(points) - likelihood.replace_columns(columns)(points)
        np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("command", [bf.compare, bf.fit])
def test_arviz_loo_reads_chain_file(command, tmp_path):
    command(study="water-clock", out=tmp_path, seed=0)
    path = sorted((tmp_path / "chains").glob("*.h5"))[0]
    run, data = bf.load(path), arviz.from_netcdf(path)
    stored = data.log_likelihood["water"]
    np.testing.assert_equal(stored.to_numpy(), run.pointwise.values)
    log_l = data.sample_stats["log_l"].sel(draw=stored["draw"])
    np.testing.assert_allclose(stored.sum("row"), log_l, rtol=1e-5)
    loo = arviz.loo(data)
    # Plain importance sampling, which the smoothing changes by less than its own error.
    inverses = np.exp(-run.pointwise.values.astype(float)).reshape(-1, stored.sizes["row"])
    errors = inverses.std(axis=0) / inverses.mean(axis=0) / math.sqrt(run.diagnostics["ess_bulk"])
    actual = loo.elpd_loo if hasattr(loo, "elpd_loo") else loo.elpd
    assert actual == pytest.approx(-np.log(inverses.mean(axis=0)).sum(), abs=errors.sum())
