"""What `compare` costs beside bare `evidence` calls, and how that grows with the rows.

python scripts/benchmarks/compare_speed.py [--rows 1000,10000,100000] [--repeats 15] [--publish]
"""

import math
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from publishing import build_benchmark_parser, publish_section
from scipy import special, stats
from threadpoolctl import threadpool_limits

import bayesfactor as bf
from bayesfactor.api.compare import CompareResult
from bayesfactor.arrays import Array
from bayesfactor.report.table import Table

LENGTH, LENGTH_ERR, PERIOD_ERR, G = 0.95, 0.001, 0.004, 9.81
SETTINGS = {"length": f"{LENGTH}±{LENGTH_ERR} m"}
PRIORS = {"g": stats.invgamma(3.449853, scale=14.877566)}


def compute_exact_period(angle: Array, g: Array | float) -> Array:
    return 4 * np.sqrt(LENGTH / g) * special.ellipk(np.sin(np.radians(angle) / 2) ** 2)


def write_data(directory: Path, rows: int) -> tuple[Path, Array, Array]:
    angle = np.linspace(2, 40, rows)
    period = compute_exact_period(angle, G) + np.random.default_rng(0).normal(0, PERIOD_ERR, rows)
    path, header = directory / f"{rows}.csv", "angle (deg),period (s),period_err (s)"
    table = np.column_stack([angle, period, np.full(rows, PERIOD_ERR)])
    np.savetxt(path, table, "%.8f", ",", header=header, comments="")
    return path, angle, period


def build_reference_likelihood(angle: Array, period: Array) -> Callable[[Array], Array]:
    """The exact model's batched likelihood, with the length's error shared between rows."""

    def compute_log_likelihood(points: Array) -> Array:
        mean = compute_exact_period(angle, points)
        residuals, shifts = (
            (period - mean) / PERIOD_ERR,
            mean * LENGTH_ERR / (2 * LENGTH * PERIOD_ERR),
        )
        pivot = 1 + (shifts**2).sum(axis=1)
        chi_square = (residuals**2).sum(axis=1) - (shifts * residuals).sum(axis=1) ** 2 / pivot
        constant = len(angle) * math.log(2 * math.pi * PERIOD_ERR**2)
        return -0.5 * (chi_square + np.log(pivot) + constant)

    return compute_log_likelihood


def measure_cpu_seconds(
    function: Callable[..., object], *arguments: object, **options: object
) -> float:
    with threadpool_limits(1):
        start = time.process_time()
        function(*arguments, **options)
        return time.process_time() - start


def compare_as_text(path: Path, seed: int = 0) -> str:
    return str(bf.compare(path, settings=SETTINGS, seed=seed, jobs=1))


def measure_overhead(directory: Path, repeats: int) -> str:
    path, angle, period = write_data(directory, 20)
    likelihood = build_reference_likelihood(angle, period)
    bare = bf.evidence(likelihood, PRIORS, vectorized=True, seed=0)
    comparison = bf.compare(path, settings=SETTINGS)
    assert isinstance(comparison, CompareResult)
    ours = comparison.runs["exact"]
    pairs = [
        (
            measure_cpu_seconds(bf.evidence, likelihood, PRIORS, vectorized=True, seed=seed),
            measure_cpu_seconds(compare_as_text, path, seed),
        )
        for seed in range(repeats)
    ]
    one, whole = (statistics.median(seconds) for seconds in zip(*pairs, strict=True))
    return (
        f"On 20 rows it takes {1e3 * whole:.0f} ms for two models, or {whole / one:.2f} times one "
        f"bare evidence call on a hand-written likelihood. They give ln Z = {ours.log_z:.3f} and "
        f"{bare.log_z:.3f}."
    )


def measure_rows(directory: Path, rows: int) -> tuple[float, float]:
    """CPU seconds after a warm-up, and the peak megabytes of this process."""
    compare_as_text(write_data(directory, 20)[0])
    seconds = measure_cpu_seconds(compare_as_text, write_data(directory, rows)[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def build_growth_row(directory: Path, rows: int) -> list[str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, peak = pool.submit(measure_rows, directory, rows).result()
    return [f"{rows:,}", f"{seconds:.2f}", f"{1e6 * seconds / rows:.0f}", f"{peak:.0f}"]


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--rows", default="1000,10000,100000")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        table = Table(
            "bf.compare on one core, without start-up",
            ["rows", "CPU (s)", "CPU a row (µs)", "peak memory (MB)"],
            [build_growth_row(Path(name), int(size)) for size in options.rows.split(",")],
            measure_overhead(Path(name), options.repeats),
        )
    publish_section("compare", [table], options.publish)


if __name__ == "__main__":
    main()
