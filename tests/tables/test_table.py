"""Finding the table in a file."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayesfactor.errors import InputError
from bayesfactor.tables import files
from bayesfactor.tables.table import read_table

pytestmark = pytest.mark.usefixtures("command_line_flags")

BODY = "1,2.5\n2,3.5\n3,4.5\n"
VALUES = [[1, 2, 3], [2.5, 3.5, 4.5]]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        path = tmp_path / "table.txt"
        path.write_bytes(text.encode(encoding))
        return read_table(path, **options)

    return read


def parse_numbers(table):
    return [table.parse_column(c).values.tolist() for c in table.columns if c.has_numbers]


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("x,y\n" + BODY, [2, 3, 4]),
        ('"x";"y"\r\n1;2,5\r\n2;3,5\r\n3;4,5', [2, 3, 4]),
        ("x\ty\r1\t2,5\r2\t3,5\r3\t4,5\r", [2, 3, 4]),
        ("x y\n1\t2.5\n 2   3.5\n3 4.5E0\n", [2, 3, 4]),
        ('x,y\n1,"2,5"\n2,"3,5"\n3,"4,5"\n', [2, 3, 4]),
        ("sep=;\nx;y\n1;2.5\n2;3.5\n3;4.5\n", [3, 4, 5]),
        ("Lab 2,\nBench,4\n,\nx,y\n1,2.5\n,\n2,3.5\n# again\n3,4.5\n", [5, 7, 9]),
        ("# Logger 7\n# x y\n1 2.5\n2 3.5\n3 4.5\n", [3, 4, 5]),
        ("Fit\n 3 Points\n b1 = 5 2.1\n\nData:  x   y\n 1 2.5\n 2 3.5\n 3 4.5\n", [6, 7, 8]),
        ("x,y\n" + BODY + "Mean,3.5\nstd,1\n\nslope,1\n", [2, 3, 4]),
        ("x,y\n1,2.5\n\nx,y\n2,3.5\n3,4.5\n", [2, 5, 6]),
        (",x,,y\n,1,,2.5\n,2,,3.5\n,3,,4.5\n", [2, 3, 4]),
        ("| x | y |\n|---|---|\n| 1 | 2.5 |\n| 2 | 3.5 |\n| 3 | 4.5 |\n", [3, 4, 5]),
        ("x,1e0,2,3\ny,2.5,3.5,4.5\n", [2, 3, 4]),
    ],
)
def test_read_table_parses_layouts(read, text, lines):
    table = read(text)
    assert [column.title for column in table.columns if column.has_numbers] == ["x", "y"]
    assert parse_numbers(table) == VALUES
    assert table.lines.tolist() == lines


@pytest.mark.parametrize(
    ("encoding", "heading"),
    [("utf-8", "δT"), ("utf-8", "°"), ("utf-8-sig", "θ"), ("utf-16", "σT"), ("cp1252", "± µs")],
)
def test_read_table_decodes_encodings(read, encoding, heading):
    assert read(f"{heading},y\n{BODY}", encoding).columns[0].title == heading
    assert read(f"x,{heading}\n{BODY}", encoding).columns[1].title == heading


def test_read_table_stacks_headers(read):
    table = read("Title,,\nx,Time,\n,first,second\n(m),(s),(s)\n1,2,3\n4,5,6\n")
    assert table.columns[2].headers == ("Time", "second", "(s)")


def test_parse_column_reads_errors_and_units(read):
    table = read("x;y\n1;1,95±0,01\n2;1960 +/- 20 ms\n3;n/a\n4;1:02,5\n5;−1.234,5\n")
    cells = table.parse_column(table.columns[1])
    np.testing.assert_equal(cells.values, [1.95, 1960, np.nan, 62.5, -1234.5])
    np.testing.assert_equal(cells.errors[:3], [0.01, 20, np.nan])
    assert cells.units.tolist() == ["", "ms", "", "s", ""]


def test_read_table_reports_skipped_rows(read):
    assert "line 5" in read("x,y\n" + BODY + "mean,3.5\n").notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of numbers"),
        ("x,y\n1,2.x5\n" + BODY, "line 2, column 2 'y': '2.x5' is not a number"),
        ("x,y\nl,2.5\n" + BODY, "line 2, column 1 'x': 'l'"),
        ("x,y\n" + BODY + "4x4,5.x5\n", "line 5, column 1"),
        ("x,y\n" + BODY + "#DIV/0!,5\n", "line 5, column 1"),
        ("x,y\n" + BODY + "4,inf\n", "line 5"),
        ("x,y\n" + BODY + "4,1_0\n", "line 5"),
        ("x,y\n" + BODY + "4,1e999\n", "too large"),
        ("x\ty\n1\t987.5\n2\t1,234\n", "could mean 1.234 or 1234"),
        ("x,y\n1,2,5\n2,3,5\n", "decimal commas"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n", "2 cells on line 3"),
        ('x,y,note\n1,2,"open\n3,4,\n5,6,\n', "quotation mark"),
        ("x,y\n" + BODY + "second day\n" + BODY, "--rows 2:4 or --rows 6:8"),
        ("x,y\0\0\n" + BODY, "neither a workbook nor text"),
        ("PK\x03\x04 cut short", "can't be opened as a workbook"),
    ],
)
def test_read_table_invalid_input_raises(read, text, message):
    with pytest.raises(InputError, match=message):
        parse_numbers(read(text))


def test_read_table_span_selects_table_and_headers(read):
    table = read("a,b\n7,8\n7,9\n\nx,y\n0,0\n" + BODY + "4,oops\n", span=(7, 9))
    assert (table.columns[0].title, parse_numbers(table)) == ("x", VALUES)


def test_read_table_enforces_size_limits(read, monkeypatch):
    with pytest.raises(InputError, match="1,000,000 rows"):
        read("1\n" * 1_100_000)
    monkeypatch.setattr(files, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match="1 MB"):
        read("1" * 1_000_001)


def test_read_table_missing_file_raises(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv can't be read"):
        read_table(tmp_path / "absent.csv")


def test_read_table_selects_sheet(tmp_path):
    rows = [["Title"], [], [None, "x", "y"], [None, 1, 2.5], [None, 2, "3,5"], [None, 3, 4.5]]
    table = read_table(write_workbook(tmp_path / "one.xlsx", notes=[["Bench", 4]], data=rows))
    assert (parse_numbers(table), table.lines.tolist()) == (VALUES, [4, 5, 6])
    path = write_workbook(tmp_path / "two.xlsx", first=rows[:-1], second=rows)
    with pytest.raises(InputError, match='--sheet "first" or --sheet "second"'):
        read_table(path)
    assert parse_numbers(read_table(path, sheet="second")) == VALUES
    with pytest.raises(InputError, match="no sheet 'third'"):
        read_table(path, sheet="third")


def test_read_table_reads_ods_frames_and_dicts(tmp_path):
    arrays = dict(zip("xy", VALUES, strict=True))
    pd.DataFrame(arrays).to_excel(tmp_path / "table.ods", index=False)
    for source in (tmp_path / "table.ods", pd.DataFrame(arrays), arrays):
        assert parse_numbers(read_table(source)) == VALUES
    with pytest.raises(InputError, match="different lengths"):
        read_table({"x": [1, 2], "y": [1, 2, 3]})


def test_read_table_ignores_comment_with_comma(read):
    table = read("# Measured by Ann, in March\nx (m),y (s)\n" + BODY)
    assert [column.title for column in table.columns] == ["x (m)", "y (s)"]
    assert [column.title for column in read("# x,y\nm,s\n" + BODY).columns] == ["x m", "y s"]


def test_read_table_keeps_row_labelled_max(read):
    assert parse_numbers(read("who,x,y\nAnn,1,2.5\nMax,2,3.5\nBo,3,4.5\nMax,3,4.5\n")) == VALUES


def test_read_table_distant_cell_raises_before_loading(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ900000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="column ZZ and row 900000"):
        read_table(tmp_path / "far.xlsx")


def test_read_table_keeps_row_labelled_max_with_units(read):
    assert parse_numbers(read("who,x,y\nMin-jun,1 m,2.5\nMax,2 m,3.5\nBo,3 m,4.5\n")) == VALUES


@pytest.mark.parametrize("text", ["x;y\n1.200;1\n950;2\n", "x;y\n1.200;2,5\n1.500;3,5\n"])
def test_parse_column_ambiguous_point_raises(read, text):
    with pytest.raises(InputError, match=r"line 2, column 1 .*could mean 1.2 or 1200"):
        parse_numbers(read(text))


def test_parse_column_reads_three_decimals(read):
    assert parse_numbers(read("x,y\n1.200,99.125\n2,100\n")) == [[1.2, 2], [99.125, 100]]


def test_parse_column_reads_error_in_brackets(read):
    table = read("x,y\n1,2.50(3)\n2,3.5(12) ms\n")
    readings = table.parse_column(table.columns[1])
    assert (readings.values.tolist(), readings.errors.tolist()) == ([2.5, 3.5], [0.03, 1.2])


def test_read_table_keeps_in_memory_numbers_unparsed():
    # As text, 1.234 beside 950 could also mean 1234.
    table = read_table({"x": [1.234, 950, np.nan]})
    np.testing.assert_array_equal(table.parse_column(table.columns[0]).values, [1.234, 950, np.nan])


def test_read_table_large_unpacked_size_raises(tmp_path, monkeypatch):
    path = write_workbook(tmp_path / "lab.xlsx", data=[["x", "y"], [1, 2], [3, 4]])
    monkeypatch.setattr("bayesfactor.tables.workbook_limits.MAX_UNPACKED_MEGABYTES", 0.001)
    with pytest.raises(InputError, match=r"unpacks to more than the limit of 0\.001 MB"):
        read_table(path)
