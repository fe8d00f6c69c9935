"""Chain files: the round trip, other readers, and files that can't be used."""

from dataclasses import replace
from pathlib import Path

import arviz
import h5py
import numpy as np
import pytest
import xarray
from scipy import stats

import bayesfactor as bf
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.fitting.problem import build_problem

# Written by release 0.1.0. Never make it again: it stands for the files that users hold.
FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1.h5"
ODD_NAMES = ["a/b", "chain", "draw", "%63hain", ".", "..", "θ₀ $x$", " ", "a\0b", "log_l"]


@pytest.fixture(scope="module")
def problem():
    study = bf.load_study("water-clock")
    return build_problem(study, "t-squared", load_dataset(study, None), "inferred")


@pytest.fixture(scope="module", params=["reference", "prior", "emcee"])
def run(request, problem):
    if request.param == "prior":
        arguments = {"vectorized": True, "tol": 0.05, "seed": 1, "path": "prior"}
        return bf.evidence(problem.likelihood, problem.priors, **arguments)
    return (
        problem.sample_posterior(1)
        if request.param == "emcee"
        else problem.sample_evidence(1, 0.005)
    )


@pytest.fixture
def stored(run, tmp_path):
    run.save(tmp_path / "run.h5")
    return tmp_path / "run.h5"


def list_contents(run):
    ladder = run.ladder and vars(run.ladder)
    posterior = [run.posterior.names, run.posterior.chains, run.posterior.log_l]
    return [vars(run.origin), posterior, ladder, run.n_evals, run.problems, run.annealing]


def test_load_returns_saved_run(run, stored):
    loaded = bf.load(stored)
    np.testing.assert_equal(list_contents(loaded), list_contents(run))
    assert loaded.to_bytes() == stored.read_bytes()


def test_stored_log_likelihood_matches_stored_draws(problem, stored):
    with h5py.File(stored) as file:
        points = np.column_stack([file["posterior"][name][()].ravel() for name in problem.priors])
        log_l = file["sample_stats/log_l"][()].ravel()
    np.testing.assert_allclose(problem.likelihood(points), log_l, rtol=1e-10)


def test_load_keeps_convergence_problems(tmp_path):
    replace(bf.load(FORMAT_1), problems=("It stuck.",)).save(tmp_path / "run.h5")
    loaded = bf.load(tmp_path / "run.h5")
    assert (loaded.converged, loaded.problems) == (False, ("It stuck.",))


def test_load_keeps_special_names_and_large_seed(tmp_path):
    priors = {name: stats.norm(10 * index) for index, name in enumerate(ODD_NAMES)}
    run = bf.evidence(lambda x: 0 * x[:, 0], priors, vectorized=True, tol=0.1, seed=2**100)
    run.save(tmp_path / "ünï code.h5")
    np.testing.assert_equal(list_contents(bf.load(tmp_path / "ünï code.h5")), list_contents(run))
    means = arviz.from_netcdf(tmp_path / "ünï code.h5").posterior.mean()
    assert sorted(round(float(mean) / 10) for mean in means.values()) == list(range(len(priors)))


def test_xarray_opens_every_group(run, stored):
    with xarray.open_datatree(stored, engine="h5netcdf") as tree:
        assert tree["posterior"]["g"].dims == ("chain", "draw")
        assert float(tree["posterior"]["g"].mean()) == pytest.approx(run.posterior["g"].mean())
        if run.ladder:
            assert tree["ladder"]["ell"].dims == ("rung", "step", "ensemble", "walker")
            assert tree["ladder"].attrs["log_z"] == run.log_z
        if run.origin.data:
            np.testing.assert_equal(tree["observed_data"]["water"].data, run.origin.data["water"])


def test_arviz_orders_draws_by_walker(run, stored):
    trace = arviz.from_netcdf(stored).posterior["g"].sel(chain=0).to_numpy()
    walker = run.posterior.chains[0, 0, :, 0]
    assert len(walker) >= 50
    np.testing.assert_equal(trace[: len(walker)], walker)


def test_arviz_detects_walker_autocorrelation(tmp_path):
    """Were draws stored step by step, ArviZ would take the walkers for independent draws."""
    run = bf.load(FORMAT_1)
    held = np.random.default_rng(0).normal(size=(1, 4, 50, 40)).repeat(5, axis=2)
    posterior = replace(run.posterior, chains=held, log_l=held[0])
    replace(run, posterior=posterior).save(tmp_path / "run.h5")
    ess = arviz.ess(arviz.from_netcdf(tmp_path / "run.h5"))["g"]
    assert float(ess) == pytest.approx(held.size / 5, rel=0.15)


def test_load_opens_format_1():
    run = bf.load(FORMAT_1)
    assert run.converged
    assert (run.origin.model, run.origin.units["g"], run.origin.seed) == ("exact", "m/s^2", 0)
    assert run.origin.data["angle"].tolist() == [6.40, 11.73, 16.41, 19.99, 23.18, 32.67]
    # By quadrature.
    assert run.log_z == pytest.approx(-920.2862, abs=4 * run.log_z_err)
    assert run.posterior["g"].mean() == pytest.approx(9.8270, abs=0.001)
    assert "converged" in str(bf.inspect(FORMAT_1))


@pytest.mark.parametrize("fraction", [0.01, 0.5, 0.999])
def test_load_truncated_file_raises(tmp_path, fraction):
    content = FORMAT_1.read_bytes()
    (tmp_path / "cut.h5").write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(bf.InputError, match=r"cut\.h5 is truncated or damaged"):
        bf.load(tmp_path / "cut.h5")


@pytest.mark.parametrize("dataset", ["posterior/g", "sample_stats/log_l", "ladder/ell"])
def test_load_corrupted_draws_raise(tmp_path, dataset):
    (tmp_path / "run.h5").write_bytes(FORMAT_1.read_bytes())
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file[dataset][1, 3] = 0
    with pytest.raises(bf.InputError, match="checksum"):
        bf.load(tmp_path / "run.h5")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.attrs.clear(), "bayesfactor did not write it"),
        (lambda file: file.attrs.modify("format_version", 2), "format 2.*Upgrade"),
        (lambda file: file.attrs.modify("run", "[]"), "damaged"),
        (lambda file: file["ladder"].attrs.modify("log_z", 0.0), "checksum"),
        (lambda file: file.pop("posterior"), "damaged"),
        (lambda file: file.pop("ladder"), "damaged"),
    ],
)
def test_load_foreign_newer_or_incomplete_file_raises(tmp_path, change, message):
    (tmp_path / "run.h5").write_bytes(FORMAT_1.read_bytes())
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        change(file)
    with pytest.raises(bf.InputError, match=message):
        bf.load(tmp_path / "run.h5")


def test_load_non_chain_path_raises(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    (tmp_path / "empty.h5").touch()
    causes = {
        "table.csv": "not an HDF5",
        "empty.h5": "not an HDF5",
        "x": "not exist",
        "": "directory",
    }
    for name, cause in causes.items():
        with pytest.raises(bf.InputError, match=cause):
            bf.load(tmp_path / name)


def test_save_replaces_open_file(tmp_path):
    run = bf.load(FORMAT_1)
    run.save(tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5"):
        replace(run, n_evals=7).save(tmp_path / "run.h5")
        assert bf.load(tmp_path / "run.h5").n_evals == 7


def test_save_to_missing_directory_raises(tmp_path):
    with pytest.raises(bf.InputError, match="can't write"):
        bf.load(FORMAT_1).save(tmp_path / "missing" / "run.h5")
