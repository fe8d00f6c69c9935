"""The cost of one evidence among noisy replicates, beside scipy's quad and beside the sampler.

python scripts/benchmarks/replicate_speed.py [--step DEGREES] [--publish]
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from publishing import build_benchmark_parser, publish_section
from scipy import integrate
from sweep_speed import Pendulum, compute_log_prior

from bayesfactor import load_study
from bayesfactor.design.grid import build_sweep_config
from bayesfactor.design.noise_free import SWEEP_TOL
from bayesfactor.design.power import ReplicateJob
from bayesfactor.design.runner import JobRunner
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.report.table import Table

REPLICATES = 1000


def compute_quad_evidence(problem: InferenceProblem, centre: float, width: float) -> float:
    """The sweep's own integrand, with the peak's place and width given away."""
    top = float(problem.likelihood(np.array([[centre]]))[0])

    def compute_density(g: float) -> float:
        return math.exp(problem.likelihood(np.array([[g]]))[0] - top + compute_log_prior(g))

    return top + math.log(
        integrate.quad(compute_density, centre - 10 * width, centre + 10 * width)[0]
    )


def measure_seconds(
    function: Callable[[Any], Any], items: Sequence[Any]
) -> tuple[float, list[Any]]:
    """CPU seconds for each item, and the results."""
    start = time.process_time()
    results = [function(item) for item in items]
    return (time.process_time() - start) / len(items), results


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--step", type=float, help="a coarser grid, for a quick look")
    options, study = parser.parse_args(), load_study("pendulum")
    config = build_sweep_config(study, None, study.default_models, {}, step=options.step)
    cells = [cell for timer in config.settings.precisions for cell in config.list_cells(timer)]
    model_problems = [
        c.build_problem(m, c.build_noise_free_data("exact")) for c in cells for m in config.models
    ]
    model_problems[0].sample_evidence(0, SWEEP_TOL)

    jobs = [ReplicateJob(cell, 0, REPLICATES) for cell in cells]
    seconds, [(values, _)] = measure_seconds(JobRunner(1, None, progress=False).run_jobs, [jobs])
    count = sum(cell.evidence_count for cell in values.values())
    ours = seconds / count

    sampled, runs = measure_seconds(
        lambda problem: problem.sample_evidence(0, SWEEP_TOL), model_problems
    )
    peaks = [
        (problem, run.posterior["g"].mean(), run.posterior["g"].std())
        for problem, run in zip(model_problems, runs, strict=True)
    ]
    quad, log_z = measure_seconds(lambda peak: compute_quad_evidence(*peak), peaks)
    by_hand, _ = measure_seconds(
        Pendulum.compute_log_evidence, [Pendulum(c.max_design_value, 0.002) for c in cells]
    )
    costs = {
        f"replicates: {count:,} evidences, with simulation and checks": ours,
        "sampled": sampled,
        "quad of the same likelihood": quad,
        "quad of a hand-written likelihood with no shared error": by_hand,
    }
    gap = max(abs(run.log_z - value) for run, value in zip(runs, log_z, strict=True))
    table = Table(
        "The cost of one evidence of the pendulum",
        ["method", "CPU (µs)", "times as much"],
        [[name, f"{1e6 * cost:,.1f}", f"{cost / ours:.0f}"] for name, cost in costs.items()],
        f"quad and the sampler differ by at most {gap:.4f} in ln Z.",
    )
    publish_section("replicates", [table], options.publish)


if __name__ == "__main__":
    main()
