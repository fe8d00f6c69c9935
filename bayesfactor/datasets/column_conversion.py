"""The numbers in a quantity's columns, in its declared unit."""

from dataclasses import dataclass, field

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.datasets.column_selection import ColumnSelection, format_column_option
from bayesfactor.datasets.header_parser import (
    find_unit,
    list_header_units,
    list_unit_suffixes,
    may_be_subscript,
    parse_header,
)
from bayesfactor.errors import InputError
from bayesfactor.model.data import ERROR_SUFFIX, Quantity
from bayesfactor.model.unit_spellings import is_degrees
from bayesfactor.model.units import AmbiguousUnitError, convert_unit, is_convertible
from bayesfactor.tables.cells import ParsedColumn, parse_plain_numbers
from bayesfactor.tables.table import Column, DataTable


@dataclass(frozen=True)
class ColumnData:
    """Numbers with a row for each line and a column for each trial, NaN in empty cells."""

    numbers: Array
    columns: tuple[Column, ...]
    # As in the file.
    unit: str
    # The file gives no unit, so the declared one was taken.
    unit_assumed: bool = False

    @property
    def origin(self) -> str:
        unit = f"in {self.unit} " if self.unit else ""
        return f"{unit}from {', '.join(map(str, self.columns))}"


@dataclass
class ColumnReader:
    table: DataTable
    notes: list[str] = field(default_factory=list)

    def read_values(
        self, quantity: Quantity, selection: ColumnSelection, *, fill: bool
    ) -> tuple[ColumnData, ColumnData | None]:
        """The values, and the errors if cells or headers state them after a ±."""
        readings = [self._parse_column(column, fill=fill) for column in selection.columns]
        units = self._find_units(quantity.name, quantity, selection, readings)
        # Often only the first of several trials has the unit in its header.
        default_unit = next(filter(None, units), None) or self._assume_unit(
            quantity, selection, readings
        )
        values, errors = [], []
        for column, cells, written in zip(selection.columns, readings, units, strict=True):
            unit = written or default_unit
            values.append(self._convert_numbers(column, cells.values, cells.units, unit, quantity))
            errors.append(self._read_attached_errors(column, cells, unit, quantity, values[-1]))
        stated = np.column_stack(errors)
        return (
            ColumnData(
                np.column_stack(values),
                selection.columns,
                default_unit,
                bool(default_unit) and not any(units),
            ),
            None if np.isnan(stated).all() else ColumnData(stated, selection.columns, default_unit),
        )

    def read_errors(
        self, quantity: Quantity, selection: ColumnSelection, unit: str, values: Array
    ) -> ColumnData:
        """Columns of errors. Without a unit of their own they have that of their `read_values`."""
        readings = [self._parse_column(column, fill=True) for column in selection.columns]
        units = self._find_units(quantity.name + ERROR_SUFFIX, quantity, selection, readings)
        unit = next(filter(None, units), unit)
        errors = [
            self._convert_numbers(
                column,
                cells.values,
                cells.units,
                written or unit,
                quantity,
                errors_of=values[:, min(trial, values.shape[1] - 1)],
            )
            for trial, (column, cells, written) in enumerate(
                zip(selection.columns, readings, units, strict=True)
            )
        ]
        return ColumnData(np.column_stack(errors), selection.columns, unit)

    def _parse_column(self, column: Column, *, fill: bool) -> ParsedColumn:
        if fill and (step := _count_rows_per_entry(column)) > 1:
            self.notes.append(f"In {column}, each value also stands for the empty cells below it.")
            cells = [cell for cell in column.cells[::step] for _ in range(step)]
            column = Column(column.number, column.headers, cells)
        readings = self.table.parse_column(column)
        if readings.has_ambiguous_commas:
            self.notes.append(f"The commas in {column} are read as decimal commas.")
        return readings

    def _find_units(
        self, key: str, quantity: Quantity, selection: ColumnSelection, readings: list[ParsedColumn]
    ) -> list[str | None]:
        return [
            selection.unit
            or self._find_header_unit(key, quantity, selection, column)
            or self._find_cell_unit(key, quantity, column, cells)
            for column, cells in zip(selection.columns, readings, strict=True)
        ]

    def _find_header_unit(
        self, key: str, quantity: Quantity, selection: ColumnSelection, column: Column
    ) -> str | None:
        written = list_header_units(column.headers)
        if "%" in (*written, *column.headers):
            self._require_known_percent_format(key, column)
            if key != quantity.name:
                return "%"
        if not quantity.unit:
            return None
        unit = find_unit(column.headers, quantity.unit)
        unknown = [text for text in written if text not in parse_header(column.title).words]
        if unit is None and not unknown:
            unknown = self._check_unit_suffixes(key, quantity, selection, column)
        if unit is None and unknown:
            raise InputError(
                f"{self.table.source}, {column}: {unknown[0]!r} is not a unit of {quantity.name}. "
                f"If the column does hold {key}, say "
                f"{format_column_option(key, selection.columns, 'UNIT')}"
            )
        return unit

    def _check_unit_suffixes(
        self, key: str, quantity: Quantity, selection: ColumnSelection, column: Column
    ) -> list[str]:
        """Return the suffixes that are units of another dimension, as in amplitude_cm."""
        if column.title in (quantity.name, quantity.label, *quantity.aliases):
            return []
        suffixes = list_unit_suffixes(column.headers)
        for suffix in suffixes:
            if not is_convertible(suffix, quantity.unit):
                continue
            if convert_unit(1.0, suffix, quantity.unit, difference=key != quantity.name) != 1:
                options = (
                    format_column_option(key, selection.columns, u) for u in (suffix, quantity.unit)
                )
                raise InputError(
                    f"{self.table.source}, {column}: {suffix!r} may be a unit or a part of the "
                    f"name. Say {' or '.join(options)}"
                )
        return [suffix for suffix in suffixes if len(suffix) > 1 and not may_be_subscript(suffix)]

    def _require_known_percent_format(self, key: str, column: Column) -> None:
        if (
            not self.table.has_cell_formats
            and (np.abs(parse_plain_numbers(column.cells)) < 1).any()
        ):
            raise InputError(
                f"{self.table.source}, {column}: this file type does not show whether 0.01 means "
                "1% or 0.01%. Save it as XLSX or CSV, or say "
                f"{format_column_option(key, [column], '%')} if the cells have no percent format"
            )

    def _find_cell_unit(
        self, key: str, quantity: Quantity, column: Column, cells: ParsedColumn
    ) -> str | None:
        """The unit typed in every cell, or in the first alone."""
        if cells.units is None:
            return None
        units = cells.units[~np.isnan(cells.values)].tolist()
        if all(units) or not any(units[1:]):
            return str(units[0])
        if set(units) == {"", quantity.unit}:
            return quantity.unit
        option = format_column_option(key, [column], "UNIT")
        problem = f"has a unit, and other cells have none. Give theirs with {option}"
        raise self.table.build_cell_error(column, int((cells.units != "").argmax()), problem)

    def _assume_unit(
        self, quantity: Quantity, selection: ColumnSelection, readings: list[ParsedColumn]
    ) -> str:
        where = " and ".join(map(str, selection.columns))
        if all(may_be_radians(quantity, cells.values) for cells in readings):
            radians, degrees = (
                format_column_option(quantity.name, selection.columns, unit)
                for unit in ("rad", "deg")
            )
            raise InputError(
                f"{self.table.source}, {where}: there is no unit, and numbers this small could be "
                f"radians or degrees. Say {radians} or {degrees}"
            )
        if quantity.unit:
            self.notes.append(
                f"No unit is given for {quantity.name}, so it is taken to be in {quantity.unit}; "
                "if it is not, say "
                f"{format_column_option(quantity.name, selection.columns, 'UNIT')}."
            )
        return quantity.unit

    def _read_attached_errors(
        self, column: Column, cells: ParsedColumn, unit: str, quantity: Quantity, values: Array
    ) -> Array:
        if cells.errors is not None:
            units = cells.error_units
            return self._convert_numbers(
                column, cells.errors, units, unit, quantity, errors_of=values
            )
        error, own_unit = parse_header(column.title).stated_error or (np.nan, "")
        errors = np.full(len(values), error)
        return self._convert_numbers(
            column, errors, None, own_unit or unit, quantity, errors_of=values
        )

    def _convert_numbers(
        self,
        column: Column,
        numbers: Array,
        cell_units: Array | None,
        column_unit: str,
        quantity: Quantity,
        errors_of: Array | None = None,
    ) -> Array:
        converted = numbers.copy()
        for cell_unit in [""] if cell_units is None else np.unique(cell_units).tolist():
            rows = np.full(len(numbers), True) if cell_units is None else cell_units == cell_unit
            unit = cell_unit or column_unit
            try:
                if errors_of is not None and unit == "%" != quantity.unit:
                    converted[rows] *= np.abs(errors_of[rows]) / 100
                elif quantity.unit or cell_unit:
                    converted[rows] = convert_unit(
                        numbers[rows], unit, quantity.unit, difference=errors_of is not None
                    )
            except InputError as error:
                problem = f"can't be read as {quantity.name}: {error}"
                if isinstance(error, AmbiguousUnitError) and not cell_unit:
                    key = quantity.name + ERROR_SUFFIX * (errors_of is not None)
                    problem += (
                        f", in the heading or as in {format_column_option(key, [column], 'UNIT')}"
                    )
                raise self.table.build_cell_error(column, int(rows.argmax()), problem) from None
        return converted


def may_be_radians(quantity: Quantity, values: Array) -> bool:
    return is_degrees(quantity.unit) and not (np.abs(values) > np.pi).any()


def _count_rows_per_entry(column: Column) -> int:
    """More than 1 if the column is filled only at the top of equal groups, as merged cells are."""
    rows = len(column.cells)
    step = next((row for row in range(1, rows) if column.cells[row]), rows)
    if step == 1 or rows % step:
        return 1
    regular = all(bool(cell) == (row % step == 0) for row, cell in enumerate(column.cells))
    return step if regular else 1
