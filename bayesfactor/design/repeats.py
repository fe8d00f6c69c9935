"""The number of repeats with which an instrument gives strong evidence at the largest design."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from bayesfactor.arrays import Array
from bayesfactor.design.grid import SweepCell
from bayesfactor.design.job import Job, JobOutput, JobResult
from bayesfactor.design.noise_free import NoiseFreeJob, NoiseFreeResult
from bayesfactor.design.series import DesignSeries
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS, MARGIN_STANDARD_ERRORS

# More than any lab would take, so the search ends here.
MAX_SEARCHED_REPEATS = 1000
# Repeated counts are further rows, which make each evidence slower.
MAX_SEARCHED_COUNT_REPEATS = 100


@dataclass(frozen=True)
class RepeatsResult(JobResult):
    # None if the most repeats that were searched are too few, or if the cell failed.
    repeat_count: int | None = None


@dataclass(frozen=True, eq=False)
class RepeatsJob(Job):
    """Each count is tried with the same cell and seed as in a sweep with that many repeats."""

    kind = "repeats"
    result_type = RepeatsResult
    tol: float

    def get_cache_settings(self) -> object:
        return self.tol

    def compute_result(self, with_files: bool) -> JobOutput:
        results: list[NoiseFreeResult] = []

        def compute_margin(repeats: int) -> float:
            cell = replace(self.cell, config=replace(self.cell.config, repeats=repeats))
            results.append(
                result := NoiseFreeJob(cell, self.seed, self.tol).compute_result(False)[0]
            )
            lower_bound = result.log_b - MARGIN_STANDARD_ERRORS * result.log_b_err
            return lower_bound - JEFFREYS_THRESHOLDS["strong"]

        repeat_count = find_first_nonnegative(compute_margin, get_search_limit(self.cell))
        result = RepeatsResult(
            [f"in the search for repeats, {text}" for r in results for text in r.problems],
            sum(r.evidence_count for r in results),
            sum(r.sampled_count for r in results),
            [check for r in results for check in r.checks],
            sorted({name for r in results for name in r.exact_inputs}),
            repeat_count,
        )
        return result, {}


class RequiredRepeats(DesignSeries[RepeatsResult]):
    """Has the one cell of the largest design."""

    @cached_property
    def designs(self) -> Array:
        return self.config.design_values[-1:]

    @property
    def repeat_count(self) -> int | None:
        return None if self.problems else self.cells[0].repeat_count


def get_search_limit(cell: SweepCell) -> int:
    return MAX_SEARCHED_COUNT_REPEATS if cell.config.has_count_noise else MAX_SEARCHED_REPEATS


def find_first_nonnegative(function: Callable[[int], float], limit: int) -> int | None:
    """Return the integer in 1..`limit` at which `function` rises through 0, or None.

    ln B is nearly linear in the number of repeats, so secant steps need few evaluations.
    """
    low, low_value = 1, function(1)
    if low_value >= 0:
        return 1
    high, high_value = 2, function(2)
    while high_value < 0:
        if high == limit:
            return None
        root = _find_secant_root(low, low_value, high, high_value)
        low, low_value = high, high_value
        high = math.ceil(min(max(root, 2 * high), limit))
        high_value = function(high)
    while high - low > 1:
        root = math.ceil(min(_find_secant_root(low, low_value, high, high_value), high - 1))
        middle = max(root, low + 1)
        if (value := function(middle)) >= 0:
            high, high_value = middle, value
        else:
            low, low_value = middle, value
    return high


def _find_secant_root(low: int, low_value: float, high: int, high_value: float) -> float:
    """Return infinity unless the secant rises."""
    slope = (high_value - low_value) / (high - low)
    return low - low_value / slope if slope > 0 else math.inf
