"""Every notebook runs from an empty directory, and is committed with clean output."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
LOCAL_PATH = re.compile(r"(?<![\w.<])/(home|root|tmp|Users|var|work)/|site-packages|\b[A-Z]:\\")


def list_code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def list_outputs(notebook):
    return [output for cell in list_code_cells(notebook) for output in cell.outputs]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_without_warning(path, tmp_path):
    notebook = nbclient.execute(nbformat.read(path, 4), cwd=str(tmp_path), timeout=600)
    assert not [
        output
        for output in list_outputs(notebook)
        if "Warning" in output.get("text", "") and output.name == "stderr"
    ]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_is_committed_with_sequential_outputs(path):
    notebook = nbformat.read(path, 4)
    counts = [cell.execution_count for cell in list_code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert list_outputs(notebook)
    for output in list_outputs(notebook):
        assert output.output_type != "error"
        text = output.get("text") or output.data.get("text/plain", "")
        assert not LOCAL_PATH.search(text)
