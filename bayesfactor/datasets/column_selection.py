"""The option `columns`, which maps NAME or NAME_err to HEADER_OR_NUMBER[:UNIT]."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bayesfactor.datasets.header_parser import parse_header
from bayesfactor.errors import InputError
from bayesfactor.model.data import Quantity
from bayesfactor.model.units import convert_unit
from bayesfactor.option_names import format_entry
from bayesfactor.study.overrides import resolve_name
from bayesfactor.tables.table import Column, DataTable

NO_COLUMN = "none"


@dataclass(frozen=True)
class ColumnSelection:
    """The columns of one quantity or error: several for repeated trials."""

    columns: tuple[Column, ...]
    # Typed by the user, and so above whatever the headers say.
    unit: str | None = None


def format_column_option(key: str, columns: Sequence[Column], unit: str = "") -> str:
    numbers = ",".join(str(column.number) for column in columns)
    return format_entry("columns", key, f"{numbers}:{unit}" if unit else numbers)


def parse_selections(
    table: DataTable,
    quantities: Mapping[str, Quantity],
    options: Mapping[str, str | ColumnSelection],
) -> dict[str, ColumnSelection]:
    selections: dict[str, ColumnSelection] = {}
    key_by_column: dict[Column, str] = {}
    for key, text in options.items():
        try:
            quantity, is_error = resolve_name(quantities, key)
            selection = selections[key] = (
                text
                if isinstance(text, ColumnSelection)
                else parse_selection(table, str(text).strip())
            )
            if selection.unit and not (is_error and selection.unit == "%"):
                convert_unit(1.0, selection.unit, quantity.unit or selection.unit)
            for column in selection.columns:
                if column in key_by_column:
                    raise InputError(f"{column} is already used for {key_by_column[column]}")
                key_by_column[column] = key
        except InputError as error:
            raise InputError(f"{format_entry('columns', key, str(text))}: {error}") from None
    return selections


def parse_selection(table: DataTable, text: str) -> ColumnSelection:
    # A header may itself contain a colon or a comma.
    if columns_found := _find_columns(table, text):
        return ColumnSelection(columns_found)
    if text.lower() == NO_COLUMN:
        return ColumnSelection(())
    names, unit = text.rsplit(":", 1) if ":" in text else (text, "")
    columns = _find_columns(table, names) or tuple(
        column for name in names.split(",") for column in _require_columns(table, name)
    )
    return ColumnSelection(columns, unit.strip() or None)


def _require_columns(table: DataTable, name: str) -> tuple[Column, ...]:
    if columns_found := _find_columns(table, name):
        return columns_found
    available = ", ".join(str(column) for column in table.columns if any(column.cells))
    raise InputError(f"there is no column {name.strip()!r}; {table.source} has {available}")


def _find_columns(table: DataTable, name: str) -> tuple[Column, ...]:
    """The column of that number, or all with that header: as typed, or else loosely."""
    name = name.strip()
    if name.isdecimal():
        return tuple(column for column in table.columns if str(column.number) == name.lstrip("0"))
    for normalize in (str, str.lower, _normalize_header):
        columns_found = tuple(
            column
            for column in table.columns
            if name and normalize(name) in map(normalize, (column.title, *column.headers))
        )
        if columns_found:
            return columns_found
    return ()


def _normalize_header(text: str) -> str:
    """A header without its unit. Text with a list or a unit in the option's syntax stays."""
    header = parse_header(text)
    if ":" in text or "," in text or header.is_computed:
        return text
    return " ".join(header.words).lower() + "'" * header.is_error
