"""Users' text stays text in the terminal, Markdown, LaTeX and CSV; numbers are rounded well."""

import csv
import io
import re

import pytest

from bayesfactor.formatting import format_with_uncertainty
from bayesfactor.report.document import Report, Section
from bayesfactor.report.plot import Plot
from bayesfactor.report.table import Table, format_csv

TEXTS = [
    r"\input{notes} 50% & #1 $x_2^y$ ~ }",
    "[2cm] * | <b>bold</b> `code` ![a](b.png) &amp; _it_",
    "two\n\nlines\r\x1b[2J",
    r"\\ \end{tabular}",
]


def build_table(text):
    return Table(text, [text, "b"], [[text, "1"], ["c", text]], note=text)


@pytest.mark.parametrize("text", TEXTS)
def test_render_latex_escapes_user_text(text):
    def markup(latex):
        literals = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum)\{\}|\$[<>|]\$|\{[][*]\}"
        latex = re.sub(r"\\parbox.*?raggedright (.*?)\\strut\}", r"\1", latex)
        latex = re.sub(r"\\(normalsize|small|footnotesize)\\setlength", r"\\setlength", latex)
        latex = latex.replace(r"\allowbreak{}", "").replace(r"\nobreakspace{}", " ")
        return re.findall(r"\\[a-z]+|[][\\&%$#_{}~^*\n]", re.sub(literals, "", latex))

    assert markup(build_table(text).latex()) == markup(build_table("plain").latex())


def test_render_latex_spells_out_symbols():
    latex = build_table("θ₀² ∝ λ × Δκ⁻¹ ± ⟨ℓ⟩ − 5°").latex()
    assert latex.isascii()
    assert r"$\lambda$ $\times$ $\Delta$$\kappa$" in latex


@pytest.mark.parametrize("text", TEXTS)
def test_render_markdown_escapes_user_text(text):
    def markup(markdown):
        return re.findall(r"[][\\`*_<>|&$~#\n\r]", re.sub(r"\\[^\w\s]|\\_", "", markdown))

    assert markup(build_table(text).markdown()) == markup(build_table("plain").markdown())


@pytest.mark.parametrize("text", TEXTS[:2])
def test_render_markdown_round_trips(text):
    assert re.sub(r"\\(.)", r"\1", build_table(text).markdown()).count(text) == 5


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", "a\r=1", 'a",=1']
)
def test_format_csv_escapes_formulas(text):
    _, (cell, number, empty) = csv.reader(
        io.StringIO(format_csv("abc", [[text, -1.5, None]]), None)
    )
    assert cell.lstrip()[0] not in "=+-@"
    assert cell.endswith(text[-2:])
    assert (number, empty) == ("-1.5", "")


def test_render_text_removes_control_characters():
    text = TEXTS[2]
    printed = Report(text, [text], [Section(text, [text, build_table(text)])], text, [text]).text()
    assert printed.replace("\n", "").isprintable()


def test_plot_keeps_dollar_signs_and_plain_log_ticks():
    def draw(figure):
        axes = figure.subplots()
        axes.semilogx([0.01, 10], [1, 2])
        axes.set_title(r"$\unknown{$")

    plot = Plot("plot", "", draw)
    assert plot.png.startswith(b"\x89PNG")
    assert {"0.01", "1"} <= {label.get_text() for label in plot.figure.axes[0].get_xticklabels()}


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (9.82697, 0.00603, "9.8270 ± 0.0060"),
        (0.99961, 0.00998, "1.000 ± 0.010"),
        (-0.0001, 0.5, "0.00 ± 0.50"),
        (31404.2, 567.0, "31400 ± 570"),
        (6.674e-11, 1.5e-13, "(6.674 ± 0.015)e-11"),
        (2.998e8, 1.2e6, "(2.998 ± 0.012)e8"),
        (1.5, 0.0, "1.5 ± 0"),
    ],
)
def test_format_with_uncertainty_rounds_to_error(value, error, text):
    assert format_with_uncertainty(value, error) == text
