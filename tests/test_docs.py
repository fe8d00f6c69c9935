"""Every example of the manual runs, each page's in order and from an empty directory.

A block with `title="NAME"` is saved as that file. `python` blocks are run, and so are the
`bayesfactor` lines of `sh` blocks.
"""

import math
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest

from bayesfactor.cli import main
from bayesfactor.cli.commands import COMMANDS
from bayesfactor.cli.options import Parser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r'^```(?P<kind>\w*)(?: title="(?P<title>.+?)")?\n(?P<body>.*?)^```$', re.M | re.S
)
KINDS = {"python", "sh", "toml", "csv", "text"}
COMMAND = re.compile(r"^(?:\.venv/bin/)?bayesfactor (.*)", re.M)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def read_prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    headers = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headers]


def run_command(line):
    try:
        return main(shlex.split(line, comments=True))
    except SystemExit as stop:  # From --help and --version.
        return stop.code


@each_page
def test_page_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    assert "```" not in read_prose(page), (
        "a block that is indented or oddly marked would be skipped"
    )
    blocks = list(BLOCK.finditer(text))
    for block in blocks:
        assert block["kind"] in KINDS
        if block["title"]:
            Path(block["title"]).write_text(block["body"], encoding="utf-8")
    for block in blocks:
        if block["kind"] == "python":
            # Padded, so that a traceback gives the page's line.
            source = "\n" * text.count("\n", 0, block.start("body")) + block["body"]
            exec(compile(source, page, "exec"), namespace)
        elif block["kind"] == "sh":
            for line in COMMAND.findall(block["body"].replace("\\\n", "")):
                assert run_command(line) == 0, f"bayesfactor {line}"


@each_page
def test_page_links_resolve(page):
    for path, anchor in LINK.findall(re.sub(r"`[^`]*`", "", read_prose(page))):
        target = page.parent / unquote(path) if path else page
        assert target.exists(), path
        assert not anchor or unquote(anchor) in list_anchors(target), f"{path}#{anchor}"


def test_tutorial_quotes_the_log_b_that_its_command_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block["title"]:
            Path(block["title"]).write_text(block["body"], encoding="utf-8")
    run_command(next(line for line in COMMAND.findall(text) if line.startswith("compare")))
    pattern = re.compile(r"\(ln\sB\s=\s([\d.]+)\s±\s([\d.]+)\)")
    quoted, quoted_error = map(float, pattern.search(text).groups())
    actual, actual_error = map(float, pattern.search(capsys.readouterr().out).groups())
    assert actual == pytest.approx(quoted, abs=4 * math.hypot(quoted_error, actual_error))


def test_command_reference_lists_every_command_and_option():
    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    expected = set(COMMANDS)
    for _, add_options in COMMANDS.values():
        add_options(parser := Parser(add_help=False))
        expected |= {flag for action in parser._actions for flag in action.option_strings}
    assert expected - set(re.findall(r"`([\w-]+)", reference)) == set()
