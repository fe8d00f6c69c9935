"""Sweeps that measure each value several times."""

import math

import numpy as np
import pytest
from scipy import stats

import bayesfactor as bf
from bayesfactor.design.grid import build_sweep_config
from bayesfactor.design.repeats import find_first_nonnegative

QUICK = {"precision_map": False, "tol": 0.01, "jobs": 1, "progress": False}
SWEEP = {"design": "x", "first": 1, "last": 3, "step": 1}
LINE = {
    "format": 1,
    "observed": "y",
    "quantities": {"x": {}, "y": {}},
    "parameters": {"b": {"prior": {"family": "normal", "mean": 0, "sd": 1}, "truth": 0.2}},
    "models": {"line": {"formula": "10 + b * x"}, "flat": {"formula": "10"}},
    "sweep": SWEEP | {"precisions": {"ruler": 1.0}},
}


def compute_exact_log_b(repeats):
    """With every reading as a row of its own."""
    x = np.repeat([1.0, 2, 3], repeats)
    line = stats.multivariate_normal(cov=np.eye(len(x)) + np.outer(x, x))
    return line.logpdf(0.2 * x) - stats.norm.logpdf(0.2 * x).sum()


def test_four_repeats_equal_half_the_error():
    options = QUICK | {"largest": 31, "step": 10, "replicates": 100}
    repeated = bf.sweep(timers={"timer": 0.1}, repeats=4, **options)
    finer = bf.sweep(timers={"timer": 0.05}, **options)
    assert repeated.to_dict()["curves"] == finer.to_dict()["curves"]
    assert repeated.to_dict()["power"] == finer.to_dict()["power"]
    assert "period_err=0.05 s" in str(repeated)
    assert "--repeats 4" in repeated.report.command


def test_curve_and_required_repeats_match_closed_form():
    result = bf.sweep(LINE, repeats=9, **QUICK)
    (curve,) = result.curves
    assert curve.log_b[-1] == pytest.approx(compute_exact_log_b(9), abs=4 * curve.log_b_err[-1])
    expected = next(count for count in range(1, 100) if compute_exact_log_b(count) >= 5)
    assert compute_exact_log_b(expected) > 5 + 6 * QUICK["tol"], "the margin could add a repeat"
    assert result.required_repeats == {"ruler": expected}
    assert f"{expected} with “ruler”" in " ".join(result.report.conclusion)


def test_repeated_counts_are_rows():
    study = LINE | {"quantities": {"x": {}, "y": {"unit": "counts"}}, "sweep": SWEEP}
    cell = build_sweep_config(bf.load_study(study), None, ("line", "flat"), {}, 2).widest_cell
    assert cell.build_noise_free_data("line").columns["x"].value.tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    "function",
    [
        lambda n: n - 0.5,
        lambda n: n - 2,
        lambda n: 0.03 * n - 0.5 * math.log(n) - 5,
        lambda n: math.log(n) - 5,
        lambda n: n - 1000,
        lambda n: -1 / n,
    ],
)
def test_search_agrees_with_linear_scan(function):
    expected = next((n for n in range(1, 1001) if function(n) >= 0), None)
    assert find_first_nonnegative(function, 1000) == expected


def test_report_says_when_step_caps_points():
    capped, uncapped = (bf.sweep(LINE, points=count, **QUICK) for count in (10, 2))
    assert "up to 3 measures only 3 values" in " ".join(str(capped).split())
    assert " caps " not in str(uncapped)


@pytest.mark.parametrize("repeats", [0, -1, 2.5, 10**6])
def test_invalid_repeats_raise(repeats):
    with pytest.raises(bf.InputError, match="repeats must be from 1"):
        bf.sweep(repeats=repeats)
