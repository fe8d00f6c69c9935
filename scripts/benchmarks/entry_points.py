"""Time and memory of each command and Python function, each from a fresh start.

python scripts/benchmarks/entry_points.py [--only compare,fit] [--small] [--publish]
"""

# NumPy is not imported here, as this process's memory is a floor under every reading.
import math
import os
import platform
import random
import shlex
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measuring import USAGE_HEADER, Usage, run_command, run_python
from publishing import build_benchmark_parser, publish_section

from bayesfactor.report.table import Table

LENGTH, G, PERIOD_ERR = 1.15, 9.81, 0.003
SETTING = f"{LENGTH}±0.001 m"
SMALL_ROWS, LARGE_ROWS = 20, 20_000
SMALL_DIM, LARGE_DIM = 2, 20
# A call that takes less is repeated.
QUICK_SECONDS = 3
# What `compare` loads to sample, draw its figures and write its page and chains.
COMPARE_LIBRARIES = (
    "import numpy, scipy.stats, ptemcee, h5py, jinja2, tqdm, filelock, matplotlib.figure, "
    "matplotlib.backends.backend_agg, matplotlib.backends.backend_pdf"
)
# A correlated Gaussian, whose widths span a factor of 30.
EVIDENCE = """
import numpy as np
from scipy import stats
root = np.tril(np.random.default_rng(0).normal(0, 0.2, ({dim}, {dim})), -1) + np.eye({dim})
root *= np.geomspace(1, 30, {dim})[:, None]
priors = {{f"x{{i}}": stats.norm(0, 5) for i in range({dim})}}
run = bf.evidence(lambda x: -0.5 * (((x - 1) @ root) ** 2).sum(-1), priors, seed=0, {options})
"""


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    # The command's arguments, and the Python call. Either is empty if there is none.
    arguments: str
    python: str
    large: bool = False


def write_swings(directory: Path, rows: int) -> str:
    rng, lines = random.Random(rows), ["angle (deg),period (s),period_err (s)"]
    for _ in range(rows):
        angle = rng.uniform(3, 50)
        # The exact period, by the arithmetic-geometric mean.
        a, b = 1.0, math.cos(math.radians(angle) / 2)
        for _ in range(5):
            a, b = (a + b) / 2, math.sqrt(a * b)
        period = rng.gauss(2 * math.pi * math.sqrt(LENGTH / G) / a, PERIOD_ERR)
        lines.append(f"{angle:.3f},{period:.5f},{PERIOD_ERR}")
    path = directory / f"{rows}.csv"
    path.write_text("\n".join(lines))
    return str(path)


def build_data_arguments(path: str) -> str:
    return shlex.join([path, "--set", f"length={SETTING}"])


def list_cases(directory: Path) -> Iterator[Case]:
    yield Case("--help", "", "--help", "")
    yield Case("new", "", "new study.toml", "bf.new('study.toml')")
    for rows in (SMALL_ROWS, LARGE_ROWS):
        path = write_swings(directory, rows)
        for name in ("compare", "fit", "workflow"):
            call = f"print(bf.{name}({path!r}, settings={{'length': {SETTING!r}}}))"
            arguments = f"{name} {build_data_arguments(path)}"
            yield Case(name, f"{rows:,} rows", arguments, call, rows == LARGE_ROWS)
    scalar = EVIDENCE.format(dim=SMALL_DIM, options="vectorized=False")
    yield Case("evidence", f"{SMALL_DIM} parameters, not vectorized", "", scalar)
    for dim in (SMALL_DIM, LARGE_DIM):
        path, size, large = str(directory / f"{dim}.h5"), f"{dim} parameters", dim == LARGE_DIM
        making = EVIDENCE.format(dim=dim, options="vectorized=True") + f"run.save({path!r})"
        yield Case("evidence", size, "", making, large)
        yield Case("load", size, "", f"print(bf.load({path!r}))", large)
        call = f"print(bf.inspect({path!r}))"
        yield Case("inspect", size, shlex.join(["inspect", path]), call, large)
    yield Case(
        "sweep",
        "1 timer, 19 angles",
        "sweep --timer phone=0.03 --max-angle 20",
        "print(bf.sweep(timers={'phone': 0.03}, largest=20))",
    )
    yield Case(
        "sweep",
        "3 timers, 44 angles, 1,000 replicates",
        "sweep --replicates 1000",
        "print(bf.sweep(replicates=1000))",
        large=True,
    )
    yield Case("reproduce", "786 evidences", "reproduce", "print(bf.reproduce())", large=True)


def measure_case(arguments: list[str], repeats: int) -> Usage:
    usages = [run_python(*arguments)]
    while len(usages) < repeats and usages[0].wall < QUICK_SECONDS:
        usages.append(run_python(*arguments))
    return Usage.median(usages)


def build_usage_table(chosen: list[Case], repeats: int) -> Table:
    rows = []
    for case in chosen:
        print(f"{case.name} {case.size}", file=sys.stderr)
        if case.arguments:
            usage = measure_case(["-m", "bayesfactor", *shlex.split(case.arguments)], repeats)
            rows.append([f"bayesfactor {case.name}", case.size, *usage.format_cells()])
        if case.python:
            usage = measure_case(["-c", f"import bayesfactor as bf\n{case.python}"], repeats)
            rows.append([f"bf.{case.name}", case.size, *usage.format_cells()])
    return Table(
        "Each entry point in a fresh process, start-up included",
        ["call", "input", *USAGE_HEADER],
        sorted(rows, key=lambda row: row[0]),
        "Commands also draw their figures, and write their page and chains. Memory is that of the "
        f"largest process. Calls under {QUICK_SECONDS} s give the median of {repeats} runs. "
        f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}.",
    )


def build_ratio_table(directory: Path, repeats: int) -> Table:
    compare = f"compare {build_data_arguments(write_swings(directory, SMALL_ROWS))}"
    rows = []
    for label, arguments, beside, code, most in [
        ("--help", "--help", "NumPy", "import numpy", 2),
        (f"compare, {SMALL_ROWS} rows", compare, "its libraries", COMPARE_LIBRARIES, 1.5),
    ]:
        # In turn, so that a change in the machine's load meets both.
        pairs = [
            (run_command(*shlex.split(arguments)), run_python("-c", code)) for _ in range(repeats)
        ]
        ours, theirs = map(Usage.median, zip(*pairs, strict=True))
        figures = (ours.wall, theirs.wall, ours.wall / theirs.wall, ours.cpu / theirs.cpu)
        rows.append([label, beside, *(f"{figure:.2f}" for figure in figures), f"{most:g}"])
    header = ["command", "beside importing", "wall (s)", "import (s)", "ratio", "in CPU", "target"]
    return Table("Start-up", header, rows, f"The libraries of compare: {COMPARE_LIBRARIES}")


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--only", help="these entry points; load and inspect need evidence")
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        chosen = [
            case
            for case in list_cases(Path(name))
            if not (options.small and case.large)
            and (options.only is None or case.name in options.only.split(","))
        ]
        tables = [
            build_usage_table(chosen, options.repeats),
            build_ratio_table(Path(name), options.repeats),
        ]
    publish_section("entry points", tables, options.publish)


if __name__ == "__main__":
    main()
