"""The range in which an input's true value can lie: its declared limits, and the formula's domain.

A height recorded as 0 ± 0.01 under √h is taken to be positive. Without that, the formula would lose
half of that row's probability to a rival that has a value for negative heights.
"""

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.inference.prior_transform import draw_stratified_prior

PROBE_COUNT = 32
# Probe points are spread this many times wider than the prior, to include its tails.
PROBE_SPREAD = 2.0
MAX_PROBE_ROWS = 16
# In standard deviations of the input's error. A limit farther from every row has no effect.
SEARCH_RADIUS = 8.0
# Each pass divides the interval that holds a limit by GRID_SIZE − 1.
GRID_SIZE, GRID_PASSES = 65, 4


def draw_probe_points(problem: InferenceProblem) -> Array:
    """Return fixed parameter points that span the prior, shaped (point, d)."""
    u = draw_stratified_prior(np.random.default_rng(0), PROBE_COUNT, len(problem.parameters))
    return problem.prior_transform.to_parameters(PROBE_SPREAD * u)


def find_input_limits(problem: InferenceProblem, name: str) -> tuple[float, float]:
    """Return the limits of `name`, outside which the curve has no value for any parameters."""
    quantity, column = problem.study.quantities[name], problem.likelihood.columns[name]
    likelihood, points = problem.thin_likelihood(MAX_PROBE_ROWS), draw_probe_points(problem)
    values = {key: np.reshape(c.value, (-1, 1, 1)) for key, c in likelihood.columns.items()}
    values |= {key: points[None, :, index, None] for index, key in enumerate(likelihood.names)}

    def find_edge(outer: float, inner: float, default: float) -> float:
        for index in range(GRID_PASSES):
            grid = np.linspace(outer, inner, GRID_SIZE)
            with np.errstate(all="ignore"):
                predictions = likelihood.curve(values | {name: grid[None, None]})
            first = int((~np.isnan(predictions)).any(axis=(0, 1)).argmax())
            if first == 0:
                return float(outer) if index else default
            outer, inner = grid[first - 1], grid[first]
        return float(inner)

    radius = SEARCH_RADIUS * np.asarray(column.error)
    low = max(float(np.min(column.value - radius)), quantity.above)
    high = min(float(np.max(column.value + radius)), quantity.below)
    return find_edge(low, high, quantity.above), find_edge(high, low, quantity.below)


def find_undefined_rows(problem: InferenceProblem) -> Array:
    """Return a mask of the rows that have no likelihood at any probe point."""
    log_densities = problem.likelihood.compute_row_log_densities(draw_probe_points(problem))
    return np.isneginf(log_densities.max(axis=1))
