"""Files as spreadsheets and loggers save them: each is read correctly or rejected."""

import datetime
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from odf import opendocument, table, text
from pytest import approx

import bayesfactor as bf
from bayesfactor.cli import main
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.datasets.reader import read_dataset
from bayesfactor.model.data import Quantity
from bayesfactor.tables import files

pytestmark = pytest.mark.usefixtures("command_line_flags")

ANGLES = [5, 10, 15, 20, 25]
PERIODS = [1.958, 1.956, 1.966, 1.969, 1.982]
NAMES = ["Ann", "Bo", "Cy", "Di", "Ed"]
TIMES = np.arange(20) / 10


def format_rows(template, labels=NAMES):
    rows = zip(labels, ANGLES, PERIODS, strict=True)
    return "".join(template.format(label=label, x=x, y=y) + "\n" for label, x, y in rows)


def read_source(source, study="pendulum", **options):
    return load_dataset(bf.load_study(study), source, ReadOptions(**options))


@pytest.fixture
def read_text(tmp_path):
    def read_text(content, file_encoding="utf-8", **options):
        path = tmp_path / "lab.csv"
        path.write_text(content, encoding=file_encoding)
        return read_source(path, **options)

    return read_text


def write_xlsx(path, rows, number_formats=(), hidden_rows=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for column, number_format in dict(number_formats).items():
        for cell in workbook.active[column][1:]:
            cell.number_format = number_format
    for row in hidden_rows:
        workbook.active.row_dimensions[row].hidden = True
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("header", "stored", "number_format"),
    [
        ("T error (%)", 0.01, "0%"),
        ("T error", 0.01, "0.0 %"),
        ("T error (%)", 1, "General"),
        ("T error (%)", 1, '0"%"'),
    ],
)
def test_xlsx_percent_cell_is_read_as_displayed(tmp_path, header, stored, number_format):
    rows = [["angle (deg)", "T (s)", header], [10, 2.0, stored], [20, 2.1, stored]]
    path = write_xlsx(tmp_path / "lab.xlsx", rows, {"C": number_format})
    assert read_source(path).columns["period"].error == approx([0.02, 0.021])


def test_percent_column_without_cell_formats_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "read_formats", lambda archive: None)
    rows = [["angle (deg)", "T (s)", "T error (%)"], [10, 2.0, 0.01], [20, 2.1, 0.01]]
    with pytest.raises(bf.InputError, match=r"whether 0\.01 means 1%"):
        read_source(write_xlsx(tmp_path / "lab.xlsx", rows))


def test_ods_percent_cells_and_hidden_rows(tmp_path):
    document, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="data")
    header = table.TableRow()
    for title in ("angle (deg)", "T (s)", "T error (%)"):
        header.addElement(cell := table.TableCell(valuetype="string"))
        cell.addElement(text.P(text=title))
    sheet.addElement(header)
    for angle, attributes in ((10, {"numberrowsrepeated": 2}), (20, {"visibility": "collapse"})):
        sheet.addElement(row := table.TableRow(**attributes))
        for kind, value in (("float", angle), ("float", 2), ("percentage", 0.01)):
            row.addElement(table.TableCell(valuetype=kind, value=value))
    document.spreadsheet.addElement(sheet)
    document.save(tmp_path / "lab.ods")
    data = read_source(tmp_path / "lab.ods")
    assert data.columns["period"].error == approx([0.02] * 3)
    assert "Hidden in the sheet, and read like the other rows: line 4." in " ".join(data.notes)


def test_percent_error_of_unitless_quantity_is_relative():
    data = read_dataset({"n": [2, 4], "n error (%)": 5}, {"n": Quantity("n")}, "n", ReadOptions())
    assert data.columns["n"].error == approx([0.1, 0.2])


def test_xlsx_stopwatch_times_and_hidden_rows(tmp_path):
    times = [datetime.time(0, 0, 20), datetime.time(0, 1), datetime.time(0, 1, 2, 250_000)]
    rows = [["angle (deg)", "time"], *zip(ANGLES, times, strict=False)]
    data = read_source(write_xlsx(tmp_path / "lab.xlsx", rows, {"B": "m:ss.00"}, [3]))
    assert data.columns["period"].value == approx([20, 60, 62.25])
    assert "other rows: line 3." in " ".join(data.notes)


def test_xlsx_whole_minutes_raise(tmp_path):
    rows = [["angle (deg)", "time"], [5, datetime.time(0, 20)], [10, datetime.time(0, 21)]]
    with pytest.raises(bf.InputError, match="no column for period"):
        read_source(write_xlsx(tmp_path / "lab.xlsx", rows))


def test_masked_value_is_a_missing_reading():
    data = read_source({"angle": ANGLES, "T": np.ma.masked_greater([2, 2, 99, 2, 2], 10)})
    assert data.lines.tolist() == [1, 2, 4, 5]


def test_dataframe_index_is_a_column():
    frame = pd.DataFrame({"angle": ANGLES, "T": PERIODS})
    indexed = frame.set_index("angle")
    for source in (indexed, indexed["T"], frame.set_index("angle", drop=False)):
        assert read_source(source).columns["angle"].value.tolist() == ANGLES
    assert read_source(frame[1:]).columns["angle"].value.tolist() == ANGLES[1:]
    unnamed = read_source(indexed.rename_axis(None), columns={"angle": "2:deg"})
    assert unnamed.columns["angle"].value.tolist() == ANGLES


@pytest.mark.parametrize("separator", ";,\t|")
@pytest.mark.parametrize("space", " \u00a0\u2009\u202f")
def test_space_groups_thousands(read_text, separator, space):
    content = "angle (deg);T (ms)\n5;1_958\n10;987\n15;2_004\n"
    data = read_text(content.replace(";", separator).replace("_", space))
    assert data.columns["period"].value == approx([1.958, 0.987, 2.004])


@pytest.mark.parametrize(
    "content",
    [
        "angle T(ms)\n5 958\n10 987\n",
        "angle T(ms)\n5,0 958\n10,0 987\n",
        "n angle T(ms)\n1\t5 958\n2\t10 987\n",
    ],
)
def test_space_still_separates_cells(read_text, content):
    assert read_text(content).columns["period"].value == approx([0.958, 0.987])


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("gbk", "angle (deg),T (s),ΔT (s)"),
        ("gbk", "angle (deg),T (s),σT (s)"),
        ("shift_jis", "angle (deg),T (s),ΔT (s)"),
        ("cp1253", "angle (deg),T (s),ΔT (s)"),
        ("latin2", "Kąt (°),Okres (s),Błąd (s)"),
        ("cp1250", "Výchylka (°),Doba šťastná (s),Chyba (s)"),
    ],
)
def test_other_encoding_needs_the_option(read_text, encoding, header):
    content = header + "\n" + format_rows("{x},{y},0.004")
    with pytest.raises(bf.InputError, match="--encoding"):
        read_text(content, encoding)
    data = read_text(content, encoding, encoding=encoding)
    assert data.columns["angle"].value.tolist() == ANGLES
    assert data.columns["period"].error == approx([0.004] * 5)


def test_encoding_option_reaches_the_reader(tmp_path, capsys):
    (tmp_path / "lab.csv").write_text("angle,T\n" + format_rows("{x},{y}"))
    for command in ("compare", "fit", "workflow"):
        assert main([command, str(tmp_path / "lab.csv"), "--encoding", "latin99"]) != 0
        assert "unknown encoding: latin99" in capsys.readouterr().err


@pytest.mark.parametrize("header", ["?T (s)", "\ufffdT", "Î”T (s)", "∂T (s)"])
def test_garbled_header_is_never_matched(read_text, header):
    content = f"angle (deg),T (s),{header}\n" + format_rows("{x},{y},0.004")
    with pytest.raises(bf.InputError, match="is not understood"):
        read_text(content)
    assert read_text(content, columns={"period_err": "none"}).row_count == 5


@pytest.mark.parametrize(
    ("labels", "footer"),
    [
        (NAMES, "Keskiarvo,15,1.966"),
        (NAMES, "Moyenne,15,1.9662\nÉcart-type,7.9,0.0103\nIncertitude,0.5,0.02"),
        (NAMES, "Suurin,25,1.982\nPienin,5,1.956"),
        (NAMES, "平均,,1.966"),
        (NAMES, "Yhteensä,75,9.831"),
        (NAMES, "\nMassimo,25,1.982"),
        (["G1", "G2", "G3", "G4", "G5"], "Class average,15,1.968"),
        (["Misure", "", "", "", ""], "Media,15,1.966\nDeviazione,7.9,0.01"),
        ([1, 2, 3, 4, 5], "x̄,15,1.966\nσ,7.07,0.0092"),
        ([1, 2, 3, 4, 5], ",,1.9662\n,,0.0103"),
        ([""] * 5, "\n,15,1.966"),
        ([""] * 5, ",15,1.966\n,7.9,0.010"),
        ([""] * 5, ",15,1.966,Medelvärde"),
        (NAMES, '"two\nlines",15,1.966'),
    ],
)
def test_summary_rows_are_skipped_in_any_language(read_text, labels, footer):
    data = read_text("who,angle,T\n" + format_rows("{label},{x},{y}", labels) + footer)
    assert data.columns["period"].value.tolist() == PERIODS
    assert "Not read as measurements" in " ".join(data.notes)


@pytest.mark.parametrize(
    "last_row", ["max,40,2.017", "Mean machine,30,1.99", "Flo,25,1.982", "Ed,15,1.966,repeated"]
)
def test_measurement_is_kept_whatever_its_label(read_text, last_row):
    rows = format_rows("{label},{x},{y}", ["min", *NAMES[1:]])
    assert read_text("who,angle,T,remark\n" + rows + last_row).row_count == 6


def test_summaries_of_groups_and_under_the_header_are_skipped(read_text):
    groups = "1,10,1.95\n2,10,1.97\nśrednia,10,1.96\n1,20,1.99\n2,20,1.97\nśrednia,20,1.98\n"
    assert read_text("trial,angle,T\n" + groups).lines.tolist() == [2, 3, 5, 6]
    top = "who,angle,T\nMedel,15,1.966\n" + format_rows("G{x},{x},{y}")
    assert read_text(top).columns["period"].value.tolist() == PERIODS


def build_runs(*offsets):
    noise = np.random.default_rng(0).normal(0, 0.002, (len(offsets), len(TIMES)))
    return (np.array(offsets)[:, None] + TIMES**2 / 2 + noise).round(3)


def test_runs_with_a_clock_each_raise():
    runs = {}
    for number, positions in enumerate(build_runs(0.2, 0.35), 1):
        runs |= {f"Time (s) Run #{number}": TIMES, f"Position (m) Run #{number}": positions}
    with pytest.raises(bf.InputError, match=r"which run .* --column time=3 --column distance=4"):
        read_source(runs, "incline")
    assert read_source(runs, "incline", columns={"time": "3", "distance": "4"}).row_count == 20


def test_columns_are_pooled_only_if_they_agree():
    def build_table(*offsets):
        return dict(zip(["t (s)", "x1 (m)", "x2 (m)"], [TIMES, *build_runs(*offsets)], strict=True))

    assert read_source(build_table(0.2, 0.2), "incline").row_count == 40
    with pytest.raises(bf.InputError, match="--column distance=2 or --column distance=3"):
        read_source(build_table(0.2, 0.25), "incline")
    assert (
        read_source(build_table(0.2, 0.25), "incline", columns={"distance": "2,3"}).row_count == 40
    )


def test_stacked_runs_are_pooled_only_if_they_agree():
    def build_table(*offsets):
        return {"t (s)": np.tile(TIMES, 2), "x (m)": build_runs(*offsets).ravel()}

    assert read_source(build_table(0.2, 0.2), "incline").row_count == 40
    with pytest.raises(bf.InputError, match="--rows 1:20 or --rows 21:40"):
        read_source(build_table(0.2, 0.25), "incline")
    assert read_source(build_table(0.2, 0.25), "incline", rows="1:40").row_count == 40


@pytest.mark.parametrize("errors", ["xerr yerr", "dx dy", "x_err y_err", "Xerr Yerr"])
@pytest.mark.parametrize(
    ("study", "header", "names"),
    [("pendulum", "angle T", ("angle", "period")), ("incline", "t position", ("time", "distance"))],
)
def test_xerr_and_yerr_follow_the_axes(read_text, errors, study, header, names):
    data = read_text(f"{header} {errors}\n" + format_rows("{x} {y} 0.5 0.004"), study=study)
    assert [data.columns[name].error[0] for name in names] == [0.5, 0.004]


def test_xerr_after_reversed_axes_raises(read_text):
    with pytest.raises(bf.InputError, match="whose error is column 3"):
        read_text("T angle xerr yerr\n" + format_rows("{y} {x} 0.004 0.5"))


@pytest.mark.parametrize(
    "header",
    [
        "lengde,tid,n",
        "angle (deg),frequency (Hz),n",
        "angle (deg),start (s),stop (s)",
        "angle (deg),start (s),stop time (s)",
        "angle (deg),t_initial (s),t_final (s)",
        "amplitude (cm),T (s),n",
    ],
)
def test_column_of_another_quantity_is_neither_matched_nor_suggested(read_text, header):
    with pytest.raises(bf.InputError, match="found no column") as raised:
        read_text(header + "\n" + format_rows("{x},{y},3"))
    assert not re.search(r"--column \w+=\d", str(raised.value))


@pytest.mark.parametrize(
    "content",
    [
        "10°,20°,30°\n2.00,2.02,2.04\n2.01,2.03,2.05\n",
        "Periods\n\n10 deg;20 deg;30 deg\n2,00;2,02;2,04\n2,01;2,03;2,05\n",
        ",10°,20°,30°\nT1 (s),2.00,2.02,2.04\nT2 (s),2.01,2.03,2.05\n",
    ],
)
def test_trials_under_angles(read_text, content):
    columns = read_text(content).columns
    assert columns["angle"].value.tolist() == [10, 10, 20, 20, 30, 30]
    assert columns["period"].value == approx([2.00, 2.01, 2.02, 2.03, 2.04, 2.05])


@pytest.mark.parametrize(
    "rows", ["Ann,0,0\nBo,1,2\nCy,2,4\nDi,3,6", "Ann,1,2\nAnn,2,4\nBo,3,6\nCy,4,8"]
)
def test_linear_measurements_are_no_sum(read_text, rows):
    assert read_text("who,t,x\n" + rows, study="incline").row_count == 4


@pytest.mark.parametrize("row_count", [3, 5])
def test_start_and_stop_times_are_no_trials(row_count):
    starts = np.array([1.2, 0.4, 2.2, 0.9, 1.6])
    columns = {"angle": ANGLES, "t1 (s)": starts, "t2 (s)": starts + PERIODS}
    with pytest.raises(bf.InputError, match="must be subtracted first"):
        read_source({name: values[:row_count] for name, values in columns.items()})


@pytest.mark.parametrize(
    ("header", "unit", "expected"),
    [
        ("y_mV", "V", 0.002),
        ("y_V", "V", 2),
        ("y kPa", "Pa", 2000),
        ("y / cm s-1", "m/s", 0.02),
        ("y cm/s", "m/s", 0.02),
        ("y in deg C", "K", 275.15),
        ("y °C", "K", 275.15),
        ("y_a", "s", 2),
        ("y_min", "V", 2),
    ],
)
def test_unit_without_brackets(header, unit, expected):
    data = read_dataset({header: [2, 3]}, {"y": Quantity("y", unit)}, "y", ReadOptions())
    assert data.columns["y"].value[0] == approx(expected)


@pytest.mark.parametrize(
    ("header", "unit", "message"),
    [
        ("y_min", "s", "--column y=1:min or --column y=1:s"),
        ("y_K", "degC", "--column y=1:K or --column y=1:degC"),
        ("y_cm", "deg", "'cm' is not a unit of y"),
        (("y", "cm"), "deg", "'cm' is not a unit of y"),
    ],
)
def test_doubtful_unit_suffix_raises(header, unit, message):
    with pytest.raises(bf.InputError, match=message):
        read_dataset({header: [20, 30]}, {"y": Quantity("y", unit)}, "y", ReadOptions())


@pytest.mark.parametrize("header", ["angle,T,T error %", "angle,T,T error\ndeg,s,%"])
def test_percent_sign_without_brackets(read_text, header):
    error = read_text(header + "\n" + format_rows("{x},{y},1")).columns["period"].error
    assert error == approx(np.array(PERIODS) / 100)
