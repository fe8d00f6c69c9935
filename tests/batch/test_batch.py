"""`compare` on several files."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import bayesfactor as bf
from bayesfactor.cli import main

LENGTHS = {"a.csv": 0.6, "aux.csv": 0.9, "=1+1 <b>&.csv": 1.2}
SHARED = {"periods": 10, "tol": 0.05}


@pytest.fixture(autouse=True)
def write_class_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, angles = np.random.default_rng(0), np.arange(5, 45, 5)
    for name, length in LENGTHS.items():
        times = 40 * np.sqrt(length / 9.81) * special.ellipk(np.sin(np.radians(angles) / 2) ** 2)
        rows = zip(angles, times + rng.normal(0, 0.03, len(angles)), strict=True)
        lines = "".join(f"{angle},{time:.3f},0.03\n" for angle, time in rows)
        Path(name).write_text(f"angle (deg),time (s),time error (s)\n{lines}")
    Path("bad.csv").write_text("")
    lines = "".join(f"{name},{length}\n" for name, length in {**LENGTHS, "bad.csv": 1}.items())
    Path("class.csv").write_text(f"file,length\n{lines}")


def read_summary(directory):
    with Path(directory, "summary.csv").open(encoding="utf-8") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_command_writes_each_report_and_continues_after_a_bad_file(capsys):
    options = "--manifest class.csv --periods 10 --tol 0.05 --jobs 1 --out out --json"
    assert main(["compare", "*.csv", *options.split()]) == 3
    assert len(json.loads(capsys.readouterr().out)["files"]) == 4
    rows = read_summary("out")
    assert list(rows) == ["'=1+1 <b>&.csv", "a.csv", "aux.csv", "bad.csv"]
    assert ",".join(rows["a.csv"]) == (
        "file,best,log_b,log_b_err,strength,error,g,g_err,g_unit,warnings"
    )
    assert (rows["bad.csv"]["error"], rows["bad.csv"]["log_b"]) == ("bad.csv is empty", "")
    alone = bf.compare("aux.csv", settings={"length": 0.9}, **SHARED)
    assert float(rows["aux.csv"]["log_b"]) == pytest.approx(alone.log_b, rel=1e-9)
    for row in list(rows.values())[:3]:
        assert float(row["g"]) == pytest.approx(9.81, abs=4 * float(row["g_err"]))
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    links = [Path("out", link) for link in re.findall(r'href="(.*?)"', page)]
    assert len(links) == 3
    for link in links:
        assert "strong evidence" in link.read_text(encoding="utf-8")
        assert bf.load(link.parent / "chains" / "exact.h5").converged
        assert link.parent.name != "aux"

    # Another result archives the reports of the files too.
    bf.compare(["a.csv"], jobs=1, out="out", **SHARED)
    assert len(list(Path("out/previous/1").glob("file-reports/*/report.html"))) == 3
    assert len(list(Path("out").glob("file-reports/*"))) == 1


def test_results_do_not_depend_on_order_or_jobs():
    first = bf.compare(list(LENGTHS), manifest="class.csv", jobs=1, **SHARED)
    second = bf.compare(list(LENGTHS)[::-1], manifest="class.csv", jobs=2, **SHARED)
    assert first.trusted
    assert first.to_dict() == second.to_dict()


def test_manifest_sets_a_quantity_of_a_formula():
    for name, slope in (("p.csv", 2), ("q.csv", 6)):
        lines = "".join(f"{x},{slope * x},0.01\n" for x in range(1, 6))
        Path(name).write_text(f"x,y,y_err\n{lines}")
    Path("factors.csv").write_text("file,k\np.csv,1\nq.csv,3\n")
    result = bf.compare(
        manifest="factors.csv",
        observed="y",
        formulas={"line": "b*k*x", "root": "b*k*sqrt(x)"},
        priors={"b": "0:10"},
        tol=0.05,
        jobs=1,
    )
    assert [file.estimates["b"].mean for file in result.files] == pytest.approx([2, 2], abs=0.005)


def test_invalid_option_raises_once():
    with pytest.raises(bf.InputError, match="unknown model"):
        bf.compare(list(LENGTHS), models="exact,other", jobs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("compare *.txt", "no file matches *.txt"), ("fit a*.csv", "a*.csv matches 2 files")],
)
def test_wildcard_with_wrong_match_count(arguments, message, capsys):
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err
