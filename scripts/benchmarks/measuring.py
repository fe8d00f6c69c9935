"""What a fresh Python process costs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass

USAGE_HEADER = ("wall (s)", "CPU (s)", "peak memory (MB)")


@dataclass(frozen=True)
class Usage:
    wall: float
    # Of all the processes.
    cpu: float
    # Of the largest. On Linux it is never below that of the process that measures.
    megabytes: float

    @classmethod
    def median(cls, usages: Sequence["Usage"]) -> "Usage":
        return cls(*map(statistics.median, zip(*map(astuple, usages), strict=True)))

    def format_cells(self) -> list[str]:
        return [f"{self.wall:.2f}", f"{self.cpu:.2f}", f"{self.megabytes:.0f}"]


def run_python(*arguments: str) -> Usage:
    """In an empty folder, so that nothing is reused."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=directory, stdout=output, stderr=output
        )
        # It waits for its workers, so their usage is part of its own.
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{' '.join(arguments)} failed:\n{output.read().decode()[-2000:]}")
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return Usage(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


def run_command(*arguments: str) -> Usage:
    return run_python("-m", "bayesfactor", *arguments)
