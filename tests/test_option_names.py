"""A message names an option as its caller gives it: by keyword in Python, by flag in a shell."""

import ast
import re
from pathlib import Path

import pytest

import bayesfactor as bf
from bayesfactor.cli import main
from bayesfactor.cli.options import format_flag
from bayesfactor.option_names import format_option

PACKAGE = Path(bf.__file__).parent


@pytest.mark.parametrize(
    ("keyword", "value", "in_python", "in_shell"),
    [
        ("rows", None, "`rows`", "--rows"),
        ("rows", "2:5", 'rows="2:5"', "--rows 2:5"),
        ("periods", "10", "periods=10", "--periods 10"),
        ("settings", {"g": None}, 'settings["g"]', "--set g"),
        ("settings", {"g": "1 m"}, 'settings={"g": "1 m"}', '--set "g=1 m"'),
        (
            "columns",
            {"x": "1", "y": "2"},
            'columns={"x": "1", "y": "2"}',
            "--column x=1 --column y=2",
        ),
    ],
)
def test_format_option_spells_keyword_and_flag(keyword, value, in_python, in_shell):
    assert format_option(keyword, value) == in_python
    assert format_flag(keyword, value) == in_shell


def test_error_names_flag_in_main_and_keyword_afterwards(tmp_path, capsys):
    path = tmp_path / "lab.csv"
    path.write_text("angle,period (s)\n0.1,2.0\n0.2,2.1\n0.3,2.2\n")
    assert main(["compare", str(path), "--out", str(tmp_path / "out")]) == 2
    assert "--column angle=1:rad" in capsys.readouterr().err
    with pytest.raises(bf.InputError, match=re.escape('columns={"angle": "1:rad"}')):
        bf.compare(path)


def test_no_string_below_api_contains_a_flag():
    paths = [p for p in PACKAGE.rglob("*.py") if p.parent.name not in ("cli", "api")]
    flags = [
        (path.name, node.value)
        for path in paths
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and re.search(r"--[a-z]", str(node.value))
    ]
    assert flags == []
