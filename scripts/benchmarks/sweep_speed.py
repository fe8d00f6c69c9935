"""The whole main job, start-up and files included, beside ptemcee as it is shipped.

python scripts/benchmarks/sweep_speed.py [--steps N] [--scaling] [--publish]
"""

import math
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
from measuring import USAGE_HEADER, Usage, run_command
from publishing import build_benchmark_parser, publish_section
from scipy import integrate, special

from bayesfactor.report.table import Table

EVIDENCES = 786
RUNGS, HOTTEST, WALKERS, STEPS = 40, 1e8, 32, 1000
G, LENGTH, LENGTH_ERR, ANGLE_ERR = 9.80665, 0.807, 0.0005, math.radians(0.005)
SHAPE, SCALE = 3.449853, 14.877566


class Pendulum:
    """The exact model at 12 angles, written by hand for one g at a time, with errors by row."""

    def __init__(self, largest: float, error: float) -> None:
        angles = np.radians(np.linspace(1, largest, 12))
        self.shape, moved = (4 * special.ellipk(np.sin((angles + d) / 2) ** 2) for d in (0, 1e-6))
        by_angle = (moved / self.shape - 1) / 1e-6 * ANGLE_ERR
        self.relative_variance = by_angle**2 + (LENGTH_ERR / 2 / LENGTH) ** 2
        self.error, self.periods = error, self.shape * math.sqrt(LENGTH / G)

    def compute_log_likelihood(self, g: float) -> float:
        mean = self.shape * math.sqrt(LENGTH / g)
        variance = self.error**2 + self.relative_variance * mean**2
        return -0.5 * np.sum((self.periods - mean) ** 2 / variance + np.log(2 * np.pi * variance))

    def compute_log_evidence(self) -> float:
        """By scipy.integrate.quad, which is told where the peak is and how wide."""
        width = 2 * G * math.sqrt((self.error / self.periods[0]) ** 2 + self.relative_variance[0])
        top, reach = self.compute_log_likelihood(G), 10 * width / math.sqrt(len(self.periods))

        def compute_density(g: float) -> float:
            return math.exp(self.compute_log_likelihood(g) - top + compute_log_prior(g))

        return top + math.log(integrate.quad(compute_density, G - reach, G + reach)[0])


def compute_log_prior(g: float) -> float:
    if g <= 0:
        return -math.inf
    return SHAPE * math.log(SCALE) - math.lgamma(SHAPE) - (SHAPE + 1) * math.log(g) - SCALE / g


def run_stock_ptemcee(steps: int) -> tuple[float, float]:
    """CPU seconds for one evidence, and how far off its ln Z is."""
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        import ptemcee

    model, random = Pendulum(20, 0.002), np.random.RandomState(0)
    first = SCALE / random.gamma(SHAPE, size=(RUNGS, WALKERS, 1))
    # Today's NumPy has dropped these two names.
    with patch.dict(vars(np), float=float, trapz=np.trapezoid):
        start = time.process_time()
        sampler = ptemcee.Sampler(
            WALKERS,
            1,
            lambda point: model.compute_log_likelihood(point[0]),
            lambda point: compute_log_prior(point[0]),
            ntemps=RUNGS,
            Tmax=HOTTEST,
            random=random,
        )
        sampler.run_mcmc(first, steps)
        log_z = sampler.log_evidence_estimate()[0]
        return time.process_time() - start, log_z - model.compute_log_evidence()


def measure_reproduce(jobs: int) -> Usage:
    return run_command("reproduce", "--jobs", str(jobs))


def benchmark_main_job(steps: int) -> Table:
    seconds, error = run_stock_ptemcee(steps)
    runs = {jobs: measure_reproduce(jobs) for jobs in (1, 2)}
    # Two virtual cores may share a real one. Separate commands show what the machine can give.
    with ThreadPoolExecutor(2) as pool:
        ceiling = (
            2 * runs[1].wall / max(usage.wall for usage in pool.map(measure_reproduce, (1, 1)))
        )
    rows = []
    for jobs, usage in runs.items():
        each = usage.cpu / EVIDENCES
        rows.append(
            [str(jobs), *usage.format_cells(), f"{1e3 * each:.1f}", f"{seconds / each:.0f}"]
        )
    return Table(
        f"bayesfactor reproduce: {EVIDENCES} evidences, with start-up, files and figures",
        ["jobs", *USAGE_HEADER, "CPU an evidence (ms)", "times less than ptemcee"],
        rows,
        f"Two jobs are {runs[1].wall / runs[2].wall:.2f} times as fast as one; two separate "
        f"commands at once get {ceiling:.2f} times the work from this machine. ptemcee as shipped "
        f"({RUNGS} rungs, {WALKERS} walkers, {steps} steps) takes {seconds:.1f} s of CPU for one "
        f"evidence, and its ln Z is off by {error:.2f}.",
    )


def benchmark_scaling() -> Table:
    usual, tenfold = (run_command("sweep", "--step", step) for step in ("1", "0.1"))
    return Table(
        "bayesfactor sweep on a grid ten times the usual size",
        ["step (deg)", *USAGE_HEADER],
        [["1", *usual.format_cells()], ["0.1", *tenfold.format_cells()]],
        f"It takes {tenfold.wall / usual.wall:.1f} times as long.",
    )


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--steps", type=int, default=STEPS, help="of ptemcee as shipped")
    parser.add_argument("--scaling", action="store_true", help="also time a grid ten times larger")
    options = parser.parse_args()
    tables = [
        benchmark_main_job(options.steps),
        *([benchmark_scaling()] if options.scaling else []),
    ]
    publish_section("main job", tables, options.publish)


if __name__ == "__main__":
    main()
