"""The emcee sampler, against answers from quadrature and closed forms."""

import numpy as np
import problems
import pytest

from bayesfactor.inference import emcee_sampler
from bayesfactor.inference.batch_likelihood import build_batch_likelihood
from bayesfactor.inference.prior_transform import build_prior_transform
from bayesfactor.inference.target import Target


def sample(problem, seed=0, max_evals=30_000_000, **options):
    likelihood = build_batch_likelihood(problem.log_likelihood, vectorized=True)
    target = Target(likelihood, build_prior_transform(problem.priors), max_evals)
    return emcee_sampler.sample_posterior(target, np.random.default_rng(seed), **options)


def errors_from(truth, values):
    """The distance of the mean of (chain, draw, 1), in errors from the chains' own scatter."""
    means = values.mean(axis=(1, 2))
    return abs(means.mean() - truth) / (means.std(ddof=1) / np.sqrt(len(means)))


def moments_by_quadrature(problem, *axes):
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    log_priors = [prior.logpdf(x) for prior, x in zip(problem.priors.values(), grid.T, strict=True)]
    weights = np.exp(problem.log_likelihood(grid) + sum(log_priors))
    means = np.average(grid, axis=0, weights=weights)
    return means, np.average((grid - means) ** 2, axis=0, weights=weights)


@pytest.mark.parametrize(
    ("problem", "axes"),
    [
        (problems.water_clock(), (np.linspace(9, 10.7, 200), np.linspace(1, 10, 300))),
        (problems.rosenbrock(), (np.linspace(-2.5, 2.5, 1000), np.linspace(-0.995, 4.995, 600))),
    ],
    ids=["water-clock", "curved-ridge"],
)
def test_means_and_variances_agree_with_quadrature(problem, axes):
    sampled = sample(problem)
    assert not sampled.problems
    truths = moments_by_quadrature(problem, *axes)
    for chains, mean, variance in zip(sampled.posterior.chains, *truths, strict=True):
        assert errors_from(mean, chains) < 4
        assert errors_from(variance, (chains - mean) ** 2) < 4


def test_modes_of_unequal_width_get_their_weights():
    sampled = sample(problems.PROBLEMS["unequal-modes-4"]())
    assert not sampled.problems
    second = sampled.posterior.chains[1]
    assert errors_from(0.6, second > 4.3) < 4
    assert errors_from(0.1, second < -4.3) < 4


def test_the_reported_error_matches_the_scatter_between_chains():
    posterior = sample(problems.water_clock(), seed=1).posterior
    for chains, row in zip(posterior.chains, posterior.summary.values(), strict=True):
        scatter = chains.mean(axis=(1, 2)).std(ddof=1) / np.sqrt(len(chains))
        assert row.mcse == pytest.approx(scatter, rel=4 / np.sqrt(2 * len(chains)))


def test_forbidden_points_are_never_kept():
    posterior = sample(problems.ordered(2)).posterior
    assert (posterior["x1"] > posterior["x0"]).all()
    assert errors_from(1 / np.sqrt(np.pi), posterior.chains[1]) < 4


def test_chains_that_cannot_move_are_reported(monkeypatch):
    monkeypatch.setattr(emcee_sampler._ReferenceMove, "update", lambda self, old, new, mask: old)
    sampled = sample(problems.water_clock(), max_evals=150_000)
    assert "disagree" in " ".join(sampled.problems)
    assert sampled.n_evals <= 150_000


def test_global_random_state_is_neither_used_nor_changed():
    runs = []
    for global_seed in (1, 2):
        np.random.seed(global_seed)  # noqa: NPY002
        before = np.random.get_state()  # noqa: NPY002
        runs.append(sample(problems.rosenbrock(), draws=100).posterior.chains)
        np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    np.testing.assert_equal(*runs)
