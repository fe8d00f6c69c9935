import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import psutil
import pytest
from sweep_studies import SPRING, STIFFENING, write_spring

import bayesfactor as bf
from bayesfactor.report.document import Report
from bayesfactor.storage.manifest import UNFINISHED

QUICK = {"jobs": 1, "progress": False, "precision_map": False}
GRID = {"timers": {"gate": 0.02}, "largest": 17}
CELLS = 16
COMMAND = [sys.executable, "-m", "bayesfactor", "sweep", "--timer", "gate=0.02", "--max-angle"]
COMMAND += ["17", "--no-map", "--jobs", "2", "--json", "--out"]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(Report, "write", lambda *_: None)


@pytest.fixture(scope="module")
def unbroken():
    return bf.sweep(**GRID, **QUICK).to_dict()["curves"]


def list_records(out):
    return [path for path in out.glob("cells/**/*.json") if "repeats" not in path.parts]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_resumes(out, unbroken, cell_directory=None):
    kept = len(list_records(cell_directory or out))
    assert all(bf.load(path).converged for path in out.rglob("*.h5"))
    result = bf.sweep(**GRID, **QUICK, out=out)
    assert result.reused == kept
    assert result.to_dict()["curves"] == unbroken
    assert not list(out.rglob(UNFINISHED))


@pytest.mark.parametrize(
    ("sent", "finished"),
    [(signal.SIGKILL, 0), (signal.SIGKILL, 5), (signal.SIGKILL, CELLS), (signal.SIGINT, 3)],
)
def test_sweep_resumes_after_kill_and_leaves_no_worker(sent, finished, tmp_path, unbroken):
    with subprocess.Popen(
        [*COMMAND, tmp_path],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as sweep:
        wait_until(lambda: len(psutil.Process(sweep.pid).children()) >= 2)
        workers = psutil.Process(sweep.pid).children()
        wait_until(lambda: len(list_records(tmp_path)) >= finished)
        # A terminal sends Ctrl-C to every process; a kill reaches only the one.
        (os.killpg if sent == signal.SIGINT else os.kill)(sweep.pid, sent)
        wait_until(lambda: all(map(has_ended, workers)))
        errors = sweep.communicate(timeout=120)[1]
    assert sweep.returncode == (130 if sent == signal.SIGINT else -sent)
    assert "Traceback" not in errors
    assert "Warning" not in errors
    assert len(list_records(tmp_path)) >= finished
    assert_resumes(tmp_path, unbroken)


def test_sweep_on_full_disk_prints_one_line_and_keeps_cells(tmp_path, unbroken):
    bf.sweep(**GRID | {"largest": 4}, **QUICK, out=tmp_path)
    stopped = subprocess.run(
        [*COMMAND, tmp_path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert stopped.returncode == 2
    assert "can't write" in stopped.stderr.splitlines()[-1]
    assert "Traceback" not in stopped.stderr
    assert len(list_records(tmp_path / "previous/1")) == 3
    assert_resumes(tmp_path, unbroken, cell_directory=tmp_path / "previous/1")


def test_sweep_recomputes_corrupted_cell(tmp_path, unbroken):
    bf.sweep(**GRID, **QUICK, out=tmp_path)
    chains = tmp_path / "chains/shared-length/gate"
    (chains / "2-exact.h5").unlink()
    os.truncate(chains / "3-exact.h5", 1000)
    shutil.copy(chains / "5-exact.h5", chains / "4-exact.h5")
    os.truncate(tmp_path / "cells/noise-free/shared-length/gate/6.json", 50)
    with h5py.File(chains / "6-exact.h5") as held_by_a_notebook:
        result = bf.sweep(**GRID, **QUICK, out=tmp_path)
        assert held_by_a_notebook["posterior/g"][()].size
    assert result.reused == CELLS - 4
    assert result.to_dict()["curves"] == unbroken


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"tol": 0.04},
        {"timers": {"dial": 0.06}},
        {"models": "hooke,stiffening"},
        {"settings": {"stretch_err": "0.001"}},
        {"text": SPRING.replace("sd = 20", "sd = 21")},
        {"text": SPRING.replace("truth = 15", "truth = 14")},
        {"text": SPRING.replace('"k * stretch"', '"k * sin(stretch)"')},
        # The same data, as it agrees with the old function at the true b.
        {"code": STIFFENING.replace("b * stretch", "abs(b) * stretch")},
        # Equal at every probe point and posterior draw, so that only the source text differs.
        {"code": STIFFENING.replace("return", "return (abs(b - 15) < 1e-12) * (b != 15) +")},
        {"version": "99"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_sweep_recomputes_cells_of_changed_study(change, tmp_path, monkeypatch):
    def reused(text=SPRING, code=STIFFENING, version=None, **options):
        if version:
            monkeypatch.setattr("bayesfactor.fitting.problem.VERSION", version)
        options = QUICK | {"largest": 0.2, "tol": 0.05, "out": tmp_path / "out"} | options
        return bf.sweep(write_spring(tmp_path, code, text), **options).reused

    assert [reused(), reused(), reused(**change)] == [0, 1, 0]


def test_sweep_caches_replicates_by_count_and_removes_stale_tables(tmp_path, monkeypatch):
    monkeypatch.undo()
    options = QUICK | GRID | {"largest": 2, "out": tmp_path}
    first = bf.sweep(replicates=30, **options)
    assert bf.sweep(**options).reused == 1
    assert not (tmp_path / "power.csv").exists()
    monkeypatch.setattr(Report, "write", lambda *_: None)
    again = bf.sweep(replicates=30, **options)
    assert again.reused == 2
    assert json.dumps(again.to_dict()["power"]) == json.dumps(first.to_dict()["power"])
    assert bf.sweep(replicates=31, **options).reused == 1


def test_sweep_detects_model_change_at_posterior(tmp_path, monkeypatch):
    code = """
import os
import numpy as np

def stiffening(stretch, k, b):
    shift = float(os.environ["SHIFT"]) * (np.hypot(k - 12.02, (b - 14.9) / 5) < 0.01)
    return k * stretch + b * stretch**3 + shift
"""
    study = write_spring(tmp_path, code)
    options = {"timers": {"dial": 0.01}, "step": 0.4, "points": 5, "tol": 0.05, "replicates": 3}
    reused_counts = []
    for shift in ("0", "0", "0.001", "0.001", "0"):
        monkeypatch.setenv("SHIFT", shift)
        reused_counts.append(bf.sweep(study, **options, **QUICK, out=tmp_path / "out").reused)
    assert reused_counts == [0, 2, 0, 2, 2]
    assert sorted(path.name for path in (tmp_path / "out/previous").iterdir()) == ["1", "2"]


def test_sweep_reuses_cells_with_integrated_input(tmp_path):
    options = {"settings": {"stretch_err": 0.05}, "step": 0.4, "tol": 0.05, "out": tmp_path / "out"}
    first, second = (bf.sweep(write_spring(tmp_path), **options, **QUICK) for _ in range(2))
    assert "errors of stretch were treated exactly in 1 of 1 cells" in " ".join(str(first).split())
    assert second.reused == 1


def test_sweep_foreign_chain_file_raises_before_sampling(tmp_path):
    reference = tmp_path / "chains/shared-length/gate/9-exact.h5"
    reference.parent.mkdir(parents=True)
    reference.write_text("theirs")
    with pytest.raises(bf.InputError, match=r"9-exact\.h5"):
        bf.sweep(**GRID, **QUICK, out=tmp_path)
    assert reference.read_text() == "theirs"
    assert not list_records(tmp_path)


@pytest.mark.parametrize(
    ("fault", "jobs", "message"),
    [("raise ValueError('too far')", 1, "ValueError: too far"), ("os._exit(1)", 2, "crashed")],
)
def test_sweep_reports_failed_cell_and_completes_others(fault, jobs, message, tmp_path):
    faulty = STIFFENING.replace("    return", f"    if len(stretch) == 3: {fault}\n    return")
    options = QUICK | {"jobs": jobs, "tol": 0.05, "out": tmp_path / "out"}
    result = bf.sweep(write_spring(tmp_path, f"import os\n{faulty}"), **options)
    assert np.isnan(result.curves[0].log_b).tolist() == [False, True, False, False]
    assert not result.trusted
    (warning,) = result.report.warnings
    assert "0.3 m" in warning
    assert message in warning
    assert "no recommendation" in result.report.conclusion[0]
    assert result.plots["log_b"].png
    corrected = bf.sweep(write_spring(tmp_path), **options | {"jobs": 1})
    assert corrected.trusted
    # The edit changed the model's source text, which is part of every cell's key.
    assert corrected.reused == 0


def test_sweep_recomputes_record_with_other_fields(tmp_path):
    options = {"timers": {"gate": 0.02}, "step": 25, "precision_map": False, "progress": False}
    (curve,) = bf.sweep(**options, jobs=1, out=tmp_path).curves
    path = next((tmp_path / "cells/noise-free").rglob("*.json"))
    record = json.loads(path.read_text())
    record["values"]["evidences"] = record["values"].pop("evidence_count")
    path.write_text(json.dumps(record))
    resumed = bf.sweep(**options, jobs=1, out=tmp_path)
    assert resumed.reused == len(curve.designs) - 1
    assert resumed.curves[0].log_b.tolist() == curve.log_b.tolist()
