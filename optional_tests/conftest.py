"""The recipes of the manual, as files."""

from pathlib import Path

import pytest
from test_docs import BLOCK, ROOT


@pytest.fixture
def recipe_directory(tmp_path, monkeypatch):
    """The working directory, with each titled block of the pages on other tools and clusters."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for page in ("other-tools.md", "clusters.md"):
        for block in BLOCK.finditer((ROOT / "docs" / page).read_text(encoding="utf-8")):
            if block["title"]:
                Path(block["title"]).write_text(block["body"], encoding="utf-8")
    return tmp_path
