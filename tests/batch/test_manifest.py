"""Which files a batch holds, and the settings that a manifest gives each."""

from pathlib import Path

import pytest

import bayesfactor as bf
from bayesfactor.batch.files import list_batch_files
from bayesfactor.batch.manifest import read_manifest
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.study.overrides import parse_settings

QUANTITIES = bf.load_study("pendulum").quantities


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_files(text, paths=None, **options):
    Path("class.csv").write_text(text, encoding="utf-8")
    manifest = read_manifest(Path("class.csv"), QUANTITIES, "period")
    return list_batch_files(paths, manifest, ReadOptions(**options))


def get_length(file):
    assert not file.error
    setting = parse_settings(QUANTITIES, file.options.settings)["length"]
    return setting.value, setting.error


@pytest.mark.parametrize(
    "text",
    [
        "file,length\na b.csv,0.95±0.001 m",
        "file,length\na b.csv,95 +- 0.1 cm",
        "File name,Student,ID,L (cm),ΔL (mm)\na b.csv,Ada,20231,95,1",
        "file,length_cm,length_err_mm\na b.csv,95,1",
        "file,length (cm)\na b.csv,0.95±0.001 m",
        "file,length (m)\na b.csv,950±1 mm",
        "file,length (mm)\na b.csv,0.95±0.001 m",
        "file,length (cm)\na b.csv,95±0.1",
        "file,length (±0.1 cm)\na b.csv,95",
        "\ufeffLab 3\n\nfile;Länge / m;length error\r\na b.csv;0,95;0,001\r\n;;\r\n",
        "length\tfile\tlength_err\n0.95\ta b.csv\t0.001",
    ],
)
def test_spellings_give_the_same_setting(text):
    (file,), _ = list_files(text)
    assert file.path == "a b.csv"
    assert get_length(file) == pytest.approx((0.95, 0.001))


@pytest.mark.parametrize("settings", [{"length": "1±0.005"}, {"length": 1, "length_err": "5 mm"}])
def test_cells_replace_only_what_they_give(settings):
    text = "file,length,length_err,periods\na,0.5,,20\nb,,0.002,\nc,0.7±0.003,,\nd,,,"
    files, _ = list_files(text, settings=settings, periods=10)
    expected = [(0.5, 0.005), (1, 0.002), (0.7, 0.003), (1, 0.005)]
    assert list(map(get_length, files)) == expected
    assert [file.options.periods for file in files] == [20, 10, 10, 10]


@pytest.mark.parametrize("separator", ",;\t")
def test_manifest_without_numbers(separator):
    (file,), _ = list_files("file,sheet\na.xlsx,Raw data".replace(",", separator))
    assert (file.path, file.options.sheet) == ("a.xlsx", "Raw data")


def test_rows_match_by_path_or_unique_name():
    text = "file,length\nx\\a.csv,1\ny/a.csv,2\nB,3\nc.csv,4\nd.csv,5\nd.csv,6\nabsent.csv,7"
    paths = ["x/a.csv", "y/a.csv", "x/b.csv", "x/c.csv", "y/c.csv", "d.csv", "class.csv"]
    files, warnings = list_files(text, paths)
    lengths = {file.path: get_length(file)[0] for file in files if not file.error}
    assert lengths == {"x/a.csv": 1, "y/a.csv": 2, "x/b.csv": 3}
    errors = {file.path: file.error for file in files if file.error}
    assert set(errors) == {"x/c.csv", "y/c.csv", "d.csv"}
    assert "lines 6 and 7" in errors["d.csv"]
    assert "absent.csv" in warnings[0]
    assert len({file.directory for file in files}) == len(files)


@pytest.mark.parametrize("cell", ["long", "?", "#VALUE!"])
def test_invalid_cell_fails_only_its_file(cell):
    (first, second), _ = list_files(f"file,length\na,{cell}\nb,1", settings={"length": 2})
    assert "line 2" in first.error
    assert get_length(second) == (1, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,length\na,1", "no column is headed 'file'"),
        ("file,lenght\na,1", "Did you mean length"),
        ("file,string (cm)\na,95", "names no setting"),
        ("file,string\na,0.95", "names no setting"),
        ("file,length,L\na,1,2", "both give length"),
        ("file,length\na,0,95", "line 2 has more cells"),
        ("file,length\n,cm\na,95", "line 2 names no file"),
    ],
)
def test_ambiguous_manifest_raises(text, message):
    with pytest.raises(bf.InputError, match=message):
        list_files(text)


def test_files_are_unique_and_in_natural_order():
    files, _ = list_batch_files(["g10.csv", "G2.csv", "./g10.csv"], None, ReadOptions())
    assert [Path(file.path).name for file in files] == ["G2.csv", "g10.csv"]
