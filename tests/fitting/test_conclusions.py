"""What a conclusion says about misfits, ties, priors, and the analysis that a sweep assumes."""

import json
import shlex

import numpy as np
import pytest
from sweep_studies import compute_period

import bayesfactor as bf
from bayesfactor.cli import main
from bayesfactor.design.thresholds import find_threshold
from bayesfactor.formatting import format_to_precision
from bayesfactor.report.plot import Plot

X = np.arange(1.0, 9)
QUICK_SWEEP = {"jobs": 1, "progress": False, "precision_map": False}


@pytest.fixture(autouse=True)
def blank_figures(monkeypatch):
    monkeypatch.setattr(Plot, "_render", lambda *_, **__: b"figure")


def compare_formulas(y, priors, models, y_err=0.1):
    study = {
        "observed": "y",
        "quantities": {"x": {}, "y": {}},
        "parameters": {name: {"prior": prior} for name, prior in priors.items()},
        "models": models,
    }
    return bf.compare({"x": X, "y": y, "y_err": y_err}, study=study, noise="stated", tol=0.05)


@pytest.mark.parametrize(("curvature", "has_misfit"), [(0, False), (0.1, True)])
def test_verdict_reports_failed_fit_check(curvature, has_misfit):
    y, priors = 2 * X + curvature * X**2, {"a": {"mean": 0, "sd": 5}}
    report = compare_formulas(y, priors, {"line": "a * x", "flat": "a"}).report
    verdict = report.conclusion[0].split(". ")[0]
    assert verdict.startswith("There is strong evidence for line")
    assert ("but line fails its fit check" in verdict) == has_misfit
    assert ('class="conclusion misfit"' in report.html()) == has_misfit


def test_conclusion_quotes_each_tied_estimate():
    lengths = np.linspace(0.4, 1, 7)
    data = {"length": lengths, "period": compute_period("exact", np.radians(15), 9.81, lengths)}
    result = bf.compare(data | {"period_err": 0.0005}, settings={"angle": "15 deg"}, tol=0.05)
    assert "exact model gives g = 9.810" in result.report.conclusion[0]
    assert "small-angle model gives g = 9.726" in result.report.conclusion[0]


@pytest.mark.parametrize(
    ("x0", "expected"),
    [
        (2, "about half of its prior, which includes the best fit of square."),
        (0, "about half of its prior. That"),
    ],
)
def test_conclusion_reports_undefined_prior_region(x0, expected):
    priors = {"n": {"mean": 2, "sd": 1}, "x0": {"mean": 1, "sd": 5}}
    models = {"power": "(x - x0)^n", "square": "(x - x0)^2"}
    conclusion = compare_formulas((X - x0) ** 2, priors, models).report.conclusion[0]
    assert f"The power model has no value on {expected}" in conclusion
    assert "square model has no value" not in conclusion


@pytest.mark.parametrize(
    ("slope_prior", "expected"),
    [
        (
            {"family": "uniform", "low": 0, "high": 2},
            "a and b in line depend on the prior's limit a ≤ 2,",
        ),
        ({"family": "log-uniform", "low": 2.1, "high": 1e3}, "limit a ≥ 2.1,"),
        ({"mean": 0, "sd": 5, "above": 2.1}, "limit a ≥ 2.1,"),
        ({"family": "uniform", "low": 0, "high": 2.1}, None),
        ({"family": "log-uniform", "low": 1e-3, "high": 1e3}, None),
        ({"mean": 0, "sd": 5, "above": 2}, None),
    ],
)
def test_conclusion_reports_estimate_at_prior_limit(slope_prior, expected):
    priors = {"a": slope_prior, "b": {"mean": 0, "sd": 5}}
    result = compare_formulas(2 * X, priors, {"line": "a * x + b", "flat": "b"})
    conclusion = result.report.conclusion[0]
    assert expected in conclusion if expected else "limit" not in conclusion


def test_value_far_below_error_keeps_significant_digits():
    assert [format_to_precision(value, 11) for value in (0.00347, 32.4, 0)] == ["0.0035", "32", "0"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x**4,
        np.log,
        np.sqrt,
        lambda x: np.tanh((x - 9) / 4),
        lambda x: (x - 9) ** 3 + 20 * x,
    ],
    ids=["quartic", "log", "sqrt", "sigmoid", "cubic"],
)
@pytest.mark.parametrize("design_count", [2, 3, 4, 6, 16])
def test_threshold_interval_covers_true_crossing(function, design_count):
    designs = np.linspace(1, 16, design_count)
    curve = function(designs)
    for crossing in np.linspace(1.1, 15.9, 75):
        threshold = find_threshold(designs, curve, curve, curve, function(crossing))
        assert -threshold.minus - 1e-9 <= crossing - threshold.value <= threshold.plus + 1e-9


def test_threshold_interval_narrows_on_fine_grid():
    designs = np.arange(1.0, 20)
    threshold = find_threshold(designs, *[designs**4] * 3, 12.85**4)
    assert threshold.minus + threshold.plus < 0.05


def test_coarse_sweep_interval_covers_fine_threshold():
    result = bf.sweep(timers={"p": 0.005}, largest=16, step=5, points=2, **QUICK_SWEEP)
    threshold = result.curves[0].thresholds["strong"]
    assert threshold.value - threshold.minus < 8.13 < threshold.value + threshold.plus


@pytest.mark.parametrize(
    "options",
    [
        {
            "settings": {"length": "80±0.2 cm"},
            "timers": {"phone": 0.03},
            "periods": 20,
            "largest": 20,
        },
        {"study": "water-clock", "timers": {"jug": 30}, "largest": 2},
    ],
    ids=["pendulum", "water-clock"],
)
def test_printed_compare_command_reproduces_sweep(options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result = bf.sweep(step=options["largest"], tol=0.01, **options, **QUICK_SWEEP)
    (curve,) = result.curves
    config = curve.config
    columns = config.widest_cell.build_noise_free_data(config.models[0]).columns
    names = config.settings.design, config.study.observed
    rows = np.column_stack([columns[name].value for name in names]) * [1, options.get("periods", 1)]
    np.savetxt("DATA.csv", rows, delimiter=",", header=",".join(names), comments="")
    (command,) = (line for line in str(result).splitlines() if line.startswith("bayesfactor "))
    assert main([*shlex.split(command)[1:], "--json"]) == 0
    models = json.loads(capsys.readouterr().out)["models"]
    true, rival = (models[model] for model in config.models)
    error = np.linalg.norm([true["log_z_err"], rival["log_z_err"], curve.log_b_err[-1]])
    assert true["log_z"] - rival["log_z"] == pytest.approx(curve.log_b[-1], abs=4 * error)


def test_count_sweep_assumes_no_error_bars():
    study = {
        "observed": "n",
        "quantities": {"t": {"unit": "s"}, "n": {"unit": "counts"}},
        "parameters": {"tau": {"prior": {"mean": 20, "sd": 3}, "unit": "s", "truth": 20}},
        "models": {"decay": "100 * exp(-t / tau)", "flat": "100 + 0 * t / tau"},
        "sweep": {"design": "t", "first": 0, "last": 4, "step": 2},
    }
    result = bf.sweep(study, tol=0.05, jobs=1, progress=False)
    assert result.precision_map is None
    assert result.report.conclusion[-1].endswith("--study STUDY.toml --models decay,flat")


def test_warning_reports_estimate_in_prior_tail():
    study = {
        "observed": "y",
        "quantities": {"x": {}, "y": {}},
        "parameters": {"a": {"prior": {"mean": 0, "sd": 1}}},
        "models": {"line": "a * x"},
    }
    data = {"x": [1, 2, 3, 4], "y": [4.0, 8.01, 11.99, 16.0], "y_err": 0.01}
    (warning,) = bf.fit(data, study=study).report.warnings
    assert "lies far out in its prior" in warning
