"""What a tempered run found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.estimators import Estimates, compute_integrand
from bayesfactor.inference.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Ladder:
    # "reference" or "prior": what the rung at β = 0 samples.
    path: str
    # Ascending from 0 to 1.
    betas: Array
    # Each rung's ℓ − `ell_offset`, shaped (rung, step, ensemble, walker).
    ell: Array
    ell_offset: float
    # Each rung keeps one in this many of the samples that entered the estimates.
    thinning: Array
    # Between neighbours above β = 0, whose draws are independent and need no swaps.
    swap_rates: Array
    pareto_shape: float
    estimates: Estimates

    def mean_ell(self, at: Array) -> Array:
        """The integrand of thermodynamic integration. On the prior's path, ℓ is ln L."""
        rungs = list(self.ell.astype(float))
        return compute_integrand(self.betas, rungs, np.asarray(at)) + self.ell_offset


@dataclass(frozen=True)
class Mode:
    # Each parameter's value at the maximum.
    location: dict[str, float]
    # The fraction of the posterior draws that belong to it, over all its labellings.
    mass: float
    log_l: float


@dataclass(frozen=True)
class SearchSummary:
    """The smallest basins in which the search would have had a draw, with 95% probability."""

    # As a fraction of the whole prior.
    min_basin: float
    # For each multimodal parameter, as a fraction of its own prior, with the others at known modes.
    min_basin_by_parameter: dict[str, float]
    # The number of equivalent copies of the posterior that exchangeable blocks make.
    labelling_count: int


@dataclass(frozen=True, eq=False)
class PointwiseLogLikelihood:
    """Each row's log density given the parameters and all other rows, for cross-validation."""

    # The name of the observed quantity.
    name: str
    # Shaped (ensemble, draw, row).
    values: Array
    # The draws are one in this many of `order_by_walker`.
    stride: int


@dataclass(frozen=True, eq=False)
class SamplerResult:
    posterior: Posterior
    # None when only the posterior was sampled.
    ladder: Ladder | None
    n_evals: int
    # Why the run can't be trusted, with remedies. Empty if it converged.
    problems: tuple[str, ...]
    # β and ⟨ln L⟩ at each stage from the prior to the posterior, shaped (stage, 2).
    annealing: Array
    # In descending order of mass. Files of release 0.1.0 have neither these nor `search`.
    modes: tuple[Mode, ...] = field(default=(), kw_only=True)
    search: SearchSummary | None = field(default=None, kw_only=True)
    # What the likelihood returned besides ln L, with one row for each of `posterior.points`.
    blobs: Mapping[str, Array] = field(default_factory=dict, kw_only=True)
    pointwise: PointwiseLogLikelihood | None = field(default=None, kw_only=True)
