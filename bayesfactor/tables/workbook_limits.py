"""Limits on a zipped workbook's size, checked before it is loaded."""

import re
import zipfile

from bayesfactor.errors import InputError
from bayesfactor.tables.cell_formats import parse_column_letters
from bayesfactor.tables.grids import MAX_PREAMBLE_LINES, require_within_limits

MAX_UNPACKED_MEGABYTES = 500
MAX_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]{0,99}?\br="([A-Z]{1,9})(\d{1,12})"[^<>/]{0,200}>')


def check_unpacked_size(archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_MEGABYTES * 10**6:
        raise InputError(f"unpacks to more than the limit of {MAX_UNPACKED_MEGABYTES} MB")
    for member in members:
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
            _check_sheet_extent(archive.read(member))


def _check_sheet_extent(sheet: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away would fill the memory."""
    rows, letters = 0, b"A"
    for cell in _FILLED_CELL.finditer(sheet):
        rows = max(rows, int(cell[2]))
        if (len(cell[1]), cell[1]) > (len(letters), letters):
            letters = cell[1]
    columns = parse_column_letters(letters.decode())
    require_within_limits(rows - MAX_PREAMBLE_LINES, columns)
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"reaches to column {letters.decode()} and row {rows}, which is more than the limit of "
            f"{MAX_CELLS:,} cells. Delete stray cells, or save the table as CSV"
        )
