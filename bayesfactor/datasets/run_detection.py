"""Reject a table of several runs, which would otherwise be pooled as trials of one curve."""

from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.datasets.column_conversion import ColumnData
from bayesfactor.datasets.trials import Trials
from bayesfactor.errors import InputError
from bayesfactor.model.data import Quantity
from bayesfactor.model.units import is_convertible
from bayesfactor.option_names import format_entry, format_option

# Fewer points do not give an estimate of the noise.
MIN_POINTS = 5
# Repeated trials exceed this ratio of mean squared difference to noise variance with a probability
# below 1e-3: it is MIN_RATIO + SMALL_SAMPLE_RATIO / (points - 2)^3, a bound found by simulation.
MIN_RATIO = 5
SMALL_SAMPLE_RATIO = 10_000
MIN_OFFSET_SIGMAS = 20
MIN_OFFSET_FRACTION = 0.2
MAX_DECIMALS = 9
MAX_RUNS_LISTED = 5


def require_single_run(
    trials: Trials,
    data_by_key: Mapping[str, ColumnData],
    quantities: Mapping[str, Quantity],
    observed: str,
    *,
    chosen_keys: Collection[str],
    has_line_span: bool,
) -> None:
    """Columns in `chosen_keys`, and the lines of a span, are pooled as the user requested."""
    inputs = [
        name
        for name in quantities
        if name != observed
        and name in data_by_key
        and np.ptp(trials.select_numbers(data_by_key[name])) > 0
    ]
    if len(data_by_key[observed].columns) > 1:
        if observed not in chosen_keys:
            _check_column_runs(trials, data_by_key, quantities, observed, inputs)
    elif len(inputs) == 1 and not has_line_span:
        _check_stacked_runs(
            trials, data_by_key[inputs[0]], data_by_key[observed], quantities[inputs[0]]
        )


def _check_column_runs(
    trials: Trials,
    data_by_key: Mapping[str, ColumnData],
    quantities: Mapping[str, Quantity],
    observed: str,
    inputs: list[str],
) -> None:
    repeated = [name for name in inputs if len(data_by_key[name].columns) > 1]
    numbers, kept = data_by_key[observed].numbers, trials.kept
    if repeated:
        # Each run has its own clock, and so its own origin.
        are_runs = any(is_convertible(quantities[name].unit, "s") for name in repeated)
    else:
        are_runs = any(
            _differ_systematically(*numbers[kept[:, 0] & kept[:, trial]][:, [0, trial]].T)
            for trial in range(1, kept.shape[1])
        )
    if not are_runs:
        return
    names = [*repeated, observed]
    options = [
        format_option(
            "columns", {name: str(data_by_key[name].columns[run].number) for name in names}
        )
        for run in range(kept.shape[1])
    ]
    reason = "have a time column each" if repeated else "differ by more than their scatter"
    raise InputError(
        f"{trials.table.source}: {', '.join(map(str, data_by_key[observed].columns))} {reason}, "
        f"so they are not read as trials of {observed}. If they are separate runs, choose which "
        f"run with {' or '.join(options[:MAX_RUNS_LISTED])}. To pool them, list them all, as in "
        f"{format_entry('columns', observed, 'NUMBER,NUMBER')}"
        + ". Start and stop times must be subtracted first"
        * quantities[observed].timed
    )


def _check_stacked_runs(
    trials: Trials, input_data: ColumnData, observed_data: ColumnData, quantity: Quantity
) -> None:
    """A logger appends each run below the previous one, and restarts its clock."""
    times, values = trials.select_numbers(input_data), trials.select_numbers(observed_data)
    bounds = [0, *(np.flatnonzero(np.diff(times) < 0) + 1), len(times)]
    if len(bounds) == 2 or np.diff(bounds).min() < MIN_POINTS:
        return
    runs = [slice(start, stop) for start, stop in pairwise(bounds)]
    first = runs[0]
    for run in runs[1:]:
        reference = np.interp(times[run], times[first], values[first], np.nan, np.nan)
        overlap = np.isfinite(reference)
        if _differ_systematically(reference[overlap], values[run][overlap]):
            break
    else:
        return
    if is_convertible(quantity.unit, "s"):
        lines = trials.lines
        *options, pooled = (
            format_option("rows", f"{lines[run][0]}:{lines[run][-1]}")
            for run in (*runs[:MAX_RUNS_LISTED], slice(None))
        )
        raise InputError(
            f"{trials.table.source}: {quantity.name} restarts on line {lines[runs[1]][0]}, and the "
            f"{len(runs)} runs differ by more than their scatter. Choose which run with "
            f"{' or '.join(options)}, or pool them with {pooled}"
        )


def _differ_systematically(first: Array, second: Array) -> bool:
    """Whether the difference is a smooth curve, where that of two trials is white noise."""
    differences = second - first
    if len(first) < MIN_POINTS:
        # Only a large, constant offset is evident, as between start and stop times.
        return len(first) > 2 and bool(
            abs(differences.mean()) > MIN_OFFSET_SIGMAS * differences.std()
            and abs(differences.mean()) > MIN_OFFSET_FRACTION * np.abs(second).mean()
        )
    # The second difference of white noise has 6 times its variance.
    noise_variance = max(np.mean(np.diff(differences, 2) ** 2) / 6, _find_resolution(second) ** 2)
    max_ratio = MIN_RATIO + SMALL_SAMPLE_RATIO / (len(first) - 2) ** 3
    return bool(np.mean(differences**2) > max_ratio * noise_variance)


def _find_resolution(values: Array) -> float:
    """Return the unit of the last decimal. Rounded trials can agree more closely than that."""
    for decimals in range(MAX_DECIMALS):
        if np.allclose(values.round(decimals), values, rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 0.0
