"""The manifest: a table with one row for each data file, which gives that file's own settings."""

import csv
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayesfactor.batch.manifest_columns import (
    FILE_KEY,
    ManifestColumn,
    find_option_key,
    match_columns,
)
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.errors import InputError
from bayesfactor.formatting import join_names
from bayesfactor.model.data import ERROR_SUFFIX, Quantity
from bayesfactor.model.units import parse_measurement
from bayesfactor.tables.files import read_grids
from bayesfactor.tables.grids import Grid
from bayesfactor.tables.table import Column

Settings = Mapping[str, str | float]


@dataclass(frozen=True)
class ManifestRow:
    line: int
    # Relative to the manifest's directory, with forward slashes.
    file: str
    cells: Sequence[str]


@dataclass(frozen=True)
class Manifest:
    path: Path
    quantities: Mapping[str, Quantity]
    columns: Sequence[ManifestColumn]
    rows: Sequence[ManifestRow]
    # What was read, as a sentence.
    note: str

    def list_files(self) -> list[str]:
        return [os.path.normpath(self.path.parent / row.file) for row in self.rows]

    @cached_property
    def _rows_by_path(self) -> dict[Path, list[ManifestRow]]:
        groups: dict[Path, list[ManifestRow]] = {}
        for row, file in zip(self.rows, self.list_files(), strict=True):
            groups.setdefault(Path(file).resolve(), []).append(row)
        return groups

    def find_rows(self, file: str, files: Sequence[str]) -> list[ManifestRow]:
        """Return the rows with the path of `file`, or else with a name that only it has."""
        if exact := self._rows_by_path.get(Path(file).resolve()):
            return exact
        return [
            row
            for row in self.rows
            if _has_name(file, row.file) and sum(_has_name(other, row.file) for other in files) == 1
        ]

    def apply_row(self, rows: Sequence[ManifestRow], options: ReadOptions) -> ReadOptions:
        """Return `options` as the one row in `rows` changes them. Empty cells change nothing."""
        if not rows:
            raise InputError(f"{self.path} has no row for this file, or none that tells it apart")
        if len(rows) > 1:
            lines = join_names([str(row.line) for row in rows])
            raise InputError(f"{self.path} lists this file more than once, on lines {lines}")
        try:
            return self._apply_cells(rows[0].cells, options)
        except InputError as error:
            raise InputError(f"{self.path}, line {rows[0].line}: {error}") from None

    def _apply_cells(self, cells: Sequence[str], options: ReadOptions) -> ReadOptions:
        changes: dict[str, Any] = {}
        settings = self._split_errors(options.settings or {})
        own_settings: dict[str, str | float] = {}
        for column in self.columns:
            cell = cells[column.index]
            if not cell:
                continue
            if column.is_setting:
                if column.stated_error:
                    settings[column.key + ERROR_SUFFIX] = column.stated_error
                is_bare = column.unit and not parse_measurement(cell)[2]
                own_settings[column.key] = f"{cell} {column.unit}" if is_bare else cell
            elif column.key == "periods":
                changes["periods"] = parse_measurement(cell)[0]
            elif column.key != FILE_KEY:
                changes[column.key] = cell
        return replace(options, settings=settings | self._split_errors(own_settings), **changes)

    def _split_errors(self, settings: Settings) -> dict[str, str | float]:
        """Give each error an entry of its own, so that a row can replace a value or an error."""
        entries = dict(settings)
        for name, given in settings.items():
            if name not in self.quantities:
                continue
            value, error, unit = parse_measurement(str(given), self.quantities[name].unit)
            if error is not None:
                if name + ERROR_SUFFIX in settings:
                    raise InputError(f"the error of {name} is given twice; keep one")
                entries[name] = f"{value:.15g} {unit}".rstrip()
                entries[name + ERROR_SUFFIX] = f"{error:.15g} {unit}".rstrip()
        return entries


def read_manifest(
    path: Path, quantities: Mapping[str, Quantity], observed: str, encoding: str | None = None
) -> Manifest:
    """Read the first sheet that has a column headed `file`."""
    try:
        header, records = _find_table(list(read_grids(path, encoding).values()))
        columns = [
            Column(index + 1, (title,), [cells[index] for cells in records.values()])
            for index, title in enumerate(header)
        ]
        matches, labels = match_columns(columns, quantities, observed)
        file_index = next(match.index for match in matches if match.key == FILE_KEY)
        rows = [
            ManifestRow(line, cells[file_index].replace("\\", "/"), cells)
            for line, cells in records.items()
        ]
        for row in rows:
            if not row.file:
                raise InputError(f"line {row.line} names no file")
    except InputError as error:
        raise InputError(f"the manifest {path}: {error}") from None
    clauses = [f"{match.key} from {columns[match.index]}" for match in matches]
    clauses += [f"{column} is not used" for column in labels if any(column.cells)]
    note = f"Read {len(rows)} rows from {path}: {'; '.join(clauses)}."
    return Manifest(path, quantities, matches, rows, note)


def _find_table(grids: Sequence[Grid]) -> tuple[list[str], dict[int, list[str]]]:
    """Return the header, and the rows below it by line, padded to the header's length."""
    for grid in grids:
        for rows in _list_splittings(grid):
            for index, header in enumerate(rows):
                if FILE_KEY in map(find_option_key, header):
                    records = zip(grid.lines[index + 1 :], rows[index + 1 :], strict=True)
                    return header, {
                        line: _pad_row(line, cells, len(header))
                        for line, cells in records
                        if not cells[0].startswith("#")
                    }
    raise InputError(f"no column is headed {FILE_KEY!r}")


def _list_splittings(grid: Grid) -> list[list[list[str]]]:
    """A grid's separator is chosen by the numbers that it frees, and a manifest may have none."""
    lines = [grid.separator.join(cells) for cells in grid.rows]
    readers = (csv.reader(lines, delimiter=delimiter, skipinitialspace=True) for delimiter in ",;")
    return [grid.rows, *(list(reader) for reader in readers if grid.separator.isspace())]


def _pad_row(line: int, cells: list[str], length: int) -> list[str]:
    if any(cells[length:]):
        raise InputError(f"line {line} has more cells than the header. Has it a decimal comma?")
    return [*map(str.strip, cells), *[""] * length][:length]


def _has_name(file: str, name: str) -> bool:
    """Whether the path `file` ends in `name`, in any case and with or without its extension."""
    path = Path(file).absolute()
    spellings = (path.as_posix(), (path.parent / path.stem).as_posix())
    return any(text.casefold().endswith(f"/{name.casefold()}") for text in spellings)
