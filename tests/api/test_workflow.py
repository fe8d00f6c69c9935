"""The five-step workflow, on the pendulum paper's data and on users' own."""

import csv
import json
import shlex

import numpy as np
import pytest

import bayesfactor as bf
from bayesfactor.cli import main
from bayesfactor.fitting.problem import build_problem
from bayesfactor.report.validation.sections import FIGURES
from bayesfactor.validation.calibration import calibrate_models

QUICK = {"simulations": 20, "jobs": 1}
SIGMAS = 4
# By one-dimensional quadrature: g, its standard deviation, and ln Z.
QUADRATURE = {
    ("first five rows", "exact"): (9.8185, 0.0028, 23.0271),
    ("first five rows", "small-angle"): (9.7148, 0.0027, -265.2480),
    ("all six rows", "exact"): (9.8269, 0.0025, 1.5017),
    ("all six rows", "small-angle"): (9.6734, 0.0025, -933.5989),
    ("shared length", "exact"): (9.8270, 0.0061, -920.2862),
    ("shared length", "small-angle"): (9.6740, 0.0060, -31404.2074),
}
ROUNDING = 5e-5
SPRING = {
    "observed": "stretch",
    "quantities": {"load": {"unit": "N"}, "stretch": {"unit": "m"}},
    "parameters": {
        "k": {"unit": "N/m", "prior": {"family": "log-normal", "low": 1, "high": 1000}},
        "give": {"prior": {"mean": 0, "sd": 0.1}},
    },
    "models": {"hooke": "load / k", "=soft $<b>": "load / k * (1 + give * load)"},
}


def simulate_spring_data(rows, give=0.0, error=0.002):
    load = np.linspace(0, 5, rows)
    stretch = load / 20 * (1 + give * load) + np.random.default_rng(0).normal(0, error, rows)
    return {"load (N)": load, "stretch (m)": stretch}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("workflow")


@pytest.fixture(scope="module")
def paper(directory):
    return bf.workflow(out=directory, **QUICK)


@pytest.mark.parametrize(("reading", "model"), QUADRATURE)
def test_workflow_estimates_g_for_each_paper_variant(paper, reading, model):
    mean, sd, log_z = QUADRATURE[reading, model]
    actual = paper.to_dict()["paper"][reading][model]
    g = actual["parameters"]["g"]
    assert g["mean"] == pytest.approx(mean, abs=SIGMAS * g["mcse"] + ROUNDING)
    assert g["sd"] == pytest.approx(sd, abs=SIGMAS * sd / np.sqrt(g["ess_tail"]) + ROUNDING)
    assert actual["log_z"] == pytest.approx(log_z, abs=SIGMAS * actual["log_z_err"] + ROUNDING)


def test_workflow_explains_differences_from_paper(paper):
    text = " ".join(str(paper).split())
    for phrase in ("9.818 ± 0.003", "9.715 ± 0.001", "g = 9.869", "9.811 to 9.824", "± 0.0061"):
        assert phrase in text


def test_workflow_runs_paper_steps(paper):
    for step in paper.steps.values():
        trial = step.on_pseudodata
        g = trial.run.posterior.summary["g"]
        assert g.mean == pytest.approx(9.80665, abs=SIGMAS * g.mcse)
        assert trial.problem.likelihood.row_count == 5
        assert trial.check.fits
        assert not step.on_data.check.fits
        # The paper expects periods "between approximately 1 and 5 seconds".
        assert 0.5 < step.prior_check.low < 1.5 and 4 < step.prior_check.high < 6
    result = paper.to_dict()
    assert (result["best"], result["strength"], result["noise"]) == ("exact", "strong", "student-t")
    assert paper.trusted


def test_workflow_saves_and_labels_figures(paper, directory):
    for name in (*FIGURES, "ranks", "residuals"):
        assert (directory / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (directory / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    axes = paper.plots["figure6_posterior"].figure.axes[0]
    marks = np.quantile(paper.steps["exact"].on_data.run.posterior["g"], [0.16, 0.5, 0.84])
    assert [line.get_xdata()[0] for line in axes.lines] == [*marks, 9.80665]
    assert (axes.get_xlabel(), "exact" in axes.get_title()) == ("g (m/s²)", True)


def test_workflow_command_writes_water_clock_replicates(tmp_path, capsys):
    words = "workflow --study water-clock --models t-squared --simulations 20 --jobs 1 --json"
    assert main([*words.split(), "--out", str(tmp_path)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert "best" not in result
    assert result["steps"]["t-squared"]["posterior_check"]["fits"]
    with (tmp_path / "replicates.csv").open() as file:
        lines = list(csv.DictReader(file))
    assert len(lines) == 100 * 25
    residuals = [float(r["water_rep"]) - 84.383 * float(r["distance"]) ** 0.5 for r in lines]
    # At g = 9.8311 and sigma = 3.2573 ± 0.4938, a replicate's mean varies by 0.93 g.
    assert np.mean(residuals) == pytest.approx(0, abs=SIGMAS * 0.93 / 10)
    assert np.std(residuals) == pytest.approx(np.hypot(3.295, 0.66), abs=SIGMAS * 0.075)

    assert main([*shlex.split(result["command"])[1:], "--json", "--out", str(tmp_path)]) == 0
    assert json.loads(capsys.readouterr().out)["steps"] == result["steps"]


def test_workflow_accepts_study_without_truths_or_errors():
    result = bf.workflow(simulate_spring_data(30, give=0.05), study=SPRING, **QUICK)
    hooke, soft = result.steps["hooke"], result.steps["=soft $<b>"]
    assert result.to_dict()["best"] == "=soft $<b>"
    assert soft.on_data.check.fits
    assert hooke.on_data.check.trend < 0.01 < hooke.on_data.check.size
    give = soft.on_data.run.posterior.summary["give"]
    assert soft.truth["give"] == pytest.approx(0.05, abs=SIGMAS * give.sd)
    assert "<b>" not in result.report.html()
    assert "\n=soft" not in result.report.files["replicates.csv"]


def test_workflow_on_user_data_inherits_no_paper_settings():
    data = {"angle (deg)": [5, 15, 25, 35], "period (s)": [2.001, 2.009, 2.024, 2.048]}
    result = bf.workflow(data, settings={"period_err": "0.001 s"}, **QUICK)
    assert not result.paper
    assert list(result.steps["exact"].truth) == ["T0"]
    assert [step.on_data.check.fits for step in result.steps.values()] == [True, False]


def test_workflow_checks_every_row_of_long_file():
    data = simulate_spring_data(5000)
    data["stretch (m)"][1234] += 0.02
    options = {"settings": {"stretch_err": 0.002}, "models": "hooke", "noise": "stated"}
    result = bf.workflow(data, study=SPRING, **options, **QUICK)
    step = result.steps["hooke"]
    assert (
        step.on_pseudodata.problem.likelihood.row_count == len(step.on_data.check.replicates) == 200
    )
    assert step.on_data.check.worst_row < 1e-6
    assert "Validation uses 200 rows" in " ".join(str(result).split())


def test_workflow_validates_large_input_error_only_if_integrated():
    study = SPRING | {"models": {"steep": "exp(load) / k"}}
    data = {"load": [1.0, 2, 3, 4, 5, 6], "stretch": [0.14, 0.37, 1.0, 2.7, 7.4, 20]}
    settings = {"load_err": 1.5, "stretch_err": 0.01}
    result = bf.workflow(data, study=study, settings=settings, noise="stated", **QUICK)
    assert not result.steps["steep"].calibration.failures
    assert "load integrated numerically" in " ".join(str(result).split())

    linearized = build_problem(bf.load_study(study), "steep", result.results.data, first_order=True)
    rngs = {"steep": np.random.default_rng(0)}
    assert calibrate_models({"steep": linearized}, 100, rngs)["steep"].failures


def test_workflow_reports_single_row_as_untested():
    data = {"load": [1.0], "stretch": [0.05], "stretch_err": [0.001]}
    result = bf.workflow(data, study=SPRING, models="hooke", **QUICK)
    assert "too few rows to be tested" in result.report.conclusion[-1]


@pytest.mark.parametrize("simulations", [0, 19, 2.5, 10**9])
def test_workflow_invalid_simulation_count_raises_before_sampling(tmp_path, simulations):
    with pytest.raises(bf.InputError, match="simulations must be"):
        bf.workflow(simulations=simulations, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_workflow_implausible_units_raise():
    data = {"distance (m)": [100, 200, 300, 400], "water (g)": [85, 119, 147, 168]}
    with pytest.raises(bf.InputError, match="100 times too large"):
        bf.workflow(data, study="water-clock", models="t-squared", **QUICK)


def test_workflow_is_equal_for_study_name_and_loaded_study():
    by_name, loaded = (
        bf.workflow(study=study, simulations=20, jobs=1).to_dict()
        for study in ("pendulum", bf.load_study("pendulum"))
    )
    assert "paper" in loaded
    assert loaded == by_name
