"""The speed-up from a pool of 128 threads, with a likelihood that sleeps for 20 ms."""

import time
from concurrent.futures import Executor, ThreadPoolExecutor

from publishing import build_benchmark_parser, publish_section
from scipy import stats

import bayesfactor as bf
from bayesfactor.arrays import Array
from bayesfactor.report.table import Table

SLEEP_SECONDS = 0.02
THREAD_COUNT = 128


def compute_slowly(point: Array) -> float:
    time.sleep(SLEEP_SECONDS)
    return -50 * (point @ point)


def time_run(dim: int, pool: Executor | None) -> tuple[float, bf.Run]:
    priors, evidence = {"x": stats.norm([1] * dim)}, bf.evidence
    start = time.perf_counter()
    run = evidence(compute_slowly, priors, pool=pool, seed=0, progress=False)
    return time.perf_counter() - start, run


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[3])
    arguments, rows = parser.parse_args(), []
    for dim in arguments.dims:
        serial_seconds, serial = time_run(dim, None)
        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            seconds, run = time_run(dim, pool)
        timings = [f"{value:.1f}" for value in (serial_seconds, seconds, serial_seconds / seconds)]
        is_identical = run.to_bytes() == serial.to_bytes()
        rows.append([str(dim), f"{run.n_evals:,}", *timings, "yes" if is_identical else "no"])
    header = ["parameters", "evaluations", "serial (s)", "pool (s)", "speed-up", "same chain file"]
    caption = f"A likelihood that sleeps for {SLEEP_SECONDS} s, on {THREAD_COUNT} threads"
    publish_section("pool-speed", [Table(caption, header, rows)], arguments.publish)


if __name__ == "__main__":
    main()
