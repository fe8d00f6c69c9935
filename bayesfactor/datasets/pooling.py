"""A column of repeated readings of one quantity, as the single measurement that they amount to."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import special

from bayesfactor.datasets.builder import DatasetRequest, build_dataset
from bayesfactor.datasets.column_selection import NO_COLUMN
from bayesfactor.errors import InputError
from bayesfactor.model.data import ERROR_SUFFIX, Measurement, Quantity
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.study.overrides import Setting
from bayesfactor.tables.table import DataTable

# Without error bars, the mean of fewer has a posterior of infinite variance.
MIN_READING_COUNT = 4
# Readings that differ more, relative to their mean or to their error bars, are of different values.
MAX_RELATIVE_SCATTER = 0.2
MIN_P_VALUE = 1e-3


def pool_readings(
    table: DataTable, request: DatasetRequest, inferred: Collection[str]
) -> tuple[DatasetRequest, list[str]]:
    """Return `request` with each `inferred` input that varies set to its mean, and notes on them.

    Such an input need not have a reading in every row.
    """
    # A timed reading would also need `periods`.
    names = [
        name
        for name, quantity in request.quantities.items()
        if name in inferred
        and name != request.observed
        and not quantity.timed
        and request.get_setting(name).value is None
    ]
    selections = request.match_columns(table) if names else {}
    # A row filter on another quantity chooses among the rows, and not among these readings.
    row_filter = request.row_filter if request.row_filter and request.row_filter.line_span else None
    columns, settings, notes = dict(request.columns), dict(request.settings), []
    for name in (name for name in names if name in selections):
        quantity, key, setting = (
            request.quantities[name],
            name + ERROR_SUFFIX,
            request.get_setting(name),
        )
        errors = selections.get(key, NO_COLUMN) if setting.error is None else NO_COLUMN
        # As the observed quantity, whose blanks are skipped and not filled from above.
        own_request = DatasetRequest(
            {name: quantity},
            name,
            {name: selections[name], key: errors},
            {name: setting},
            None,
            row_filter,
        )
        readings = build_dataset(table, own_request).columns[name]
        if np.ptp(readings.value) == 0:
            continue
        settings[name] = Setting(*_estimate_mean(quantity, readings))
        columns[name] = columns[key] = NO_COLUMN
        notes.append(
            f"{name} is set to the mean of the {len(readings.value)} readings in "
            f"{' and '.join(map(str, selections[name].columns))}."
        )
    return replace(request, columns=columns, settings=settings), notes


def _estimate_mean(quantity: Quantity, readings: Measurement) -> tuple[float, float]:
    """The posterior mean and standard deviation of the value, under a flat prior."""
    name, values, count = quantity.name, readings.value, len(readings.value)
    if readings.error is not None:
        weights = readings.error**-2.0
        mean, error = np.average(values, weights=weights), weights.sum() ** -0.5
        is_consistent = special.chdtrc(count - 1, weights @ (values - mean) ** 2) > MIN_P_VALUE
    elif count < MIN_READING_COUNT:
        raise InputError(
            f"{format_option('infer', name)}: {count} readings are too few to show their own "
            f"error. Give it with {format_entry('settings', name + ERROR_SUFFIX, 'SIGMA UNIT')}"
        )
    else:
        mean, scatter = values.mean(), values.std(ddof=1)
        error = scatter * math.sqrt((count - 1) / (count - 3) / count)
        is_consistent = scatter <= MAX_RELATIVE_SCATTER * abs(mean)
    if not is_consistent:
        raise InputError(
            f"{format_option('infer', name)}: its readings, from {values.min():g} to "
            f"{quantity.format_value(values.max())}, differ too much to be of one value. If they "
            f"are, give their error as {name}{ERROR_SUFFIX}"
        )
    return float(mean), float(error)
