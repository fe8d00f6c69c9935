"""What each column of a manifest sets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bayesfactor.datasets.header_parser import (
    find_unit,
    list_header_units,
    list_unit_suffixes,
    parse_header,
)
from bayesfactor.datasets.header_scoring import score_header_match
from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion
from bayesfactor.model.data import ERROR_SUFFIX, Quantity
from bayesfactor.tables.cells import is_reading
from bayesfactor.tables.table import Column

FILE_KEY = "file"
# The fields of `ReadOptions` that a column of the same name sets.
OPTION_KEYS = ("periods", "rows", "sheet", "encoding")
_KEY_BY_SPELLING = {key: key for key in OPTION_KEYS} | {"swings": "periods"}
_KEY_BY_SPELLING |= dict.fromkeys(["file", "files", "filename", "datafile", "path"], FILE_KEY)


@dataclass(frozen=True)
class ManifestColumn:
    index: int
    # FILE_KEY, one of OPTION_KEYS, or a key of the option `settings`.
    key: str
    is_setting: bool = False
    # Of the cells that give none.
    unit: str = ""
    # The error of every cell, with its unit, as in "length (±0.1 cm)".
    stated_error: str = ""


def find_option_key(header: str) -> str | None:
    return _KEY_BY_SPELLING.get(re.sub(r"[\W_]", "", header.lower()))


def match_columns(
    columns: Sequence[Column], quantities: Mapping[str, Quantity], observed: str
) -> tuple[list[ManifestColumn], list[Column]]:
    """Return the columns that set something, and those that only label a row."""
    matches: dict[str, ManifestColumn] = {}
    labels = []
    for column in columns:
        key = None if column.title in quantities else find_option_key(column.title)
        match = (
            ManifestColumn(column.number - 1, key)
            if key
            else _match_quantity(column, quantities, observed)
        )
        if match is None:
            _require_label(column, [name for name in quantities if name != observed])
            labels.append(column)
        elif (first := matches.setdefault(match.key, match)) is not match:
            raise InputError(f"{columns[first.index]} and {column} both give {match.key}")
    return list(matches.values()), labels


def _match_quantity(
    column: Column, quantities: Mapping[str, Quantity], observed: str
) -> ManifestColumn | None:
    scores = {
        (name, is_error): score_header_match(quantity, column, as_error=is_error)
        for name, quantity in quantities.items()
        for is_error in (False, True)
        if is_error or name != observed
    }
    name, is_error = max(scores, key=scores.__getitem__)
    if not scores[name, is_error] or not any(map(_has_digit, column.cells)):
        return None
    written = [*list_header_units(column.headers), *list_unit_suffixes(column.headers)]
    unit = find_unit(column.headers, quantities[name].unit) or next(iter(written), "")
    error = parse_header(column.title).stated_error
    stated_error = f"{error[0]!r} {error[1] or unit}".rstrip() if error else ""
    key = name + ERROR_SUFFIX * is_error
    return ManifestColumn(column.number - 1, key, True, unit, stated_error)


def _has_digit(cell: str) -> bool:
    return any(character.isdigit() for character in cell)


def _require_label(column: Column, names: list[str]) -> None:
    """Raise `InputError` if `column` may be a misnamed setting, rather than a name or an ID."""
    readings = [cell for cell in column.cells if is_reading(cell)]
    header = parse_header(column.title)
    suggestion = format_suggestion("_".join(header.stem), [*names, *OPTION_KEYS])
    is_measurement = header.units or header.is_error or list_unit_suffixes(column.headers)
    if readings and (suggestion or is_measurement or not all(map(str.isdecimal, readings))):
        raise InputError(
            f"{column} has numbers but names no setting.{suggestion} Remove it, or name it one of "
            f"{', '.join([*names, f'NAME{ERROR_SUFFIX}', *OPTION_KEYS])}"
        )
