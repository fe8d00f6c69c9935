"""Named, fixed and vector-valued parameters, blobs, fixed batches, pools and extended runs."""

import math
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import h5py
import numpy as np
import psutil
import pytest
import xarray
from scipy import special, stats

import bayesfactor as bf
from bayesfactor.inference import blob_cache
from bayesfactor.inference.tempering import driver

PRIORS = {"a": stats.norm(0, 3), "b": stats.norm(0, 3)}
EXPECTED_LOG_Z = stats.norm.logpdf([1, 2], 0, math.sqrt(10)).sum()


def compute_log_l(x):
    return -0.5 * ((x[..., 0] - 1) ** 2 + (x[..., 1] - 2) ** 2) - math.log(2 * math.pi)


def run_evidence(log_likelihood=compute_log_l, priors=PRIORS, **options):
    defaults = {"seed": 0, "tol": 0.05, "progress": False}
    return bf.evidence(log_likelihood, priors, **(defaults | options))


def assert_log_z(run, expected):
    assert abs(run.log_z - expected) < 4 * run.log_z_err


class CountingLikelihood:
    def __init__(self, function=compute_log_l):
        self.function, self.point_count = function, 0

    def __call__(self, points):
        self.point_count += len(points)
        return self.function(points)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("pass_dict", [False, True])
def test_fixed_parameter_reaches_likelihood(vectorized, pass_dict, tmp_path):
    def compute_shifted(p):
        a, shift, b = (p["a"], p["shift"], p["b"]) if pass_dict else p.T
        return compute_log_l(np.stack([a, b], axis=-1)) + shift

    priors = {"a": PRIORS["a"], "shift": 7, "b": PRIORS["b"]}
    run = run_evidence(compute_shifted, priors, vectorized=vectorized, pass_dict=pass_dict)
    assert_log_z(run, EXPECTED_LOG_Z + 7)
    assert run.posterior.names == ("a", "b")
    run.save(tmp_path / "run.h5")
    assert bf.load(tmp_path / "run.h5").origin.fixed == {"shift": 7}


@pytest.mark.parametrize("alpha", [[1, 1], [2, 0.5, 1, 3], [0.2, 0.2, 0.2]])
def test_dirichlet_prior_matches_conjugate_evidence(alpha):
    counts = np.array([40, 0, 300, 7])[: len(alpha)]
    run = run_evidence(
        lambda p: np.log(p["w"]) @ counts,
        {"w": stats.dirichlet(alpha)},
        vectorized=True,
        pass_dict=True,
        tol=0.01,
        initial_points=[np.full(len(alpha), 1 / len(alpha))],
    )
    log_betas = [
        special.gammaln(a).sum() - special.gammaln(sum(a)) for a in (alpha, alpha + counts)
    ]
    assert_log_z(run, log_betas[1] - log_betas[0])
    np.testing.assert_allclose(run.posterior["w"].sum(axis=1), 1)
    row = run.posterior.summary["w[0]"]
    assert row.mean == pytest.approx(stats.dirichlet(alpha + counts).mean()[0], abs=4 * row.mcse)


def test_array_and_multivariate_normal_priors_match_closed_form():
    covariance, scales = np.array([[4, 1.9], [1.9, 1]]), np.array([[1.0, 2], [3, 4]])
    priors = {"v": stats.multivariate_normal([1, 0], covariance), "m": stats.norm(0, scale=scales)}

    def compute_normal(p):
        matrix_terms = stats.norm.logpdf(p["m"], [[0, 1], [2, 3]]).sum(axis=(1, 2))
        return stats.norm.logpdf(p["v"], 2).sum(axis=1) + matrix_terms

    run = run_evidence(compute_normal, priors, vectorized=True, pass_dict=True)
    expected = stats.multivariate_normal([1, 0], covariance + np.eye(2)).logpdf([2, 2])
    assert_log_z(run, expected + stats.norm.logpdf([[0, 1], [2, 3]], 0, np.hypot(scales, 1)).sum())
    np.testing.assert_equal(run.posterior["m"][:, 1, 0], run.posterior["m[1,0]"])


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("cache_bytes", [1, 1 << 28])
def test_blobs_match_relabelled_draws(vectorized, cache_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(blob_cache, "MAX_CACHE_BYTES", cache_bytes)

    def compute_with_blobs(x):
        log_l = np.logaddexp(
            compute_log_l(4 * x / 3) * 50, compute_log_l(4 * x[..., ::-1] / 3) * 50
        )
        return log_l, {"gap": x[..., 0] - x[..., 1], "draw": 2 * x}

    run = run_evidence(compute_with_blobs, vectorized=vectorized, search_effort=0.2)
    assert run.search.labelling_count == 2
    run.save(tmp_path / "run.h5")
    for result in (run, bf.load(tmp_path / "run.h5")):
        np.testing.assert_equal(result.blobs["gap"], run.posterior["a"] - run.posterior["b"])
        np.testing.assert_equal(result.blobs["draw"], 2 * run.posterior.points)
    with xarray.open_datatree(tmp_path / "run.h5", engine="h5netcdf") as tree:
        gaps = tree["posterior"]["a"] - tree["posterior"]["b"]
        xarray.testing.assert_equal(tree["blobs"]["gap"], gaps)
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file["blobs/gap"][0, 0] = 0
    with pytest.raises(bf.InputError, match="checksum"):
        bf.load(tmp_path / "run.h5")


def test_blobs_cost_no_calls_and_survive_replay(tmp_path):
    calls = []

    def compute_with_blobs(x):
        calls.append(None)
        return -np.inf if x[0] < 0 else (compute_log_l(x), x[0], x.sum())

    run = run_evidence(compute_with_blobs, checkpoint=tmp_path / "run.db")
    assert len(calls) == run.n_evals
    np.testing.assert_equal(run.blobs["blob_0"], run.posterior["a"])
    replayed = run_evidence(compute_with_blobs, checkpoint=tmp_path / "run.db")
    np.testing.assert_equal(replayed.blobs, run.blobs)


def test_batch_size_gives_one_shape_and_same_result():
    shapes = set()

    def record_shape(points):
        shapes.add(points.shape)
        return compute_log_l(points), points[:, 0]

    run = run_evidence(record_shape, vectorized=True, batch_size=100)
    assert shapes == {(100, 2)}
    assert run.log_z == run_evidence(vectorized=True).log_z
    np.testing.assert_equal(run.blobs["blob"], run.posterior["a"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batch_size": 8}, "needs vectorized"),
        ({"batch_size": 0, "vectorized": True}, "positive integer"),
        ({"pool": 4}, "map method"),
        ({"pool": ThreadPoolExecutor, "n_jobs": 2}, "not both"),
        ({"priors": {"a": 1, "b": 2}}, "not fixed"),
        ({"log_likelihood": lambda x: (0.0, "text")}, "blob 'blob' must be a real"),
        ({"log_likelihood": lambda x: (0.0, x[x > 0])}, "one shape"),
        ({"log_likelihood": lambda x: (x[:, 0], 1), "vectorized": True}, "rows"),
        ({"log_likelihood": lambda x, lock=threading.Lock(): 0, "n_jobs": 2}, "pickled"),  # noqa: B008
    ],
)
def test_invalid_option_raises(options, cause):
    with pytest.raises(bf.InputError, match=cause):
        run_evidence(**options)


def test_thread_pool_runs_more_than_64_points_at_once():
    barrier, call_indices = threading.Barrier(128), iter(range(10**9))

    def wait_for_others(x):
        if next(call_indices) < barrier.parties:
            barrier.wait(timeout=60)
        return compute_log_l(x)

    with ThreadPoolExecutor(128) as pool:
        assert run_evidence(wait_for_others, pool=pool).log_z == run_evidence().log_z


@pytest.mark.parametrize("vectorized", [False, True])
def test_multiprocessing_pool_gives_same_result(vectorized):
    with multiprocessing.Pool(2) as pool:
        assert run_evidence(pool=pool, vectorized=vectorized).log_z == run_evidence().log_z


def test_dask_client_gives_same_result():
    from distributed import Client

    with Client(processes=False, dashboard_address=None) as client:
        run = run_evidence(pool=client, vectorized=True, batch_size=2048)
    assert run.log_z == run_evidence().log_z


def test_n_jobs_pickles_likelihood_once_and_keeps_arrays_writable():
    pickle_calls = []

    class ScratchLikelihood:
        def __init__(self):
            # Above the size at which joblib would map it read-only.
            self.scratch = np.zeros(500_000)

        def __call__(self, x):
            self.scratch[:2] = x
            return -0.5 * ((x[0] - 1) ** 2 + (x[1] - 2) ** 2) - math.log(2 * math.pi)

        def __getstate__(self):
            pickle_calls.append(None)
            return vars(self)

    assert run_evidence(ScratchLikelihood(), n_jobs=2).log_z == run_evidence().log_z
    assert len(pickle_calls) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_n_jobs_workers_end_with_killed_parent():
    script = """
import os, time
import bayesfactor as bf
from scipy import stats
def block(x):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)
bf.evidence(block, {"a": stats.norm()}, n_jobs=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        os.kill(parent.pid, signal.SIGKILL)
        try:
            # The pipe closes when the last process that holds it has ended.
            assert parent.communicate(timeout=60)[0] == b""
        except subprocess.TimeoutExpired:
            for worker in workers:
                worker.kill()
            raise


@pytest.fixture
def exploration_counts(monkeypatch):
    """The evaluations that each run has counted by the end of its exploration."""
    counts, integrate = [], driver.integrate_evidence

    def record_count(exploration, *arguments):
        counts.append(exploration.target.budget.n_evals)
        return integrate(exploration, *arguments)

    monkeypatch.setattr(driver, "integrate_evidence", record_count)
    return counts


# Spot checks take 32 + 3 × 4 points, and then 4 in every 16th batch.
MAX_SPOT_CHECK_COUNT = 100


def test_tighter_tol_repeats_no_exploration(tmp_path, exploration_counts):
    options = {"vectorized": True, "checkpoint": tmp_path / "run.db"}
    run_evidence(**options)
    run = run_evidence(likelihood := CountingLikelihood(), **options, tol=0.01)
    assert likelihood.point_count <= run.n_evals - exploration_counts[0] + MAX_SPOT_CHECK_COUNT
    assert run.log_z == run_evidence(vectorized=True, tol=0.01).log_z


@pytest.mark.parametrize(("max_evals", "min_reused_count"), [(2000, 500), (30_000, 29_000)])
def test_larger_max_evals_continues_stored_run(tmp_path, max_evals, min_reused_count):
    options = {"vectorized": True, "checkpoint": tmp_path / "run.db", "tol": 0.001}
    with pytest.warns(bf.ConvergenceWarning, match="Raise max_evals"):
        run_evidence(**options, max_evals=max_evals)
    run = run_evidence(likelihood := CountingLikelihood(), **options)
    assert_log_z(run, EXPECTED_LOG_Z)
    assert likelihood.point_count < run.n_evals - min_reused_count
    assert run_evidence(**options).log_z == run.log_z


@pytest.mark.parametrize("names", ["a", "ab"])
def test_larger_search_effort_continues_search(names, tmp_path, exploration_counts):
    options = {"priors": {name: PRIORS[name] for name in names}, "vectorized": True}
    options["checkpoint"] = tmp_path / "run.db"
    likelihood = CountingLikelihood(lambda x: -0.5 * (x**2).sum(axis=1))
    first = run_evidence(likelihood, **options)
    likelihood.point_count = 0
    run = run_evidence(likelihood, **options, search_effort=10)
    assert_log_z(run, -len(names) * math.log(10) / 2)
    assert likelihood.point_count <= run.n_evals - exploration_counts[0] + MAX_SPOT_CHECK_COUNT
    # As after the 30,000 prior draws with which a new run of this effort starts.
    assert run.search.min_basin <= 3 / 30_000 < first.search.min_basin


def test_changed_unit_cube_or_format_is_refused(tmp_path):
    path = tmp_path / "run.db"
    run_evidence(priors=bf.UnitCube(lambda u: 9 * u, ["a", "b"]), checkpoint=path)
    with pytest.raises(bf.InputError, match="prior has changed"):
        run_evidence(priors=bf.UnitCube(lambda u: 8 * u, ["a", "b"]), checkpoint=path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(bf.InputError, match="has format 2"):
        run_evidence(checkpoint=path)
