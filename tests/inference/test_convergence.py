"""Each convergence check fires for its own cause, names the value, and is otherwise silent."""

from dataclasses import replace

import numpy as np
import pytest

from bayesfactor.inference import convergence
from bayesfactor.inference.estimators import Estimates
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.stopping_rule import Overlap, Resolution
from bayesfactor.inference.posterior import Posterior
from bayesfactor.inference.result import Ladder

ESTIMATES = Estimates(
    log_z=0, log_z_err=0.01, stepping_stone=0, disagreement=1, trapezoid=0, r_hat=1
)
LADDER = Ladder(
    "reference", np.zeros(3), np.zeros(3), 0, np.ones(3), np.array([0.5]), 0.3, ESTIMATES
)
RESOLUTION, OVERLAP = Resolution(100, "period", 0.1), Overlap(4, 0.001)


@pytest.mark.parametrize(
    ("changes", "max_weight", "expected"),
    [
        ({"estimates": replace(ESTIMATES, r_hat=1.25)}, 0, "disagree about ln Z (R-hat 1.25)"),
        ({"swap_rates": np.array([0.5, 0.01])}, 0, "is 1.0%, below 2%"),
        ({"pareto_shape": 0.9}, 0.03, "(Pareto shape 0.90): one draw carries 3.0%"),
        ({"estimates": replace(ESTIMATES, disagreement=6)}, 0, "differ by 6.0 standard errors"),
    ],
)
def test_check_ladder_reports_one_cause(changes, max_weight, expected):
    (message,) = convergence.check_ladder(replace(LADDER, **changes), max_weight, tol=0.01)
    assert expected in message
    assert not convergence.check_ladder(LADDER, max_weight, tol=0.01)


def test_check_ladder_accepts_heavy_tail_of_small_weights():
    assert not convergence.check_ladder(replace(LADDER, pareto_shape=0.9), 0.005, tol=0.01)


@pytest.mark.parametrize(
    ("resolution", "overlap", "expected"),
    [
        (Resolution(100, "period", 0.5), OVERLAP, "50% of the highest modes"),
        (RESOLUTION, Overlap(3, 0), "only 3 of the 4 independent searches"),
        (RESOLUTION, Overlap(4, 0.02), "an estimated 2.0% of Z"),
    ],
)
def test_check_search_reports_unmet_part_of_rule(resolution, overlap, expected):
    (message,) = convergence.check_search(resolution, overlap, 5000, ExplorationConfig())
    assert expected in message
    assert "5,000 draws" in message
    assert not convergence.check_search(RESOLUTION, OVERLAP, 5000, ExplorationConfig())


def test_check_search_reports_draws_that_coordinate_needs():
    (message,) = convergence.check_search(Resolution(3, "f", 0), OVERLAP, 5000, ExplorationConfig())
    assert "along f that a search needs about 1e+05 draws" in message


def test_check_mixing_reports_low_ess():
    chains = np.random.default_rng(0).standard_normal((1, 4, 400, 1))
    assert not convergence.check_mixing(Posterior(("x",), chains, chains[0]))
    repeated = chains[:, :, :10].repeat(40, axis=2)
    (message,) = convergence.check_mixing(Posterior(("x",), repeated, repeated[0]), max_r_hat=9)
    assert message.startswith("x has only")


def test_check_precision_reports_error_above_tol():
    (message,) = convergence.check_precision(0.03, 0.01, 2000)
    assert "0.03, above tol=0.01, after 2,000 evaluations" in message
    assert not convergence.check_precision(0.01, 0.01, 2000)


def test_check_prior_range_names_parameter_at_limit():
    bounds = np.array([[-8.0, -8], [8, 8]])
    (message,) = convergence.check_prior_range(("a", "b"), np.array([[0, 7.9]]), bounds)
    assert message.startswith("The posterior of b")


def test_check_resolution_names_coarse_parameter():
    (message,) = convergence.check_resolution(("a", "b"), np.array([0.6, 0.01]))
    assert "posterior of a: ln L changes by 0.6" in message


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (convergence.check_noise, "standard deviation of 0.5"),
        (convergence.check_rounding, "0.5 apart"),
    ],
)
def test_numerical_checks_report_value(check, expected):
    assert expected in check(0.5)[0]
    assert not check(0.01)
