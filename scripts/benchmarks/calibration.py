"""How often the 95% interval of `bf.evidence`, at its default settings, covers the true ln Z."""

import warnings

import joblib
import numpy as np
from problems import PROBLEMS
from publishing import build_benchmark_parser, publish_section

import bayesfactor as bf
from bayesfactor.arrays import Array
from bayesfactor.report.table import Table

QUICK = (
    *("pendulum", "water-clock", "regression", "gaussian-10", "egg-box", "shells-2", "rosenbrock"),
    *("narrow-mode", "unequal-modes-4", "unknown-scale", "cauchy-1", "edge-5", "product-ridge"),
)


def errors(name: str, seeds: range) -> Array:
    """For each seed: the true error, the stated one, and whether the run converged."""
    problem, rows = PROBLEMS[name](), []
    for seed in seeds:
        with warnings.catch_warnings(action="ignore", category=bf.ConvergenceWarning):
            run = bf.evidence(
                problem.log_likelihood, problem.priors, vectorized=True, seed=seed, progress=False
            )
        rows.append((run.log_z - problem.log_z, run.log_z_err, run.converged))
    return np.array(rows)


def table_row(name: str, runs: Array) -> list[str]:
    true, stated, converged = runs.T
    scores = np.abs(true / stated)
    return [
        name,
        f"{converged.sum():.0f} of {len(runs)}",
        f"{np.mean(scores < 1.96):.1%}",
        f"{true.mean():+.4f}",
        f"{np.sqrt(np.mean(true**2)):.4f}",
        f"{np.sqrt(np.mean(stated**2)):.4f}",
        f"{scores.max():.1f}",
    ]


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--problems", nargs="+", default=QUICK, choices=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    # Each problem has seeds of its own, so that the pooled runs are independent.
    starts = [100_000 * list(PROBLEMS).index(name) for name in options.problems]
    results = joblib.Parallel(options.jobs)(
        joblib.delayed(errors)(name, range(start, start + options.seeds))
        for name, start in zip(options.problems, starts, strict=True)
    )
    rows = [*map(table_row, options.problems, results), table_row("pooled", np.vstack(results))]
    header = ["problem", "converged", "covered", "mean error", "RMS error", "stated error"]
    table = Table("Coverage of the 95% interval", [*header, "worst, in stated errors"], rows)
    publish_section("calibration", [table], options.publish)


if __name__ == "__main__":
    main()
