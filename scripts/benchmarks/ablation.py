"""Remove each defensive component of the reference density in turn, and measure the damage."""

from typing import Any

import joblib
import numpy as np
from problems import PROBLEMS
from publishing import build_benchmark_parser, publish_section
from search_problems import FAMILIES

from bayesfactor.inference.batch_likelihood import build_batch_likelihood
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.prior_transform import build_prior_transform
from bayesfactor.inference.target import Target
from bayesfactor.inference.tempering.driver import sample_evidence
from bayesfactor.report.table import Table

VARIANTS: dict[str, dict[str, Any]] = {
    "none": {},
    "heavy tails": {"heavy_tail_weight": 1e-9},
    "path": {"path_weight": 0},
    "light modes": {"minor_mass_factor": 0, "minor_mode_weight": 0},
    "tail fits": {"tail_fit_weight": 0},
    "crossings": {"crossing_weight": 0},
    "background": {"background_weight": 0},
}
NAMES = ("cauchy-4", "peak-on-plateau", "product-ridge", "two-peaks", "aliased-orbit")
TOL = 0.02
MAX_EVALS = 3_000_000


def run_variant(variant: str, name: str, seed: int) -> tuple[float, bool, int]:
    """Return the error in stated errors, whether the run converged, and its evaluations."""
    rng = np.random.default_rng(seed)
    problem = FAMILIES[name](rng) if name in FAMILIES else PROBLEMS[name]()
    likelihood = build_batch_likelihood(problem.log_likelihood, vectorized=True)
    target = Target(likelihood, build_prior_transform(problem.priors), MAX_EVALS)
    config = ExplorationConfig(**VARIANTS[variant])
    result = sample_evidence(target, rng, TOL, "reference", lambda total: None, config)
    assert result.ladder is not None
    estimates = result.ladder.estimates
    score = (estimates.log_z - problem.log_z) / estimates.log_z_err
    return score, not result.problems, result.n_evals


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--problems", nargs="+", default=NAMES, choices=[*PROBLEMS, *FAMILIES])
    options = parser.parse_args()
    results = joblib.Parallel(options.jobs)(
        joblib.delayed(run_variant)(variant, name, seed)
        for variant in VARIANTS
        for name in options.problems
        for seed in range(options.seeds)
    )
    rows = []
    shape = (len(VARIANTS), len(options.problems), options.seeds, 3)
    for variant, by_problem in zip(VARIANTS, np.reshape(results, shape), strict=True):
        cells = [
            f"{n_evals.mean() / 1000:.0f}, {np.sqrt(np.mean(scores**2)):.1f}"
            + f", {np.sum(converged == 0)} failed" * (not converged.all())
            for scores, converged, n_evals in by_problem.swapaxes(1, 2)
        ]
        rows.append([variant, *cells])
    caption = "Thousands of evaluations, RMS error in stated errors, and runs not converged"
    publish_section(
        "ablation", [Table(caption, ["removed", *options.problems], rows)], options.publish
    )


if __name__ == "__main__":
    main()
