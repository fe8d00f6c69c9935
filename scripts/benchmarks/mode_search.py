"""Whether `bf.evidence` is right on multimodal problems, and how many evaluations it takes."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import reference_problems
from peers import run_dynesty
from problems import REGULAR, Problem
from publishing import build_benchmark_parser, publish_section
from search_problems import FAMILIES, SIGNAL_SEARCHES, build_period_search

import bayesfactor as bf
from bayesfactor.arrays import Array
from bayesfactor.report.table import Table

TOLS = (0.01, 0.1)
# A converged run that is more than this many stated errors from the truth is wrong.
MAX_SCORE = 4.0
# A nested sampler's error on the mixtures is about 0.1, so misses are counted beyond this.
MISS_THRESHOLD = 0.4
HEADER = ["converged", "wrong", "covered", "worst, in stated errors", "median evaluations"]

Builder = Callable[[np.random.Generator], Problem]


def run_problem(build: Builder, seed: list[int], tol: float) -> tuple[float, float, bool, int]:
    """Return the true and stated errors, whether the run converged, and its evaluations."""
    rng = np.random.default_rng(seed)
    problem = build(rng)
    with warnings.catch_warnings(action="ignore", category=bf.ConvergenceWarning):
        run = bf.evidence(
            problem.log_likelihood,
            problem.priors,
            vectorized=True,
            tol=tol,
            seed=int(rng.integers(2**32)),
            progress=False,
        )
    return run.log_z - problem.log_z, run.log_z_err, run.converged, run.n_evals


def run_problems(
    builders: dict[str, Builder], run_count: int, seed: int, job_count: int
) -> dict[tuple[str, float], Array]:
    """Return `run_count` results for each builder and each of `TOLS`. No two share a seed."""
    cases = [(name, tol) for name in builders for tol in TOLS]
    results = joblib.Parallel(job_count)(
        joblib.delayed(run_problem)(
            builders[name], [seed, *name.encode(), TOLS.index(tol), run], tol
        )
        for name, tol in cases
        for run in range(run_count)
    )
    return dict(zip(cases, np.reshape(results, (len(cases), run_count, -1)), strict=True))


def summarize_runs(runs: Array) -> list[str]:
    errors, stated_errors, converged, n_evals = runs.T
    scores = np.abs(errors / stated_errors)[converged > 0]
    return [
        f"{len(scores)} of {len(runs)}",
        f"{(scores > MAX_SCORE).sum()}",
        f"{(scores < 1.96).mean():.1%}" if len(scores) else "",
        f"{scores.max():.1f}" if len(scores) else "",
        f"{np.median(n_evals):,.0f}",
    ]


def merge_tols(results: dict[tuple[str, float], Array], names: list[str]) -> list[str]:
    """Return one row for all runs of `names`, with the median evaluations at each `tol`."""
    by_tol = [np.concatenate([results[name, tol] for name in names]) for tol in TOLS]
    return [
        *summarize_runs(np.concatenate(by_tol))[:-1],
        *(summarize_runs(runs)[-1] for runs in by_tol),
    ]


def build_table(
    caption: str, results: dict[tuple[str, float], Array], groups: dict[str, list[str]]
) -> Table:
    header = ["problem", *HEADER[:-1], *(f"median evaluations, tol {tol:g}" for tol in TOLS)]
    return Table(
        caption, header, [[label, *merge_tols(results, names)] for label, names in groups.items()]
    )


def benchmark_families(run_count: int, seed: int, job_count: int) -> Table:
    groups = {name: [name] for name in FAMILIES}
    groups |= {"signal searches": list(SIGNAL_SEARCHES), "all": list(FAMILIES)}
    return build_table(
        "A new data set for each run", run_problems(FAMILIES, run_count, seed, job_count), groups
    )


def benchmark_fixed_problems(
    eprv3: Path | None, run_count: int, seed: int, job_count: int
) -> Table:
    fixed: dict[str, Callable[[], Problem]] = {
        **REGULAR,
        "eight angles": reference_problems.build_angles,
        "centred schools": reference_problems.build_centred_schools,
        "tail mode": reference_problems.build_tail_mode,
    }
    for data_set, planet_count, kind in reference_problems.EPRV3_LOG_Z if eprv3 else ():
        assert eprv3 is not None
        name = f"EPRV3 set {data_set}, planets: {planet_count}" + f", {kind}" * bool(planet_count)
        fixed[name] = partial(reference_problems.build_eprv3, eprv3, data_set, planet_count, kind)
    builders: dict[str, Builder] = {
        name: partial(ignore_rng, build) for name, build in fixed.items()
    }
    builders["period search, amplitude 2"] = partial(build_period_search, amplitude=2)
    results = run_problems(builders, run_count, seed, job_count)
    return build_table("Fixed problems", results, {name: [name] for name in builders})


def ignore_rng(build: Callable[[], Problem], rng: np.random.Generator) -> Problem:
    return build()


def run_dynesty_on_mixture(seed: list[int]) -> tuple[float, int]:
    problem = reference_problems.build_gaussian_mixture(np.random.default_rng(seed))
    log_z, n_evals = run_dynesty(problem, seed[-1])
    return log_z - problem.log_z, n_evals


def benchmark_mixtures(run_count: int, seed: int, job_count: int) -> Table:
    parallel, seeds = joblib.Parallel(job_count), [[seed, run] for run in range(run_count)]
    build = reference_problems.build_gaussian_mixture
    ours = np.array(parallel(joblib.delayed(run_problem)(build, seed, TOLS[0]) for seed in seeds))
    theirs = np.array(parallel(joblib.delayed(run_dynesty_on_mixture)(seed) for seed in seeds))
    rows = [
        [name, count, f"{(runs[:, 0] < -MISS_THRESHOLD).sum()}", f"{np.median(runs[:, -1]):,.0f}"]
        for name, runs, count in [
            ("bayesfactor", ours, f"{(ours[:, 0] < -MAX_SCORE * ours[:, 1]).sum()}"),
            ("dynesty", theirs, ""),
        ]
    ]
    header = ["code", "low by 4 stated errors", f"low by {MISS_THRESHOLD}", "median evaluations"]
    return Table(f"{run_count} random Gaussian mixtures", header, rows)


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("suite", choices=["families", "fixed", "mixtures"])
    parser.add_argument("--runs", type=int, help="for each problem and tol")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--eprv3", type=Path, help="a directory with the EPRV3 challenge's inputs")
    options = parser.parse_args()
    if options.suite == "families":
        table = benchmark_families(options.runs or 17, options.seed, options.jobs)
    elif options.suite == "fixed":
        table = benchmark_fixed_problems(
            options.eprv3, options.runs or 5, options.seed, options.jobs
        )
    else:
        table = benchmark_mixtures(options.runs or 60, options.seed, options.jobs)
    publish_section(f"mode search, {options.suite}", [table], options.publish)


if __name__ == "__main__":
    main()
