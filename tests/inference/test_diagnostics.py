"""R-hat, effective sample sizes and the summary, against ArviZ's."""

import arviz
import numpy as np
import pytest
import xarray
from scipy import signal

from bayesfactor.inference.posterior import Posterior


def autoregressive(rho, shape, seed=0):
    """Unit-variance series along axis 1."""
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def summary(chains):
    """Of (ensemble, step, walker)."""
    return Posterior(("x",), chains[None], chains).summary["x"]


CHAINS = {
    "independent": autoregressive(0, (4, 1000)),
    "sticky": autoregressive(0.9, (4, 1000)),
    "antithetic": autoregressive(-0.5, (4, 1000)),
    "odd length": autoregressive(0.5, (3, 501)),
    "many and short": autoregressive(0.3, (48, 50)),
    "heavy-tailed": autoregressive(0.5, (4, 1000)) / autoregressive(0.5, (4, 1000), seed=1),
    "tied": autoregressive(0.5, (4, 250)).repeat(4, axis=1),
    "one chain apart": autoregressive(0.5, (4, 1000)) + np.array([[0], [0], [0], [1]]),
    "one chain wider": autoregressive(0.5, (4, 1000)) * np.array([[1], [1], [1], [3]]),
    "drifting": autoregressive(0.5, (4, 1000)) + np.linspace(0, 2, 1000),
}


@pytest.mark.parametrize("kind", CHAINS)
def test_single_chains_give_the_figures_of_arviz(kind):
    chains = CHAINS[kind]
    row = summary(chains[..., None])
    # With an odd length, ArviZ takes some statistics after it has dropped the middle draws.
    close = {"rel": 1e-3 if chains.shape[1] % 2 else 1e-9}
    assert row.r_hat == pytest.approx(arviz.rhat(chains), **close)
    assert row.ess_bulk == pytest.approx(arviz.ess(chains, method="bulk"), **close)
    assert row.ess_tail == pytest.approx(
        arviz.ess(chains, method="tail", prob=(0.05, 0.95)), **close
    )
    assert row.mcse == pytest.approx(np.squeeze(arviz.mcse(chains)), **close)
    theirs = arviz.summary(
        xarray.Dataset({"x": (("chain", "draw"), chains)}), kind="stats", round_to="none"
    ).iloc[0]
    assert (row.mean, row.sd) == pytest.approx((theirs["mean"], theirs["sd"]))


def test_quantiles_and_mad_of_a_standard_normal():
    row = summary(autoregressive(0, (4, 25_000, 1)))
    assert (row.q5, row.q50, row.q95, row.mad) == pytest.approx((-1.645, 0, 1.645, 1), abs=0.03)


def test_independent_walkers_all_count():
    chains = autoregressive(0.5, (4, 4000, 16))
    assert summary(chains).ess_bulk == pytest.approx(chains.size / 3, rel=0.15)


def test_walkers_that_move_together_count_once():
    chains = autoregressive(0.5, (4, 4000, 1))
    together = summary(chains.repeat(16, axis=2))
    assert together.ess_bulk == pytest.approx(summary(chains).ess_bulk, rel=0.01)


def test_frozen_modes_are_caught_although_swaps_shuffle_the_walkers():
    rng = np.random.default_rng(0)
    in_far_mode = np.arange(20) < np.array([2, 4, 6, 9])[:, None, None]
    chains = rng.permuted(rng.normal(size=(4, 200, 20)) + 20 * in_far_mode, axis=2)
    assert arviz.rhat(chains[0].T) < 1.01
    assert summary(chains).r_hat > 1.1
