"""Imports run one way, and the command line starts without a numerical library."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "bayesfactor"
# A package imports from itself and from those in later layers.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__", "plugins"},
    {"api"},
    {"paper"},
    {"report"},
    {"batch", "design", "validation"},
    {"fitting", "datasets"},
    {"study", "runs"},
    {"tables", "storage", "parallel"},
    {"model", "inference"},
    {"arguments"},
    {"formatting", "option_names", "progress", "serialization"},
    {"arrays", "errors", "version"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
}


def list_imports(module, source):
    """The package's modules that `source` imports, inside functions too."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            inner = (f"{home}.{alias.name}" for alias in node.names)
            names |= {name if name in MODULES else home for name in inner}
    return {n for name in names for n in (name, f"{name}.__init__") if n in MODULES}


def list_upward_imports(module, imported):
    own, parts = module.split(".")[1], {name: name.split(".")[1] for name in imported}
    return [name for name, part in parts.items() if part != own and DEPTH[part] <= DEPTH[own]]


@pytest.fixture(scope="module")
def graph():
    return {name: list_imports(name, path.read_bytes()) for name, path in MODULES.items()}


def test_imports_follow_layers(graph):
    wrong = {name: actual for name in graph if (actual := list_upward_imports(name, graph[name]))}
    assert not wrong


def test_imports_have_no_cycle(graph):
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


@pytest.mark.parametrize(
    "source",
    [
        "import bayesfactor",
        "import bayesfactor.runs.run",
        "from bayesfactor import model",
        "from ..storage.chains import Origin",
        "def late():\n    from bayesfactor.report import table",
    ],
)
def test_list_upward_imports_detects_violation(source):
    module = "bayesfactor.inference.planted"
    assert list_upward_imports(module, list_imports(module, source))


def test_help_imports_only_the_standard_library():
    script = """
import sys
before = set(sys.modules)
from bayesfactor.cli import main
try:
    main(["--help"])
except SystemExit:
    new = {name.partition(".")[0] for name in set(sys.modules) - before}
    print(*(new - sys.stdlib_module_names), file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr.split() == [b"bayesfactor"]
