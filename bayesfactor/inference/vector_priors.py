"""Priors of arrays, as independent scalar priors followed by a map that couples them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.quantiles import describe_prior

DIRICHLET_TYPE = type(stats.dirichlet([1, 1]))
_MULTIVARIATE_NORMAL_TYPE = type(stats.multivariate_normal())


@dataclass(frozen=True)
class ExpandedPrior:
    shape: tuple[int, ...]
    components: list[Any]
    descriptions: list[str]
    # Maps (n, k) values of `components` to the parameter's. None if they are the same.
    couple: Callable[[Array], Array] | None = None


def expand_prior(prior: Any) -> ExpandedPrior:
    if isinstance(prior, list | dict | np.ndarray):
        raise InputError("it must be a SciPy distribution, such as scipy.stats.norm(0, 5)")
    if isinstance(prior, DIRICHLET_TYPE):
        return _expand_dirichlet(np.asarray(prior.alpha, dtype=float))
    if isinstance(prior, _MULTIVARIATE_NORMAL_TYPE):
        return _expand_multivariate_normal(prior.mean, prior.cov)
    shape, components = (), [prior]
    if isinstance(getattr(prior, "dist", None), stats.rv_continuous):
        arrays = np.broadcast_arrays(*prior.args, *prior.kwds.values())
        if arrays and (shape := arrays[0].shape):
            rows = list(zip(*(array.ravel().tolist() for array in arrays), strict=True))
            # Equal components share one distribution, and so one table of quantiles.
            distinct = {row: _freeze_component(prior, row) for row in set(rows)}
            components = [distinct[row] for row in rows]
    return ExpandedPrior(shape, components, list(map(describe_prior, components)))


def _freeze_component(prior: Any, arguments: tuple[float, ...]) -> Any:
    count = len(prior.args)
    return prior.dist(*arguments[:count], **dict(zip(prior.kwds, arguments[count:], strict=True)))


def _expand_dirichlet(alpha: Array) -> ExpandedPrior:
    """By stick-breaking, on odds so that both a fraction and its complement keep their precision.

    The last coordinate is unused. It keeps one coordinate for each parameter, and Z unchanged.
    """
    if len(alpha) < 2:
        raise InputError(f"a Dirichlet prior needs at least 2 concentrations, not {len(alpha)}")
    odds = [stats.betaprime(alpha[i], alpha[i + 1 :].sum()) for i in range(len(alpha) - 1)]
    description = f"dirichlet({alpha.tolist()})"
    return ExpandedPrior(
        alpha.shape, [*odds, stats.norm()], [description] * len(alpha), _convert_odds_to_weights
    )


def _convert_odds_to_weights(values: Array) -> Array:
    odds, weights = values[:, :-1], np.ones(values.shape)
    weights[:, 1:] = np.cumprod(1 / (1 + odds), axis=1)
    weights[:, :-1] *= odds / (1 + odds)
    return np.maximum(weights, math.ulp(0))


def _expand_multivariate_normal(mean: Array, covariance: Array) -> ExpandedPrior:
    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise InputError("its covariance must be positive definite") from None
    descriptions = [
        f"multivariate_normal(mean {centre:.10g}, covariances {row})"
        for centre, row in zip(mean, np.asarray(covariance).tolist(), strict=True)
    ]
    couple = partial(_correlate_normals, mean, factor)
    return ExpandedPrior(mean.shape, [stats.norm()] * len(mean), descriptions, couple)


def _correlate_normals(mean: Array, factor: Array, values: Array) -> Array:
    # Unlike BLAS, einsum rounds a row in the same way in batches of every size.
    return mean + np.einsum("ij,nj->ni", factor, values)
