"""`compare` and `fit`, from a file to a verdict."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bayesfactor as bf
from bayesfactor.cli import main
from bayesfactor.fitting import noise_selection, sampling

LENGTH = {"length": "0.95±0.001 m"}
ANGLES = np.arange(4.0, 44, 4)
ERROR = 0.004
QUICK = {"settings": LENGTH, "tol": 0.05}


def compute_exact_period(angle, g=9.81):
    return 4 * np.sqrt(0.95 / g) * special.ellipk(np.sin(np.radians(angle) / 2) ** 2)


def simulate_swings(angle=ANGLES, errors=True):
    period = compute_exact_period(angle) + np.random.default_rng(0).normal(0, ERROR, len(angle))
    return {"angle": angle, "period": period} | ({"period_err": ERROR} if errors else {})


def has_warning(outcome):
    return " ".join(outcome.report.warnings)


def build_line_study(**models):
    parameters = {name: {"prior": {"mean": 0, "sd": 5}} for name in "ab"}
    quantities = {"x": {}, "y": {}}
    return {"observed": "y", "quantities": quantities, "parameters": parameters, "models": models}


X = np.linspace(1, 5, 12)
LINE = {"x": X, "y": 2 * X + 1 + np.random.default_rng(0).normal(0, 0.1, 12), "y_err": 0.1}


def test_compare_evidences_match_dense_quadrature():
    data = simulate_swings()
    result = bf.compare(pd.DataFrame(data), settings=LENGTH)
    grid = np.linspace(9.3, 10.1, 401)
    for model, angle in (("exact", ANGLES), ("small-angle", 0 * ANGLES)):
        heights = stats.invgamma(3.449853, scale=14.877566).logpdf(grid)
        for index, g in enumerate(grid):
            mean = compute_exact_period(angle, g)
            covariance = ERROR**2 * np.eye(len(mean)) + np.outer(mean, mean) * (0.001 / 1.9) ** 2
            heights[index] += stats.multivariate_normal(mean, covariance).logpdf(data["period"])
        run = result.runs[model]
        truth = np.log(integrate.trapezoid(np.exp(heights), grid))
        assert run.log_z == pytest.approx(truth, abs=4 * run.log_z_err)
    assert (result.best, result.strength, has_warning(result)) == ("exact", "strong", "")
    assert result.to_dict()["noise"] == "stated"


def test_compare_command_writes_files_and_prints_command_line(tmp_path, capsys):
    path, out = tmp_path / "my data.csv", tmp_path / "out"
    pd.DataFrame(simulate_swings()).to_csv(path, index=False)
    ending = ["--json", "--out", str(out)]
    assert main(["compare", str(path), "--set", "length=95+-0.1 cm", *ending]) == 0
    first = json.loads(capsys.readouterr().out)
    assert first["rows"] == len(ANGLES)
    g = first["models"]["exact"]["parameters"]["g"]
    assert g["mean"] == pytest.approx(9.81, abs=3 * g["sd"])
    assert bf.load(out / "chains/exact.h5").log_z == first["models"]["exact"]["log_z"]
    assert "Diagnostics" in (out / "report.html").read_text(encoding="utf-8")
    assert (out / "sensitivity.png").exists()
    assert main([*shlex.split(first["command"])[1:], *ending]) == 0
    assert json.loads(capsys.readouterr().out) == first


@pytest.mark.parametrize("errors", [True, False])
@pytest.mark.parametrize("rows", [[7], [3, 8]])
def test_compare_reports_outliers_and_keeps_verdict(errors, rows):
    data = simulate_swings(errors=errors)
    data["period"][rows] /= 2
    result = bf.compare(data, **QUICK)
    actual = result.to_dict()
    assert actual["outlier_lines"] == [row + 1 for row in rows]
    assert (actual["noise"], actual["rows"], result.best) == ("student-t", len(ANGLES), "exact")
    assert result.strength in ("moderate", "strong")
    assert result.runs["exact"].posterior["g"].mean() == pytest.approx(9.81, abs=0.05)
    assert actual["superseded"]["noise"] == ("stated" if errors else "inferred")


def test_compare_detects_outlier_that_passes_chi_square():
    angle = np.append(np.linspace(1, 3, 150), 12)
    period = compute_exact_period(0 * angle) + np.append(
        np.resize([ERROR, -ERROR], 150) * 0.9, -0.025
    )
    data = {"angle": angle, "period": period, "period_err": ERROR}
    assert bf.compare(data, noise="stated", **QUICK).strength == "strong"
    result = bf.compare(data, **QUICK)
    assert result.to_dict()["superseded"]["models"]["small-angle"]["fit_probability"] > 0.01
    assert result.to_dict()["outlier_lines"] == [151]
    assert result.strength != "strong"


def test_compare_infers_noise_and_log_b_is_unit_invariant():
    data = simulate_swings(np.repeat(ANGLES, 3), errors=False)
    result = bf.compare(data, tol=0.05)
    assert (result.to_dict()["noise"], list(result.runs["exact"].posterior)) == (
        "inferred",
        ["T0", "scatter"],
    )
    scatter = result.runs["exact"].posterior["scatter"]
    assert scatter.mean() == pytest.approx(ERROR, abs=3 * scatter.std())
    other = {"angle (rad)": np.radians(data["angle"]), "period (ms)": 1000 * data["period"]}
    assert bf.compare(other, tol=0.05).log_b == pytest.approx(
        result.log_b, abs=6 * result.log_b_err
    )


def test_compare_does_not_favour_constant_for_equal_readings():
    angle = np.arange(1.0, 13)
    data = {"angle": angle, "period": compute_exact_period(angle).round(2) + 0.01 * (angle == 6)}
    result = bf.compare(data, noise="student-t", **QUICK)
    assert result.runs["small-angle"].posterior["scatter"].min() > 0.999 * 0.01 / np.sqrt(12)
    assert result.strength != "strong"


def test_compare_falls_back_to_student_t_on_paper_table():
    result = bf.compare(tol=0.05)
    actual = result.to_dict()
    assert (result.best, result.log_b) == ("exact", pytest.approx(10, abs=0.5))
    assert actual["models"]["exact"]["parameters"]["g"]["mean"] == pytest.approx(9.82, abs=0.005)
    assert actual["superseded"]["models"]["exact"]["log_z"] == pytest.approx(-920.2862, abs=0.2)
    assert "does not fit within the stated errors" in has_warning(result)
    assert actual["notes"][0].startswith("Read 6 rows from pendulum.csv")


def test_compare_reports_rejected_models_despite_tie():
    result = bf.compare(simulate_swings(), models="exact,lima-arun,small-angle", **QUICK)
    assert result.strength == "inconclusive"
    assert "strong evidence against small-angle." in result.report.conclusion[0]


def test_compare_explains_inconclusive_single_amplitude():
    result = bf.compare(simulate_swings(np.full(8, 10.0)), **QUICK)
    assert result.strength == "inconclusive"
    assert "differ only by a rescaling of g" in result.report.conclusion[0]


@pytest.mark.parametrize(
    ("factor", "errors", "message"),
    [
        (10, True, "100 times too small.*periods=10 would"),
        (0.5, True, "4 times too large.*periods=0.5 would"),
        (1000, False, "1000000 times too small.*units"),
    ],
)
def test_compare_rejects_implausible_factor_before_sampling(factor, errors, message, monkeypatch):
    monkeypatch.delattr(noise_selection, "sample_all_models")
    data = {
        k: v * (1 if k == "angle" else factor) for k, v in simulate_swings(errors=errors).items()
    }
    with pytest.raises(bf.InputError, match=message):
        bf.compare(data, **QUICK)


def test_compare_rejects_implausible_factor_with_several_parameters():
    data = simulate_swings() | {"period": 2 * simulate_swings()["period"]}
    with pytest.raises(bf.InputError, match=r"4 times too small.*periods=2 would"):
        bf.compare(data, models="exact,quadratic", **QUICK)


def test_compare_suggests_no_period_count_if_unit_is_assumed():
    centimetres = np.linspace(10, 80, 8)
    data = {"length": centimetres, "time (s)": 5 * 2 * np.pi * np.sqrt(centimetres / 981)}
    with pytest.raises(bf.InputError, match=r"no unit for length\. .* Say periods=N"):
        bf.compare(data)


def test_compare_keeps_gaussian_noise_if_outlier_has_no_effect():
    x = np.linspace(1, 5, 100)
    y = 2 * x + 1 + np.resize([0.1, -0.1], 100)
    y[50] += 0.5
    actual = bf.fit({"x": x, "y": y}, study=build_line_study(line="a*x + b")).to_dict()
    assert (actual["noise"], actual["outlier_lines"]) == ("inferred", [51])
    assert actual["mode"]["a"] == pytest.approx(np.polyfit(x, y, 1)[0], abs=1e-4)


def test_compare_warns_of_mismatch_and_accepts_expect():
    result = bf.compare(simulate_swings(), settings={"length": 0.78}, tol=0.05)
    assert result.best == "exact"
    assert "18% below the expected 9.81" in has_warning(result)
    moon = bf.compare(
        simulate_swings(), settings={"length": 0.157}, expect={"g": "162 cm/s^2"}, tol=0.05
    )
    assert (moon.best, has_warning(moon)) == ("exact", "")


def test_compare_without_angles_returns_fit():
    length = np.linspace(0.2, 1, 9)
    data = {"length": length, "period": 2 * np.pi * np.sqrt(length / 9.81), "period_err": ERROR}
    result = bf.compare(data)
    assert result.report.conclusion[0].startswith("No verdict")
    assert result.mode["g"] == pytest.approx(9.81, abs=0.001)


def test_compare_reports_residual_trend_of_best_model():
    x = np.linspace(0, 5, 40)
    result = bf.compare({"x": x, "y": x**2}, study=build_line_study(p="a*x", q="a*x + b"), tol=0.05)
    assert "residuals follow a trend with x" in has_warning(result)


def test_compare_accepts_function_and_parameterless_models():
    result = bf.compare(
        LINE, study=build_line_study(fixed="2*x + 1", free=lambda x, a, b: a * x + b)
    )
    design = np.column_stack([X, np.ones(12)])
    free = stats.multivariate_normal(cov=25 * design @ design.T + 0.01 * np.eye(12))
    truth = stats.norm(2 * X + 1, 0.1).logpdf(LINE["y"]).sum() - free.logpdf(LINE["y"])
    assert (result.best, result.log_b) == ("fixed", pytest.approx(truth, abs=4 * result.log_b_err))


def test_compare_is_independent_of_job_count(monkeypatch):
    monkeypatch.setattr(sampling, "MIN_PARALLEL_ROW_COUNT", 0)
    assert (
        bf.compare(simulate_swings(), jobs=2, **QUICK).log_b
        == bf.compare(simulate_swings(), jobs=1, **QUICK).log_b
    )


def test_fit_matches_least_squares():
    result = bf.fit(LINE, study=build_line_study(line="a*x + b"))
    design = np.column_stack([X, np.ones(12)]) / 0.1
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 25)
    means, sds = covariance @ design.T @ LINE["y"] / 0.1, np.sqrt(np.diag(covariance))
    for name, mean, sd in zip("ab", means, sds, strict=True):
        row = result.run.posterior.summary[name]
        assert row.mean == pytest.approx(mean, abs=4 * row.mcse)
        assert result.mode[name] == pytest.approx(mean, abs=0.002 * sd)
    assert "ESS/s" in str(result)
    assert not has_warning(result)


@pytest.mark.parametrize(
    ("formula", "note"),
    [
        ("a^2 / b * x + 1", "combination a²/b = "),
        ("(a - 2*b) * x + 1", "combination a − 2·b = "),
        ("(a + exp(b / 5)) * x + 1", "a combination of a and b"),
        ("a * x + 1 + 0 * b", "nothing about b"),
    ],
)
def test_fit_reports_identifiable_combination(formula, note):
    study = build_line_study(model=formula)
    study["parameters"] = {
        name: {"prior": {"family": "gamma", "low": 0.1, "high": 9}} for name in "ab"
    }
    assert note in has_warning(bf.fit(LINE, study=study))


def test_fit_uses_measurement_as_prior_of_inferred_input():
    result = bf.fit(simulate_swings(), settings=LENGTH, infer="length")
    assert result.run.posterior["length"].std() == pytest.approx(0.001, rel=0.05)
    assert "g/length" in has_warning(result)


@pytest.mark.parametrize("noise", ["stated", "student-t"])
def test_fit_reports_combination_with_imprecise_input(noise):
    assert "g/length" in has_warning(
        bf.fit(simulate_swings(), settings={"length": "0.95±0.05"}, noise=noise)
    )


def test_fit_reports_chains_and_mode_with_units(tmp_path):
    result = bf.fit(simulate_swings(), settings=LENGTH, out=tmp_path)
    assert f"highest at g = {result.mode['g']:.3f} m/s²." in str(result)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"fit", "corner", "traces"}


def test_compare_distinguishes_rolling_from_sliding():
    result = bf.compare(study="incline", models="rolling,sliding,rolling-hoop", tol=0.05)
    assert (result.best, result.strength) == ("rolling", "strong")
    start = result.runs["rolling"].posterior["t0"]
    assert start.mean() == pytest.approx(0.3, abs=3 * start.std())


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (simulate_swings(), {"noise": "studnt"}, "Did you mean student-t"),
        (simulate_swings(), {"models": "exact"}, "two models or more"),
        (simulate_swings(), {"models": "exact,kid-fogg"}, "Did you mean kidd-fogg"),
        (simulate_swings(), {"infer": "angle"}, "from 4 to 40 deg, differ too much"),
        (
            simulate_swings(),
            {"infer": "length", "settings": {"length": "0.95±0 m"}},
            "with an error",
        ),
        (simulate_swings(), {"tol": 0}, "tol must be"),
        (simulate_swings(errors=False), {"noise": "stated"}, "needs error bars"),
        ({"angle": [10], "period": [1.9]}, {}, "noise can't be inferred"),
        ({"angle": [5, 10], "period": [1.9, 1.9]}, {}, "every period is the same"),
        (LINE, {"study": build_line_study(p=lambda x, a: float(a * x), q="a")}, "use numpy"),
        (
            LINE,
            {"study": build_line_study(p=lambda x, a: np.zeros(7), q="a")},
            "element by element",
        ),
        (
            LINE | {"y": -X},
            {"study": build_line_study(p="b", q="a"), "noise": "lognormal"},
            "line 1",
        ),
    ],
)
def test_compare_invalid_input_raises(data, options, message):
    with pytest.raises(bf.InputError, match=message):
        bf.compare(data, **options)
