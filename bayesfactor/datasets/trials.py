"""From the columns of a table to checked rows, one for each trial."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.datasets.column_conversion import ColumnData
from bayesfactor.datasets.column_selection import NO_COLUMN, format_column_option
from bayesfactor.datasets.row_filter import RowFilter
from bayesfactor.errors import InputError
from bayesfactor.model.data import ERROR_SUFFIX, Quantity
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.tables.table import DataTable

# A limit typed in one unit must still include the same value converted from another.
_RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Trials:
    """Masks over the table's lines (rows) and trials (columns)."""

    table: DataTable
    kept: Array
    # Inside the row filter, but without a reading.
    empty: Array

    @property
    def lines(self) -> Array:
        return self.table.lines[self.kept.nonzero()[0]]

    def select_numbers(self, column_data: ColumnData) -> Array:
        return np.broadcast_to(column_data.numbers, self.kept.shape)[self.kept]

    def select_values(self, quantity: Quantity, column_data: ColumnData) -> Array:
        values = self._require_filled(quantity.name, column_data)
        index = int(quantity.is_out_of_bounds(values).argmax())
        try:
            quantity.require_in_bounds(values[index])
        except InputError as error:
            problem = f"is impossible: {error}"
            if column_data.unit:
                other = quantity.unit if column_data.unit != quantity.unit else "UNIT"
                option = format_column_option(quantity.name, column_data.columns, other)
                problem = (
                    f"is impossible in {column_data.unit}: {error}. For another unit, say {option}"
                )
            raise self._build_cell_error(column_data, index, problem) from None
        return values

    def select_errors(
        self, quantity: Quantity, column_data: ColumnData, *, allow_zero: Array | bool
    ) -> Array:
        key = quantity.name + ERROR_SUFFIX
        errors = self._require_filled(key, column_data)
        is_invalid = np.where(allow_zero, errors < 0, errors <= 0)
        if is_invalid.any():
            rule = "can't be negative" if np.all(allow_zero) else "must be above 0"
            problem = f"gives {key}, which {rule}. {_describe_error_opt_out(key)}"
            raise self._build_cell_error(column_data, int(is_invalid.argmax()), problem)
        return errors

    def _require_filled(self, key: str, column_data: ColumnData) -> Array:
        numbers = self.select_numbers(column_data)
        if np.isnan(numbers).any():
            remedy = f"Fill it in, or choose other lines with {format_option('rows', 'FIRST:LAST')}"
            problem = f"gives no {key}. {remedy}"
            if key.endswith(ERROR_SUFFIX):
                problem += f". {_describe_error_opt_out(key)}"
            raise self._build_cell_error(column_data, int(np.isnan(numbers).argmax()), problem)
        return numbers

    def _build_cell_error(self, column_data: ColumnData, index: int, problem: str) -> InputError:
        row, trial = np.argwhere(self.kept)[index]
        return self.table.build_cell_error(
            column_data.columns[trial % len(column_data.columns)], row, problem
        )


def select_trials(
    table: DataTable, data_by_key: Mapping[str, ColumnData], observed: str, row_filter: RowFilter
) -> Trials:
    """Keep the trials that were made and that lie in `row_filter`."""
    counts = {
        key: len(column_data.columns)
        for key, column_data in data_by_key.items()
        if len(column_data.columns) > 1
    }
    errors_alone = any(key.removesuffix(ERROR_SUFFIX) not in counts for key in counts)
    if errors_alone or len(set(counts.values())) > 1:
        description = ", ".join(f"{count} of {key}" for key, count in counts.items())
        raise InputError(
            f"{table.source}: the columns of trials don't pair up ({description}). Choose them "
            f"with {format_entry('columns', 'NAME', 'NUMBER,NUMBER')}"
        )
    shape = (len(table.lines), max(counts.values(), default=1))
    empty = np.zeros(shape, bool)
    for key, column_data in data_by_key.items():
        if key == observed or (key in counts and not key.endswith(ERROR_SUFFIX)):
            empty |= np.isnan(column_data.numbers)
    inside = np.ones(shape, bool)
    if row_filter.name is not None:
        inside &= _apply_row_filter(data_by_key, row_filter.name, row_filter)
    if not (inside & ~empty).any():
        raise InputError(f"{table.source}: no row has a value of {observed}")
    return Trials(table, inside & ~empty, inside & empty)


def _apply_row_filter(
    data_by_key: Mapping[str, ColumnData], name: str, row_filter: RowFilter
) -> Array:
    if name not in data_by_key:
        raise InputError(f"{format_option('rows')}: {name} is not a column of the table")
    numbers = data_by_key[name].numbers
    tolerance = _RELATIVE_TOLERANCE * np.abs(numbers)
    outside = (numbers + tolerance < row_filter.low) | (numbers - tolerance > row_filter.high)
    if outside.any() and (outside | np.isnan(numbers)).all():
        raise InputError(
            f"{format_option('rows')}: no row has {name} from {row_filter.low:g} to "
            f"{row_filter.high:g}; it runs from {np.nanmin(numbers):g} to {np.nanmax(numbers):g}"
        )
    return ~outside


def _describe_error_opt_out(key: str) -> str:
    return f"To do without these errors, say {format_entry('columns', key, NO_COLUMN)}"
