"""One model through every route of the manual, against quadrature."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats
from test_docs import BLOCK, ROOT

import bayesfactor as bf


@pytest.fixture
def expected_log_z(recipe_directory):
    """The coefficients are integrated in closed form, and σ numerically."""
    data = runpy.run_path("line_data.py")
    covariance = 25 * (1 + np.outer(data["x"], data["x"]))

    def compute_marginal(sigma):
        normal = stats.multivariate_normal(cov=covariance + sigma**2 * np.eye(len(covariance)))
        return normal.pdf(data["y"]) * stats.halfnorm.pdf(sigma)

    return np.log(integrate.quad(compute_marginal, 0.02, 3, epsabs=0)[0])


def assert_log_z(route, log_z, log_z_err, expected):
    print(f"{route}: {log_z:.4f} ± {log_z_err:.4f}, by quadrature {expected:.4f}")
    assert abs(log_z - expected) < 4 * log_z_err < 0.1


@pytest.mark.parametrize("library", ["pymc", "numpyro"])
def test_recipe_gives_expected_evidence(library, expected_log_z):
    # In a new process: bilby imports pip, after which PyTensor can't import setuptools.
    script = f"from {library}_recipe import run; run.save('run.h5')"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=600)
    run = bf.load("run.h5")
    assert run.converged
    assert_log_z(library, run.log_z, run.log_z_err, expected_log_z)


def test_emcee_recipe_gives_expected_evidence(expected_log_z):
    namespace = {}
    for block in BLOCK.finditer((ROOT / "docs" / "other-tools.md").read_text(encoding="utf-8")):
        if block["kind"] == "python":
            exec(block["body"], namespace)
    assert_log_z("emcee", namespace["run"].log_z, namespace["run"].log_z_err, expected_log_z)


def test_bilby_recipe_gives_expected_evidence(expected_log_z):
    result = runpy.run_path("bilby_recipe.py")["result"]
    assert_log_z("bilby", result.log_evidence, result.log_evidence_err, expected_log_z)


def test_mpi_recipe_equals_serial_run(expected_log_z):
    launcher = Path(sys.executable).with_name("mpiexec")
    command = [launcher, "-n", "2", sys.executable, "-m", "mpi4py.futures", "mpi_recipe.py"]
    subprocess.run(command, check=True, timeout=600)
    recipe, run = runpy.run_path("mpi_recipe.py"), bf.load("line.h5")
    serial = bf.evidence(recipe["log_likelihood"], recipe["priors"], seed=0)
    assert run.log_z == serial.log_z
    assert_log_z("bf.evidence", run.log_z, run.log_z_err, expected_log_z)
