import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sweep_studies import (
    compute_pendulum_log_b,
    compute_period,
    compute_spring_log_b,
    list_angles,
    write_spring,
)

import bayesfactor as bf
from bayesfactor.api import sweep as api
from bayesfactor.api.reproduce import PAPER_FILES
from bayesfactor.cli import main
from bayesfactor.design.thresholds import find_last_upcrossing, find_minimum_design, find_threshold
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

QUICK = {"jobs": 1, "progress": False, "precision_map": False}


def read_csv_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("convention", ["shared-length", "as-written"])
def test_sweep_curves_match_independent_quadrature(convention):
    result = bf.sweep(timers={"gate": 0.02}, largest=16, convention=convention, **QUICK)
    (curve,) = result.curves
    exact = np.concatenate(
        [
            compute_pendulum_log_b(
                theta, compute_period("exact", theta), 0.002, convention == "shared-length"
            )
            for theta in map(list_angles, range(2, 17))
        ]
    )
    chi_square = (((curve.log_b - exact) / curve.log_b_err) ** 2).sum()
    assert 1e-4 < stats.chi2(len(exact)).cdf(chi_square) < 1 - 1e-4
    assert curve.log_b_err.max() < 0.005
    assert result.trusted
    strong = {"shared-length": 12.85, "as-written": 13.10}[convention]
    assert curve.thresholds["strong"].value == pytest.approx(strong, abs=0.03)
    advised = int(re.search(r"at least (\d+) deg for strong", result.report.conclusion[0])[1])
    assert exact[advised - 2] >= 5 > exact[advised - 3]


def test_reproduce_writes_paper_tables(tmp_path, monkeypatch):
    # Only the designs on either side of each threshold, to keep the test short.
    near = np.array([7.0, 8, 9, 10, 13, 15, 16, 44, 45])
    monkeypatch.setattr("bayesfactor.design.grid.SweepConfig.design_values", near)
    assert bf.reproduce(jobs=1, out=tmp_path, progress=False).trusted
    actual = {
        (row["convention"], row["timer"], row["evidence"]): row["angle_deg"]
        for row in read_csv_rows(tmp_path / "thresholds.csv")
    }
    for cell, angle, allowed in [
        (("published", "photodiode", "weak"), 7.87, 0.03),
        (("published", "photodiode", "strong"), 9.92, 0.03),
        (("published", "accelerometer", "strong"), 15.69, 0.03),
        (("published", "stopwatch", "moderate"), 44.86, 0.15),
        (("as-written", "photodiode", "strong"), 8.44, 0.03),
        (("shared-length", "photodiode", "strong"), 7.14, 0.03),
    ]:
        assert float(actual[cell]) == pytest.approx(angle, abs=allowed)
    assert actual["published", "stopwatch", "strong"] == ""
    table = (tmp_path / "table4.md").read_text(encoding="utf-8")
    assert "| photodiode | 10° | 10° | 10° | 5° |" in table
    assert "| accelerometer | 15° | 15° | 15° | 15° |" in table
    assert "| stopwatch | 45° | 45° | 45° | 45° |" in table
    assert "reconstruction" in table
    assert {path.name for path in tmp_path.glob("[!.]*.*")} == api.COMMON_FILES | PAPER_FILES
    assert bf.load(tmp_path / "chains/published/stopwatch/45-exact.h5").converged


def test_sweep_depends_on_seed_but_not_on_jobs_or_grid():
    options = {"timers": {"gate": 0.02}, "largest": 4, "replicates": 20, "progress": False}
    one = bf.sweep(jobs=1, **options).to_dict()
    np.testing.assert_equal(bf.sweep(jobs=2, **options).to_dict(), one)
    log_b = one["curves"][0]["log_b"]
    others = bf.sweep(timers={"eye": 1, "gate": 0.02}, largest=3, **QUICK)
    assert others.curves[1].log_b.tolist() == log_b[:2]
    assert bf.sweep(timers={"gate": 0.02}, largest=2, seed=1, **QUICK).curves[0].log_b != log_b[0]


def test_sweep_of_user_study_writes_precision_map(tmp_path):
    result = bf.sweep(write_spring(tmp_path), jobs=1, out=tmp_path / "out", progress=False)
    rows = read_csv_rows(tmp_path / "out/curves.csv")
    assert [row["max_stretch_m"] for row in rows] == ["0.2", "0.3", "0.4", "0.5"]
    designs = result.curves[0].designs
    for row, design in zip(rows, designs, strict=True):
        error = 4.5 * float(row["log_b_err"])
        assert float(row["log_b"]) == pytest.approx(compute_spring_log_b(design, 0.05), abs=error)
    mapped = [
        r for r in read_csv_rows(tmp_path / "out/precision_map.csv") if r["evidence"] == "strong"
    ]
    assert len(mapped) > 10
    for row in mapped:
        exact = np.array(
            [compute_spring_log_b(design, float(row["error_N"])) for design in designs]
        )
        expected = find_last_upcrossing(designs, exact, JEFFREYS_THRESHOLDS["strong"])
        assert float(row["stretch_m"] or "inf") == pytest.approx(expected, abs=1e-4)


def test_quadrature_check_detects_biased_sampler(monkeypatch):
    original = InferenceProblem.sample_evidence

    def biased(self, seed, tol):
        run = original(self, seed, tol)
        estimates = replace(run.ladder.estimates, log_z=run.log_z + 0.05)
        return replace(run, ladder=replace(run.ladder, estimates=estimates))

    monkeypatch.setattr(InferenceProblem, "sample_evidence", biased)
    result = bf.sweep(timers={"gate": 0.02}, largest=2, **QUICK)
    assert not result.trusted
    assert "quadrature differ" in result.report.warnings[0]
    assert "no recommendation" in result.report.conclusion[0]


def test_find_threshold_returns_last_upcrossing():
    designs, curve = np.arange(1.0, 6), np.array([0, 2, 0, 4, 8.0])
    threshold = find_threshold(designs, curve, curve - 0.4, curve + 0.8, 1, is_linear=True)
    assert (threshold.value, threshold.minus, threshold.plus) == pytest.approx((3.25, 0.2, 0.1))
    assert find_threshold(designs, curve, curve, curve, 9) is None
    assert find_threshold(designs, curve + 1, curve, curve + 2, 1).at_start


def test_find_minimum_design_is_conservative_on_coarse_grid():
    designs = np.array([5.0, 10, 15])
    for level in np.linspace(0.1, 20, 50):
        assert (find_minimum_design(designs, (designs / 7) ** 4, level) / 7) ** 4 >= level
    assert find_minimum_design(designs, np.array([6, 6, 4.99]), 5) is None


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--set", "length=-1±0.001 m"], "length"),
        (["--set", "length=1.2±5 m"], "error of length"),
        (["--timer", "gate=0"], "gate"),
        (["--timer", "gate=nan"], "nan"),
        (["--timer", "gate=3 kg"], "kg"),
        (["--max-angle", "180"], "180"),
        (["--min-angle", "50"], "smallest"),
        (["--convention", "publshed"], "published"),
        (["--models", "exact"], "two models"),
        (["--points", "1"], "points"),
        (["--step", "1e-6"], "limit"),
        (["--replicates", "0"], "replicates"),
        (["--replicates", "100000", "--step", "0.01"], "limit"),
        (["--jobs", "0"], "jobs"),
        (["--tol", "-1"], "tol"),
        (["--out", "earlier.txt/below"], "earlier.txt"),
    ],
)
def test_sweep_invalid_input_prints_one_line_before_sampling(
    options, named, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(api, "run_sweep", lambda *_: pytest.fail("the sweep began"))
    (tmp_path / "earlier.txt").write_text("kept")
    assert main(["sweep", "--out", ".", *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_precision_plot_has_numeric_ticks_and_separate_labels():
    timers = {"one": 0.03, "the same": 0.03, "nearly": 0.031}
    result = bf.sweep(timers=timers, largest=10, step=3, tol=0.05, jobs=1, progress=False)
    plot = result.plots["precision_map"]
    assert plot.png
    (axes,) = plot.figure.axes
    low, high = axes.get_xlim()
    shown = [
        tick.get_text() for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high
    ]
    assert shown == ["0.01", "0.02", "0.05", "0.1"]
    boxes = [text.get_window_extent() for text in axes.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1]
