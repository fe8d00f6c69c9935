import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from distributed import Client, LocalCluster
from sweep_studies import STIFFENING, write_spring

import bayesfactor as bf
from bayesfactor.storage.job_cache import save_cell

OPTIONS = {"step": 0.025, "tol": 0.02, "progress": False, "precision_map": False}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None}


@pytest.fixture
def scheduler():
    settings = {"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 1}
    with LocalCluster(n_workers=0, scheduler_kwargs=settings, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def start_workers(scheduler, tmp_path_factory):
    """In a directory of their own, so that they can't see the sweep's relative paths."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler, "--no-nanny"]
    command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(count):
            workers = []
            for _ in range(count):
                directory = tmp_path_factory.mktemp("worker")
                workers.append(stack.enter_context(subprocess.Popen(command, cwd=directory)))
                stack.callback(workers[-1].kill)
            with Client(scheduler, set_as_default=False) as client:
                client.wait_for_workers(count, timeout=120)
            return workers

        yield start


def test_cluster_sweep_matches_local_after_worker_loss(
    scheduler, start_workers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    study = write_spring(tmp_path).name
    workers, saved = start_workers(2), []

    def save_then_kill(*arguments):
        saved.append(save_cell(*arguments))
        if len(saved) == 3:
            workers[0].kill()

    monkeypatch.setattr("bayesfactor.design.runner.save_cell", save_then_kill)
    result = bf.sweep(study, scheduler=scheduler, out="out", **OPTIONS)
    assert [worker.poll() for worker in workers] == [-9, None]
    np.testing.assert_equal(result.to_dict(), bf.sweep(study, jobs=1, **OPTIONS).to_dict())
    assert len([bf.load(path) for path in (tmp_path / "out").rglob("*.h5")]) == 32


def test_cluster_sweep_reports_cell_that_kills_workers(scheduler, start_workers, tmp_path):
    fatal = STIFFENING.replace("    return", "    if len(stretch) == 2: os._exit(1)\n    return")
    study = write_spring(tmp_path, f"import os\n{fatal}")
    start_workers(5)
    result = bf.sweep(study, scheduler=scheduler, **OPTIONS | {"step": 0.1, "largest": 0.3})
    assert np.isnan(result.curves[0].log_b).tolist() == [True, False]
    assert "crashed" in result.report.warnings[0]


def test_cluster_malformed_address_prints_one_line():
    with pytest.raises(bf.InputError, match="can't reach a Dask scheduler"):
        bf.sweep(scheduler="nonsense://127.0.0.1:0")


def test_cluster_version_mismatch_raises(scheduler, start_workers, monkeypatch):
    start_workers(1)
    monkeypatch.setattr("bayesfactor.parallel.dask_cluster.VERSION", "99")
    with pytest.raises(bf.InputError, match=f"have {bf.__version__} of bayesfactor; install 99"):
        bf.sweep(scheduler=scheduler, progress=False)
