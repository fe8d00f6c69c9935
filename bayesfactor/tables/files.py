"""From a text file or a workbook to grids of cells."""

import datetime
import io
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from bayesfactor.errors import InputError
from bayesfactor.option_names import format_option
from bayesfactor.tables.cell_formats import SheetFormats, read_formats
from bayesfactor.tables.grids import (
    MAX_PREAMBLE_LINES,
    Grid,
    format_cell,
    parse_text_grid,
    require_within_limits,
)
from bayesfactor.tables.workbook_limits import (
    check_unpacked_size,
)

MAX_MEGABYTES = 100

_ZIP_SIGNATURE = b"PK\x03\x04"
_WORKBOOK_SIGNATURES = (_ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")


def read_grids(path: Path, encoding: str | None = None) -> dict[str, Grid]:
    """A grid for each visible sheet. A text file has one, without a name."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MEGABYTES * 10**6 + 1)
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}") from None
    if len(content) > MAX_MEGABYTES * 10**6:
        raise InputError(f"is larger than the limit of {MAX_MEGABYTES} MB")
    if not content.strip():
        raise InputError("is empty")
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _read_workbook(content)
    return {"": _decode_grid(content, encoding)}


def format_encoding_advice() -> str:
    option = format_option("encoding")
    return f"name its encoding with {option}, such as cp1250, cp1251, latin2 or gbk"


def _decode_grid(content: bytes, encoding: str | None) -> Grid:
    from charset_normalizer import from_bytes

    if encoding is not None:
        try:
            return parse_text_grid(content.decode(encoding).removeprefix("\ufeff"))
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"can't be read with {format_option('encoding', encoding)}: {error}"
            ) from None
    # steps=1 and chunk_size=0 disable the scoring of text as prose, which rejects a header δT.
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(content, cp_isolation=encodings, steps=1, chunk_size=0).best()
    if text is None or "\0" in str(text):
        raise InputError(
            "is neither a workbook nor text in UTF-8, UTF-16 or Windows-1252. If it is text, "
            f"{format_encoding_advice()}; otherwise save it as CSV, XLSX or ODS"
        )
    return replace(parse_text_grid(str(text)), encoding_assumed=text.encoding == "cp1252")


def _read_workbook(content: bytes) -> dict[str, Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        formats = None
        if content.startswith(_ZIP_SIGNATURE):
            archive = zipfile.ZipFile(io.BytesIO(content))
            check_unpacked_size(archive)
            formats = read_formats(archive)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            sheet.name: _read_sheet(
                workbook.get_sheet_by_name(sheet.name, load_merged_cells=False),
                None if formats is None else formats.get(sheet.name, SheetFormats()),
            )
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError) as error:
        raise InputError(
            f"can't be opened as a workbook ({error}); save it again as XLSX, ODS or CSV"
        ) from None


def _read_sheet(sheet: Any, formats: SheetFormats | None) -> Grid:
    from python_calamine import CellError

    require_within_limits(sheet.height - MAX_PREAMBLE_LINES, sheet.width)
    table = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    _format_stopwatch_times(table)
    hidden_lines: set[int] = set()
    if formats:
        _format_percentages(table, formats)
        hidden_lines.update(line for rows in formats.hidden_rows for line in rows[: len(table)])
    grid = Grid([], [], hidden_lines=frozenset(hidden_lines), has_cell_formats=bool(formats))
    for line, values in enumerate(table, 1):
        cells = [format_cell(v.value if isinstance(v, CellError) else v) for v in values]
        if any(cells):
            grid.rows.append(cells)
            grid.lines.append(line)
    return grid


def _format_percentages(table: list[list[Any]], formats: SheetFormats) -> None:
    """Write percent cells as they are displayed, and as a CSV export has them."""
    for rows, columns in formats.percent_ranges:
        for values in table[rows.start - 1 : rows.stop - 1]:
            for index in range(len(values))[columns.start - 1 : columns.stop - 1]:
                if type(values[index]) in (int, float):
                    values[index] = f"{100 * values[index]:.15g}%"


def _format_stopwatch_times(table: list[list[Any]]) -> None:
    """Write times below one hour as M:SS.ss. Larger ones are times of day, and remain text."""
    times = [
        (values, index, value)
        for values in table
        for index, value in enumerate(values)
        if type(value) is datetime.time and not value.hour
    ]
    # A spreadsheet takes a typed 0:20 for 20 minutes, so whole minutes alone are ambiguous.
    columns = {index for _, index, time in times if time.second or time.microsecond}
    for values, index, time in times:
        if index in columns:
            values[index] = f"{time:%M:%S.%f}"
