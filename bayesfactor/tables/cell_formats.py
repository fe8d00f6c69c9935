"""The workbook formatting that changes what a table means, and that calamine does not report."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

_QUOTED_OR_ESCAPED = re.compile(r'"[^"]*"|[\\_*].')
_BUILT_IN_PERCENT_FORMATS = ("9", "10")
_HIDDEN_ROW = re.compile(rb"<(?:\w+:)?row [^>]*\bhidden=")
_ODS_MARKER = re.compile(rb'"percentage"|:visibility=')


@dataclass(frozen=True)
class SheetFormats:
    """Rows and columns are numbered from 1."""

    # The (rows, columns) of cells that store 0.01 and display 1%.
    percent_ranges: list[tuple[range, range]] = field(default_factory=list)
    hidden_rows: list[range] = field(default_factory=list)


def read_formats(archive: zipfile.ZipFile) -> dict[str, SheetFormats] | None:
    """Return the formats by sheet name, or None if the workbook is neither XLSX nor ODS."""
    if "xl/workbook.xml" in archive.namelist():
        return _read_xlsx_formats(archive)
    if "content.xml" in archive.namelist():
        return _read_ods_formats(archive.read("content.xml"))
    return None


def parse_column_letters(letters: str) -> int:
    return sum(26**index * (ord(c) - ord("A") + 1) for index, c in enumerate(reversed(letters)))


def _get_attribute(element: ElementTree.Element, name: str, default: str = "") -> str:
    """Ignores namespaces, which differ between versions of each format."""
    return next((v for key, v in element.items() if key.rpartition("}")[2] == name), default)


def _read_xlsx_formats(archive: zipfile.ZipFile) -> dict[str, SheetFormats]:
    percent_styles = _find_percent_styles(archive)
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    formats = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        path = posixpath.join("/xl", targets[_get_attribute(sheet, "id")])
        content = archive.read(posixpath.normpath(path).lstrip("/"))
        if percent_styles or _HIDDEN_ROW.search(content):
            formats[sheet.get("name", "")] = _read_xlsx_sheet(content, percent_styles)
    return formats


def _find_percent_styles(archive: zipfile.ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    format_ids = [
        element.get("numFmtId")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _QUOTED_OR_ESCAPED.sub("", element.get("formatCode", ""))
    ]
    return {
        str(index)
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in (*format_ids, *_BUILT_IN_PERCENT_FORMATS)
    }


def _read_xlsx_sheet(content: bytes, percent_styles: set[str]) -> SheetFormats:
    formats, row_number = SheetFormats(), 0
    for row in ElementTree.fromstring(content).iterfind("{*}sheetData/{*}row"):
        row_number, column = int(row.get("r", row_number + 1)), 0
        rows = range(row_number, row_number + 1)
        if row.get("hidden") in ("1", "true"):
            formats.hidden_rows.append(rows)
        for cell in row:
            column = parse_column_letters(cell.get("r", "").rstrip("0123456789")) or column + 1
            if cell.get("s", "0") in percent_styles:
                formats.percent_ranges.append((rows, range(column, column + 1)))
    return formats


def _read_ods_formats(content: bytes) -> dict[str, SheetFormats]:
    formats: dict[str, SheetFormats] = {}
    if not _ODS_MARKER.search(content):
        return formats
    for table in ElementTree.fromstring(content).iterfind(".//{*}spreadsheet/{*}table"):
        sheet = formats[_get_attribute(table, "name")] = SheetFormats()
        for rows, row in _expand_repeats(table.findall(".//{*}table-row"), "number-rows-repeated"):
            if _get_attribute(row, "visibility", "visible") != "visible":
                sheet.hidden_rows.append(rows)
            for columns, cell in _expand_repeats(list(row), "number-columns-repeated"):
                if _get_attribute(cell, "value-type") == "percentage":
                    sheet.percent_ranges.append((rows, columns))
    return formats


def _expand_repeats(
    elements: list[ElementTree.Element], attribute: str
) -> Iterator[tuple[range, ElementTree.Element]]:
    start = 1
    for element in elements:
        stop = start + int(_get_attribute(element, attribute, "1"))
        yield range(start, stop), element
        start = stop
