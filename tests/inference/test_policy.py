"""The driver's next action."""

from dataclasses import replace

import pytest

from bayesfactor.inference.tempering.policy import (
    MAX_DOUBLING_COUNT,
    Action,
    RunState,
    choose_next_action,
)

PRECISE = RunState(
    tol=0.01,
    log_z_err=0.008,
    max_normalized_weight=0.001,
    step_count=56,
    planned_step_count=56,
    affordable_step_count=1000,
)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Action.CHECK),
        ({"passes_checks": True}, Action.FINISH),
        ({"log_z_err": 0.012}, Action.EXTEND),
        ({"log_z_err": float("inf"), "may_refit": False}, Action.EXTEND),
        ({"step_count": 14}, Action.EXTEND),
        ({"log_z_err": 0.03}, Action.REFIT),
        ({"log_z_err": 0.012, "affordable_step_count": 0}, Action.CHECK),
        ({"max_normalized_weight": 0.01}, Action.OPTIMIZE_OUTLIERS),
        ({"max_normalized_weight": 0.01, "has_optimized_outliers": True}, Action.CHECK),
        ({"max_normalized_weight": 0.01, "may_refit": False}, Action.CHECK),
        ({"passes_checks": False}, Action.DOUBLE),
        ({"passes_checks": False, "doubling_count": 1}, Action.REFIT),
        ({"passes_checks": False, "doubling_count": 1, "may_refit": False}, Action.DOUBLE),
        ({"passes_checks": False, "doubling_count": MAX_DOUBLING_COUNT}, Action.FINISH),
        ({"passes_checks": False, "affordable_step_count": 0}, Action.FINISH),
    ],
)
def test_choose_next_action_follows_state(changes, expected):
    assert choose_next_action(replace(PRECISE, **changes)) is expected


@pytest.mark.parametrize(("log_z_err", "expected"), [(0.0101, 64), (0.015, 139), (1.0, 224)])
def test_extended_step_count_scales_with_squared_error_within_limits(log_z_err, expected):
    assert replace(PRECISE, log_z_err=log_z_err).extended_step_count == expected
