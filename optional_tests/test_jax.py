"""JAX compiles once, and its threads survive parallel sweeps."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import bayesfactor as bf


def test_logistic_regression_compiles_once():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 5))
    signs = np.sign(design @ rng.normal(size=5) + rng.logistic(size=200))
    traced_shapes = []

    @jax.jit
    def compute_log_l(points):
        traced_shapes.append(points.shape)
        return -jnp.logaddexp(0, -signs * (points @ design.T)).sum(axis=1)

    options = {"priors": {"w": stats.norm(np.zeros(5), 2)}, "vectorized": True, "seed": 0}
    run = bf.evidence(compute_log_l, batch_size=256, **options)
    assert traced_shapes == [(256, 5)]
    expected = bf.evidence(
        lambda w: -np.logaddexp(0, -signs * (w @ design.T)).sum(axis=1), **options
    )
    assert abs(run.log_z - expected.log_z) < 4 * np.hypot(run.log_z_err, expected.log_z_err)


def test_parallel_map_runs_jax_after_its_threads_have_started():
    script = """
import jax.numpy as jnp
from bayesfactor.parallel.mapping import map_with_recovery

def compute_sum(size):
    return float((jnp.ones((size, size)) @ jnp.ones((size, size))).sum())

sizes = [100, 200, 256]
expected = {size: compute_sum(size) for size in sizes}
assert dict(map_with_recovery(compute_sum, sizes, 2, None)) == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
