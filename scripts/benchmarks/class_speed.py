"""Time `compare` on a class of 30 pendulum files against one of them. Run it on an idle machine."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import USAGE_HEADER, Usage, run_command
from scipy import special

from bayesfactor.report.table import Table

FILE_COUNT = 30
PERIODS = 10
TIMER_ERROR_SECONDS = 0.05
CASES = {"with error bars": ["--set", f"period_err={TIMER_ERROR_SECONDS}"], "without": []}


def write_class_files(directory: Path) -> list[float]:
    """Write the data files and their manifest, and return each pendulum's length."""
    rng, angles = np.random.default_rng(0), np.arange(5, 45, 5)
    lengths = rng.uniform(0.5, 1.2, FILE_COUNT).round(3)
    for index, length in enumerate(lengths):
        periods = 4 * np.sqrt(length / 9.81) * special.ellipk(np.sin(np.radians(angles) / 2) ** 2)
        times = PERIODS * periods + rng.normal(0, TIMER_ERROR_SECONDS, len(angles))
        rows = "".join(f"{angle},{time:.2f}\n" for angle, time in zip(angles, times, strict=True))
        (directory / f"{index}.csv").write_text(f"angle (deg),time (s)\n{rows}")
    rows = "".join(f"{index}.csv,{length}+-0.001\n" for index, length in enumerate(lengths))
    (directory / "class.csv").write_text(f"file,length (m)\n{rows}")
    return lengths.tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each command, for the median")
    parser.add_argument("--jobs", default="2")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        length = write_class_files(Path(name))[0]
        for case, extra in CASES.items():
            shared = ["compare", "--periods", str(PERIODS), "--jobs", options.jobs, *extra]
            commands = (
                [*shared, f"{name}/0.csv", "--set", f"length={length}+-0.001"],
                [*shared, "--manifest", f"{name}/class.csv"],
            )
            one, batch = (
                Usage.median([run_command(*command) for _ in range(options.runs)])
                for command in commands
            )
            rows.append([case, "1", *one.format_cells(), ""])
            rows.append(
                ["", str(FILE_COUNT), *batch.format_cells(), f"{batch.wall / one.wall:.2f}"]
            )
    print(Table("A class at once", ["data", "files", *USAGE_HEADER, "wall ratio"], rows).markdown())


if __name__ == "__main__":
    main()
