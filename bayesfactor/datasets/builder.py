"""Build a `Dataset` from a parsed table and parsed options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.datasets.column_conversion import ColumnData, ColumnReader
from bayesfactor.datasets.column_matching import match_columns
from bayesfactor.datasets.column_selection import NO_COLUMN, ColumnSelection
from bayesfactor.datasets.period_counts import PERIODS, PeriodCounts, read_period_counts
from bayesfactor.datasets.row_filter import RowFilter
from bayesfactor.datasets.run_detection import require_single_run
from bayesfactor.datasets.trials import Trials, select_trials
from bayesfactor.errors import InputError
from bayesfactor.model.data import ERROR_SUFFIX, Dataset, Measurement, Quantity
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.study.overrides import Setting
from bayesfactor.tables.files import format_encoding_advice
from bayesfactor.tables.table import DataTable, format_lines


@dataclass(frozen=True)
class DatasetRequest:
    """The quantities to find in a table, and the `ReadOptions` after parsing."""

    quantities: Mapping[str, Quantity]
    observed: str
    columns: Mapping[str, str | ColumnSelection]
    settings: Mapping[str, Setting]
    periods: float | None = None
    row_filter: RowFilter | None = None

    def get_setting(self, name: str) -> Setting:
        return self.settings.get(name, Setting())

    def has_value(self, name: str) -> bool:
        return self.get_setting(name).value is not None or self.quantities[name].value is not None

    def match_columns(
        self, table: DataTable, required: Collection[str] = ()
    ) -> dict[str, ColumnSelection]:
        """Return the columns of each `NAME` and `NAME_err` in `table`."""
        quantities, observed = self.quantities, self.observed
        given = [name for name in quantities if name != observed and self.has_value(name)]
        options = {k: v for k, v in self.columns.items() if k != PERIODS or k in quantities}
        return match_columns(
            table, quantities, observed, options=options, required=required, given=given
        )


def build_dataset(
    table: DataTable, request: DatasetRequest, required: Collection[str] = ()
) -> Dataset:
    """Match, convert and filter the columns of `table`. `required` quantities must be found."""
    quantities, observed, row_filter = request.quantities, request.observed, request.row_filter
    count_column = None if PERIODS in quantities else request.columns.get(PERIODS)
    periods = read_period_counts(
        table,
        quantities.values(),
        request.periods,
        None if count_column is None else str(count_column),
    )
    table = replace(
        table, columns=tuple(c for c in table.columns if c not in (periods.columns or ()))
    )
    builder = _DatasetBuilder(request, periods)
    try:
        data_by_key = builder.read_columns(table, request.match_columns(table, required))
    except InputError as error:
        raise InputError(". ".join([str(error), *_describe_encoding(table)])) from None
    trials = select_trials(table, data_by_key, observed, row_filter or RowFilter())
    measurements = {
        name: measurement
        for name, quantity in quantities.items()
        if (measurement := builder.build_measurement(quantity, data_by_key, trials))
    }
    has_line_span = bool(row_filter and row_filter.line_span)
    require_single_run(
        trials,
        data_by_key,
        quantities,
        observed,
        chosen_keys=request.columns,
        has_line_span=has_line_span,
    )
    builder.notes += [f"{note}." for note in _describe_encoding(table)]
    notes = (*_describe_read_data(trials, data_by_key, row_filter), *table.notes, *builder.notes)
    assumed = tuple(name for name, column_data in data_by_key.items() if column_data.unit_assumed)
    median_count = float(np.median(periods.counts))
    return Dataset(measurements, trials.lines, table.source, notes, median_count, assumed)


@dataclass
class _DatasetBuilder:
    """Applies a request to the matched columns, and collects notes for the user."""

    request: DatasetRequest
    periods: PeriodCounts
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        observed = self.request.observed
        if self.request.get_setting(observed).value is not None:
            raise InputError(
                f"{format_entry('settings', observed)}: its values come from the table. To "
                "give their error, use "
                f"{format_entry('settings', observed + ERROR_SUFFIX, 'SIGMA')}"
            )
        self.notes += self.periods.describe_counts(self.request.quantities.values())

    def read_columns(
        self, table: DataTable, selections: Mapping[str, ColumnSelection]
    ) -> dict[str, ColumnData]:
        """The numbers of every `NAME` and `NAME_err` that the table gives and no setting does."""
        reader = ColumnReader(table, self.notes)
        data_by_key = {}
        used = {column for selection in selections.values() for column in selection.columns}
        for name, quantity in self.request.quantities.items():
            key, setting = name + ERROR_SUFFIX, self.request.get_setting(name)
            values = errors = None
            if name in selections and self._should_use_columns(
                name, setting.value, selections[name]
            ):
                self.periods.require_stated(table, quantity, selections[name].columns, used)
                values, errors = reader.read_values(
                    quantity, selections[name], fill=name != self.request.observed
                )
            if setting.error is not None or self.request.columns.get(key) == NO_COLUMN:
                errors = None
            if key in selections and self._should_use_columns(key, setting.error, selections[key]):
                constant = quantity.value if setting.value is None else setting.value
                numbers = (
                    values.numbers if values else np.full((len(table.lines), 1), constant, float)
                )
                unit = values.unit if values else quantity.unit
                errors = reader.read_errors(quantity, selections[key], unit, numbers)
            for label, column_data in ((name, values), (key, errors)):
                if column_data and (values or self.request.has_value(name)):
                    divided = column_data.numbers / self.periods.get_divisor(quantity)
                    data_by_key[label] = replace(column_data, numbers=divided)
        return data_by_key

    def _should_use_columns(
        self, key: str, setting: float | None, selection: ColumnSelection
    ) -> bool:
        """Whether the columns count. A setting replaces errors or a constant, but not data."""
        if setting is None:
            return True
        varies = len({cell for column in selection.columns for cell in column.cells if cell}) > 1
        if key in self.request.columns or (varies and key in self.request.quantities):
            raise InputError(
                f"{key} is given twice, by {format_option('settings')} and by "
                f"{selection.columns[0]}. Leave out the setting, or say "
                f"{format_entry('columns', key, NO_COLUMN)}"
            )
        self.notes.append(f"The setting of {key} replaces {selection.columns[0]}.")
        return False

    def build_measurement(
        self, quantity: Quantity, data_by_key: Mapping[str, ColumnData], trials: Trials
    ) -> Measurement | None:
        name, key = quantity.name, quantity.name + ERROR_SUFFIX
        setting, is_input = self.request.get_setting(name), name != self.request.observed
        value: Array | None
        if name in data_by_key:
            value = trials.select_values(quantity, data_by_key[name])
            if quantity.zero_at_start and (origin := float(value.min())):
                value = value - origin
                self.notes.append(f"{name} is counted from {quantity.format_value(origin)}.")
        else:
            value = self._broadcast_constant(quantity, name, setting.value, quantity.value, trials)
        if value is None:
            if setting.error is not None:
                self.notes.append(f"{key} is not used, because {name} has no value.")
            return None
        error: Array | None
        if key in data_by_key:
            # A count of 0 has the error √0.
            allow_zero = is_input | (quantity.is_count & (value == 0))
            error = trials.select_errors(quantity, data_by_key[key], allow_zero=allow_zero)
        else:
            error = self._broadcast_constant(quantity, key, setting.error, quantity.error, trials)
        if is_input and np.ptp(value) == 0 and (error is None or np.ptp(error) == 0):
            if name in data_by_key:
                self.notes.append(f"{name} is the same in every row, so it is one measurement.")
            shared_error = None if error is None else np.asarray(error.flat[0])
            return Measurement(np.asarray(value.flat[0]), shared_error, shared=True)
        row_count = int(trials.kept.sum())
        return Measurement(
            np.full(row_count, value), None if error is None else np.full(row_count, error)
        )

    def _broadcast_constant(
        self,
        quantity: Quantity,
        key: str,
        setting: float | None,
        default: float | None,
        trials: Trials,
    ) -> Array | None:
        number = default if setting is None else setting
        if number is None:
            return None
        origin = "the study's default" if setting is None else "as set"
        self.notes.append(f"{key} = {quantity.format_value(number)}, {origin}.")
        return np.broadcast_to(number / self.periods.get_divisor(quantity), trials.kept.shape)[
            trials.kept
        ]


def _describe_encoding(table: DataTable) -> list[str]:
    if not table.encoding_assumed:
        return []
    return [
        "The file was decoded as Windows-1252; if a heading looks wrong, "
        f"{format_encoding_advice()}"
    ]


def _describe_read_data(
    trials: Trials, data_by_key: Mapping[str, ColumnData], row_filter: RowFilter | None
) -> list[str]:
    table, lines = trials.table, trials.lines
    repeats = trials.kept.shape[1]
    details = [f"lines {lines[0]} to {lines[-1]}"]
    details += [f"{repeats} trials a line"] * (repeats > 1)
    details += [format_option("rows", row_filter.text)] if row_filter else []
    origins = "; ".join(f"{key} {column_data.origin}" for key, column_data in data_by_key.items())
    rows = f"{len(lines)} row{'s' * (len(lines) > 1)}"
    notes = [f"Read {rows} from {table.source} ({', '.join(details)}): {origins}."]
    used = {column for column_data in data_by_key.values() for column in column_data.columns}
    if unused := [str(c) for c in table.columns if c not in used and (c.title or c.has_numbers)]:
        notes.append(f"Not used: {', '.join(unused)}.")
    if trials.empty.any():
        gaps = format_lines(table.lines[trials.empty.any(axis=1)])
        notes.append(f"Skipped readings that are missing on {gaps}.")
    return notes
