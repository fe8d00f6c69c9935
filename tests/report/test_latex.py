"""The LaTeX tables compile without packages and fit the page. Runs only where pdfLaTeX is."""

import shutil
import subprocess
from pathlib import Path

import pytest

from bayesfactor.report.table import Table

PDFLATEX = shutil.which("pdflatex")
SPECIAL = r"\input{x} 50% & #1 $x_2^y$ ~ } [2cm] * \\ θ₀² µs Zażółć gęślą ð « 秒表 секунда 🙂"
VALUE = "9.8206 ± 0.0089"
TABLES = {
    "special": Table(SPECIAL, [SPECIAL, "b"], [[SPECIAL, "1"], ["[c]", "*"]], SPECIAL),
    "long words": Table("W" * 90, ["W" * 60, "b"], [["m" * 200, VALUE]]),
    "wide": Table("Wide", ["some longer words"] * 6, [["an instrument", *[VALUE] * 5]]),
    "long": Table("Long", ["a", "b"], [["several words " * 8, VALUE]] * 100),
    "empty": Table("Empty", ["", "b"], []),
}


@pytest.mark.skipif(not PDFLATEX, reason="needs pdfLaTeX")
@pytest.mark.parametrize("name", TABLES)
def test_table_compiles_and_fits_the_page(name, tmp_path):
    source = rf"\documentclass{{article}}\begin{{document}}{TABLES[name].latex()}\end{{document}}"
    Path(tmp_path, "main.tex").write_text(source, encoding="utf-8")
    command = [PDFLATEX, "-interaction=nonstopmode", "-no-shell-escape", "main.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    log = process.stdout.decode(errors="replace")
    assert process.returncode == 0, log
    assert "Overfull" not in log
    assert "Float too large" not in log


def test_long_table_keeps_every_row():
    assert TABLES["long"].latex().count("9.8206") == 100
