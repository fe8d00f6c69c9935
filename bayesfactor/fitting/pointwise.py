"""Each row's log density given the parameters and the other rows, for cross-validation."""

import math
from dataclasses import replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.posterior import order_by_walker
from bayesfactor.inference.result import PointwiseLogLikelihood
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.runs.run import Run

# The draws are thinned to this many values in all, or fewer where each takes an integral.
MAX_VALUE_COUNT = 2_000_000
MAX_INTEGRATED_VALUE_COUNT = 40_000
# Importance sampling from fewer draws is unreliable, so longer data sets get no values.
MIN_DRAW_COUNT = 200
# Values in one call, which bounds the temporary arrays.
CHUNK_SIZE = 1 << 15


def attach_pointwise(run: Run, likelihood: Likelihood) -> Run:
    max_count = MAX_INTEGRATED_VALUE_COUNT if likelihood.integrated else MAX_VALUE_COUNT
    if (draw_count := max_count // likelihood.row_count) < MIN_DRAW_COUNT:
        return run
    stride = math.ceil(run.posterior.log_l.size / draw_count)
    draws = order_by_walker(np.moveaxis(run.posterior.chains, 0, -1))[:, ::stride]
    points = draws.reshape(-1, draws.shape[-1])
    chunks = np.array_split(points, math.ceil(len(points) * likelihood.row_count / CHUNK_SIZE))
    values = np.concatenate([compute_pointwise(likelihood, chunk).T for chunk in chunks])
    values = values.astype(np.float32).reshape(*draws.shape[:2], -1)
    return replace(run, pointwise=PointwiseLogLikelihood(likelihood.observed, values, stride))


def compute_pointwise(likelihood: Likelihood, points: Array) -> Array:
    """Return the log densities of the observed values, shaped (row, point)."""
    response, shape = likelihood.get_response()[:, None], (likelihood.row_count, len(points))
    log_jacobian = -response if likelihood.noise.logarithmic else 0
    if not likelihood.has_closed_form or not (prediction := likelihood.predict(points)).shared:
        return likelihood.compute_row_log_densities(points) + log_jacobian
    # The covariance is diag(variance) + shifts shiftsᵀ. Woodbury's identity gives its inverse P,
    # and a row's conditional is normal with precision P_ii and residual (P r)_i / P_ii.
    shifts = np.stack([np.broadcast_to(shift, shape) for shift in prediction.shared], axis=-1)
    variance = np.broadcast_to(prediction.variance, shape)
    residuals = np.broadcast_to(response - prediction.mean, shape)
    weighted = shifts / variance[..., None]
    inverse = np.linalg.inv(np.eye(shifts.shape[-1]) + np.einsum("rpi,rpj->pij", shifts, weighted))
    gains = np.einsum("rpi,pij->rpj", weighted, inverse)
    precisions = 1 / variance - np.einsum("rpj,rpj->rp", gains, weighted)
    projections = np.einsum("rpj,rp->pj", weighted, residuals)
    scaled = residuals / variance - np.einsum("rpj,pj->rp", gains, projections)
    return (np.log(precisions / (2 * math.pi)) - scaled**2 / precisions) / 2 + log_jacobian
