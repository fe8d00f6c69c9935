"""Draws from a posterior, and their summary."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import stats

from bayesfactor.arrays import Array
from bayesfactor.inference.diagnostics import (
    ConvergenceDiagnostics,
    compute_autocorrelation_time,
    compute_diagnostics,
    compute_ensemble_ess,
    split_chains,
)
from bayesfactor.inference.fundamental_domain import permute_blocks
from bayesfactor.inference.parameter_layout import find_components


@dataclass(frozen=True)
class Summary:
    mean: float
    mcse: float
    sd: float
    # The median absolute deviation, scaled to equal `sd` for a normal distribution.
    mad: float
    q5: float
    q50: float
    q95: float
    ess_bulk: float
    ess_tail: float
    r_hat: float


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Mapping[str, Array]):
    """Maps each parameter's name to all its draws, as one flat array."""

    names: tuple[str, ...]
    # Shaped (parameter, ensemble, step, walker). Ensembles are independent of each other.
    chains: Array
    # ln L of each draw, shaped (ensemble, step, walker).
    log_l: Array
    # The two ends of each periodic parameter's range.
    periods: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # For each class of exchangeable blocks, the names in each block. The first is the sort key.
    exchangeable: Sequence[Sequence[Sequence[str]]] = ()

    def __getitem__(self, name: str) -> Array:
        """A vector-valued parameter's name, without an index, gives one row for each draw."""
        indices, shape = find_components(name, self.names)
        if not indices:
            raise KeyError(f"no parameter {name!r}; there are {', '.join(self.names)}")
        if shape:
            return self.points[:, indices].reshape(-1, *shape)
        return self.chains[indices[0]].ravel()

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Posterior({', '.join(self.names)}; {self.log_l.size} draws)"

    @property
    def points(self) -> Array:
        """The draws as an (n, d) array, as a batched likelihood takes them."""
        return self.chains.reshape(len(self), -1).T

    @property
    def best_point(self) -> Array:
        """The draw with the highest likelihood."""
        return self.points[self.log_l.argmax()]

    @cached_property
    def aligned_chains(self) -> Array:
        """`chains` with exchangeable blocks sorted, and periodic parameters around their centre."""
        if not (self.periods or self.exchangeable):
            return self.chains
        points = self.points.copy()
        for block_names in self.exchangeable:
            blocks = np.array([list(map(self.names.index, block)) for block in block_names])
            permute_blocks(points, blocks, points[:, blocks[:, 0]].argsort(axis=1))
        for name, (low, high) in self.periods.items():
            index = self.names.index(name)
            points[:, index] = unwrap_angles(points[:, index], low, high)
        return points.T.reshape(self.chains.shape)

    @cached_property
    def mixing(self) -> ConvergenceDiagnostics:
        return compute_diagnostics(self.aligned_chains)

    @cached_property
    def autocorrelation_time(self) -> Array:
        """Each parameter's, in stored steps, from the ensembles' means."""
        # emcee's estimator takes each chain's own mean off, and so reads low on short ones.
        return compute_autocorrelation_time(split_chains(self.aligned_chains).mean(axis=-1))

    @cached_property
    def summary(self) -> dict[str, Summary]:
        draws = self.aligned_chains.reshape(len(self), -1).T
        sd = draws.std(axis=0, ddof=1)
        columns = [
            draws.mean(axis=0),
            sd / np.sqrt(compute_ensemble_ess(split_chains(self.aligned_chains))),
            sd,
            stats.median_abs_deviation(draws, scale="normal"),
            *np.quantile(draws, [0.05, 0.5, 0.95], axis=0),
            self.mixing.ess_bulk,
            self.mixing.ess_tail,
            self.mixing.r_hat,
        ]
        rows = np.array(columns).T.tolist()
        return {name: Summary(*row) for name, row in zip(self.names, rows, strict=True)}


def order_by_walker(values: Array) -> Array:
    """Reshape (ensemble, step, walker, ...) to (ensemble, draw, ...), one walker after another."""
    return values.swapaxes(1, 2).reshape(len(values), -1, *values.shape[3:])


def unwrap_angles(angles: Array, low: float, high: float) -> Array:
    """Shift each of `angles` by whole periods, to within half a period of their circular mean."""
    period = high - low
    centre = stats.circmean(angles, high, low)
    offsets = (angles - centre + period / 2) % period - period / 2
    # A peak on the ends of the range is reported at the lower end: 0 rather than 2π.
    is_at_end = high - centre < min(offsets.std(), period / 8)
    return centre - period * is_at_end + offsets
