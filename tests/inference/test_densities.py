"""References must be normalised and match their own draws, or ln Z would be biased."""

import numpy as np
import pytest
from scipy import stats

from bayesfactor.inference import convergence
from bayesfactor.inference.densities.selection import fit_density
from bayesfactor.inference.densities.student_t_mixture import Mixture, build_standard_normal
from bayesfactor.inference.importance_weights import estimate_pareto_shape
from bayesfactor.inference.posterior import Posterior


def bent_funnel(rng, count):
    x, y, z = rng.standard_normal((3, count))
    return np.column_stack([x, x**2 + 0.3 * y, z * np.exp(x / 2)])


def bent_funnel_density(points):
    x, y, z = points.T
    return stats.norm.logpdf(
        [x, y, z], [0 * x, x**2, 0 * x], [0 * x + 1, 0 * x + 0.3, np.exp(x / 2)]
    ).sum(0)


@pytest.fixture(params=[False, True], ids=["plain", "warped"])
def density(request):
    points = bent_funnel(np.random.default_rng(0), 3000)
    fit = fit_density(points, np.ones(len(points)), [build_standard_normal(3)], request.param)
    assert bool(fit.transformed) == request.param
    return fit.add_defensive_components(0.2)


def test_mixture_density_matches_scipy():
    rng = np.random.default_rng(0)
    factors = np.tril(rng.normal(size=(2, 3, 3))) + 3 * np.eye(3)
    mixture = Mixture(np.array([0.3, 0.7]), rng.normal(size=(2, 3)), factors, np.array([3.0, 20]))
    points = 5 * rng.normal(size=(50, 3))
    parts = zip(mixture.weights, mixture.means, mixture.covariances, mixture.dofs, strict=True)
    expected = sum(w * stats.multivariate_t(m, c, dof).pdf(points) for w, m, c, dof in parts)
    assert np.allclose(mixture.compute_log_density(points), np.log(expected))


def test_draws_follow_the_density(density):
    points = density.draw_points(np.random.default_rng(1), 100_000)
    points = np.clip(points, -300, 300)
    weights = np.exp(bent_funnel_density(points) - density.compute_log_density(points))
    assert abs(weights.mean() - 1) < 4 * stats.sem(weights)


def test_local_proposals_leave_the_density_unchanged(density):
    rng = np.random.default_rng(2)
    moved, fresh = density.draw_points(rng, 20_000), density.draw_points(rng, 20_000)
    for _ in range(5):
        moved = density.propose_pcn(rng, moved, np.full(len(moved), 0.6))
    assert (
        stats.ks_2samp(
            density.compute_log_density(moved), density.compute_log_density(fresh)
        ).pvalue
        > 1e-4
    )


@pytest.mark.parametrize("shape", [0.2, 0.5, 1.0])
def test_pareto_shape(shape):
    weights = stats.genpareto(shape).rvs(200_000, random_state=np.random.default_rng(3))
    tail_size = 3 * np.sqrt(len(weights))
    assert abs(estimate_pareto_shape(np.log(weights)) - shape) < 4 * (1 + shape) / np.sqrt(
        tail_size
    )


def test_frozen_modes_are_caught_although_swaps_shuffle_the_walkers():
    rng = np.random.default_rng(4)
    # Each ensemble keeps its own number of walkers in the second mode.
    in_second = np.arange(32) < np.array([3, 10, 12, 16])[:, None, None] + np.zeros((1, 100, 1))
    chains = (20 * rng.permuted(in_second, axis=2) + rng.standard_normal(in_second.shape))[None]
    assert "disagree about x" in convergence.check_mixing(Posterior(("x",), chains, chains[0]))[0]

    mixed = rng.permutation(chains.ravel()).reshape(chains.shape)
    assert not convergence.check_mixing(Posterior(("x",), mixed, mixed[0]))
