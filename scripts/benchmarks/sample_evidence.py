"""The evidence from 4,000 existing draws, against MorphZ and harmonic. Needs the extra `peers`."""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from publishing import build_benchmark_parser, publish_section
from sample_problems import DIM, SAMPLE_PROBLEMS, SampleProblem

import bayesfactor as bf
from bayesfactor.arrays import Array
from bayesfactor.inference.samples.coordinates import BoundsMap
from bayesfactor.report.table import Table

DRAW_COUNT = 4000
# The most that MorphZ calls typical.
PROPOSAL_COUNT = 5000
MORPHZ_DIRECTORY = tempfile.TemporaryDirectory()
# Takes a problem, its draws and a seed. Returns ln Z and the evaluations of the density.
Estimator = Callable[[SampleProblem, Array, int], tuple[float, int]]


def run_bayesfactor(problem: SampleProblem, draws: Array, seed: int) -> tuple[float, int]:
    run = bf.estimate_evidence_from_samples(
        problem.log_density, draws, problem.bounds, vectorized=True, seed=seed, progress=False
    )
    return run.log_z, run.n_evals


def remove_bounds(problem: SampleProblem, draws: Array) -> tuple[Callable[[Array], Array], Array]:
    """The peers take no bounds, so they get the density and draws after a logit or logarithm."""
    ends = [problem.bounds.get(f"x{index}", (-np.inf, np.inf)) for index in range(DIM)]
    bounds_map = BoundsMap(*np.array(ends).T)

    def compute_log_density(values: Array) -> Array:
        points = bounds_map.apply_inverse(values)
        return problem.log_density(points) - bounds_map.apply_forward(points)[1].sum(axis=1)

    return compute_log_density, bounds_map.apply_forward(draws)[0]


def run_morphz(
    morph_type: str, problem: SampleProblem, draws: Array, seed: int
) -> tuple[float, int]:
    """The bridge takes half of the draws. The slow choice of pairs is made for one seed only."""
    import morphZ

    log_density, values = remove_bounds(problem, draws)
    np.random.seed(seed)  # noqa: NPY002 (MorphZ has no other seed)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        estimates = morphZ.evidence(
            values,
            log_posterior_function=lambda point: log_density(point[None])[0],
            log_posterior_values=log_density(values),
            morph_type=morph_type,
            show_progress=False,
            n_resamples=PROPOSAL_COUNT,
            output_path=f"{MORPHZ_DIRECTORY.name}/{problem.log_z}",
        )
    return estimates[0][0], DRAW_COUNT // 2 + PROPOSAL_COUNT


def run_harmonic(problem: SampleProblem, draws: Array, seed: int) -> tuple[float, int]:
    """Half of the draws train the flow, and only the others count as evaluations."""
    import harmonic
    import jax

    log_density, values = remove_bounds(problem, draws)
    training, held_out = np.split(values, 2)
    model = harmonic.model.RQSplineModel(DIM, n_layers=3, standardize=True, temperature=0.8)
    with contextlib.redirect_stderr(io.StringIO()):
        model.fit(training, epochs=20, key=jax.random.PRNGKey(seed))
    chains = harmonic.Chains(DIM)
    offset = np.median(log_densities := log_density(held_out))
    chains.add_chains_3d(held_out.reshape(10, -1, DIM), (log_densities - offset).reshape(10, -1))
    evidence = harmonic.Evidence(chains.nchains, model)
    evidence.add_chains(chains)
    return float(offset - evidence.ln_evidence_inv), len(held_out)


ESTIMATORS: dict[str, Estimator] = {
    "bayesfactor": run_bayesfactor,
    "MorphZ, pairs": partial(run_morphz, "2_group"),
    "harmonic, splines": run_harmonic,
}


def measure_estimator(problem_name: str, name: str, seed_count: int) -> list[str]:
    problem, start = SAMPLE_PROBLEMS[problem_name](), time.process_time()
    results = [
        ESTIMATORS[name](
            problem, problem.draw_samples(np.random.default_rng(seed), DRAW_COUNT), seed
        )
        for seed in range(seed_count)
    ]
    log_zs, counts = np.array(results).T
    squared_error = np.mean((log_zs - problem.log_z) ** 2)
    return [
        problem_name,
        name,
        f"{counts.mean():,.0f}",
        f"{counts.max():,.0f}",
        f"{np.sqrt(squared_error):.4f}",
        f"{counts.mean() * squared_error:.2f}",
        f"{(time.process_time() - start) / seed_count:.1f}",
    ]


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--estimators", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS))
    arguments = parser.parse_args()
    rows = [
        measure_estimator(problem_name, name, arguments.seeds)
        for problem_name in SAMPLE_PROBLEMS
        for name in arguments.estimators
    ]
    header = [
        "problem",
        "code",
        "evaluations",
        "most",
        "RMS error",
        "evaluations × error²",
        "CPU (s)",
    ]
    caption = f"ln Z from {DRAW_COUNT:,} draws of {DIM} parameters, over {arguments.seeds} seeds"
    publish_section("sample-evidence", [Table(caption, header, rows)], arguments.publish)


if __name__ == "__main__":
    main()
