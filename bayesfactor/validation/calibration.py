"""Simulation-based calibration (Talts et al. 2018) of a model, its likelihood and the sampler.

Data are simulated from parameters drawn from the prior, and analysed like real data. If all is
right, each true value is equally likely to fall anywhere among the posterior's draws.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller

import numpy as np
from scipy import stats

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.fitting.input_errors.treatment import sample_models
from bayesfactor.fitting.problem import PLACEHOLDER, InferenceProblem
from bayesfactor.model.simulation import replace_observed, simulate_observations
from bayesfactor.parallel.mapping import map_in_parallel
from bayesfactor.progress import report_stage
from bayesfactor.validation.predictive_checks import draw_from_prior

MIN_SIMULATIONS, MAX_SIMULATIONS = 20, 100_000
# The defaults. More parameters, or an integrated input, make a run ten or more times as long.
SIMULATIONS, COSTLY_SIMULATIONS, MAX_CHEAP_PARAMETER_COUNT = 100, 40, 2
INTERVALS = (0.68, 0.95)
# Ranked beside the parameters. A posterior that ignored the data would pass on those alone.
LOG_LIKELIHOOD = "ln L"
# The probability that sound models fail any test at all.
FAMILYWISE_ALPHA = 0.01
# Only the posterior's draws are used, so ln Z may be rough.
TOL = 0.1
# Far out in a prior, one hard posterior must not delay the others.
MAX_EVALS = 300_000
RANKS_PER_BIN, MAX_BINS = 10, 20
SIMULATIONS_PER_TASK = 10


@dataclass(frozen=True, eq=False)
class Ranks:
    """For each simulated data set, the fraction of the posterior that lies below the truth."""

    values: Array

    def count_covered(self, interval: float) -> int:
        return int((np.abs(self.values - 0.5) < interval / 2).sum())

    def compute_coverage_p_value(self, interval: float) -> float:
        return stats.binomtest(self.count_covered(interval), len(self.values), interval).pvalue

    @property
    def histogram(self) -> Array:
        return np.histogram(self.values, min(len(self.values) // RANKS_PER_BIN, MAX_BINS), (0, 1))[
            0
        ]

    @property
    def uniformity_p_value(self) -> float:
        return float(stats.chisquare(self.histogram).pvalue)

    @cached_property
    def p_values(self) -> list[float]:
        return [*map(self.compute_coverage_p_value, INTERVALS), self.uniformity_p_value]


@dataclass(frozen=True)
class Calibration:
    # By parameter, and for `LOG_LIKELIHOOD`.
    ranks: Mapping[str, Ranks]
    simulations: int
    unconverged: int
    # This model's fraction of `FAMILYWISE_ALPHA`.
    alpha: float

    @property
    def failures(self) -> list[str]:
        """What fails a test, by Bonferroni's rule."""
        test_count = sum(len(ranks.p_values) for ranks in self.ranks.values())
        min_p_value = self.alpha / test_count
        return [name for name, ranks in self.ranks.items() if min(ranks.p_values) < min_p_value]


def require_simulations(count: int | None) -> None:
    if count is None:
        return
    if not (isinstance(count, int | np.integer) and MIN_SIMULATIONS <= count <= MAX_SIMULATIONS):
        raise InputError(
            f"simulations must be a whole number from {MIN_SIMULATIONS} to {MAX_SIMULATIONS:,}, "
            f"not {count}"
        )


def calibrate_models(
    model_problems: Mapping[str, InferenceProblem],
    simulations: int | None,
    rngs: Mapping[str, np.random.Generator],
    jobs: int = 1,
) -> dict[str, Calibration]:
    tasks = [
        (model, task)
        for model, problem in model_problems.items()
        for task in _build_tasks(
            problem, simulations or _choose_simulation_count(problem), rngs[model]
        )
    ]
    results = map_in_parallel(_run_task, [task for _, task in tasks], jobs)
    gathered: dict[str, list[Array]] = {model: [] for model in model_problems}
    for index, ((model, _), result) in enumerate(zip(tasks, results, strict=True), 1):
        gathered[model].append(result)
        report_stage(f"validation {index / len(tasks):.0%} done")
    return {
        model: summarize_ranks(
            model_problems[model], np.vstack(parts), FAMILYWISE_ALPHA / len(model_problems)
        )
        for model, parts in gathered.items()
    }


def _run_task(task: tuple[InferenceProblem, Array, Array, Array]) -> Array:
    return rank_truths(*task)


def rank_truths(
    problem: InferenceProblem, truths: Array, observations: Array, seeds: Array
) -> Array:
    """For each data set: the ranks of its true parameters and ln L, and 1 if it converged."""
    rows = []
    for truth, observed, seed in zip(truths, observations, seeds.tolist(), strict=True):
        likelihood = replace_observed(problem.likelihood, observed)
        simulated = replace(problem, likelihood=likelihood)
        (result,) = sample_models(
            [simulated], methodcaller("sample_evidence", seed, TOL, MAX_EVALS)
        )
        run = result.run
        points, log_l = run.posterior.points, run.posterior.log_l.ravel()
        if result.problem is not simulated:
            # The truth has no value for an input that became a parameter in this run alone.
            # That input displaces the placeholder, whose posterior is uniform.
            columns = {PLACEHOLDER: np.linspace(0, 1, len(points)), **run.posterior}
            points = np.column_stack([columns[name] for name in problem.parameters])
            log_l = likelihood(points)
        draws = np.column_stack([points, log_l])
        true = np.append(truth, likelihood(truth[None]))
        # Ties, as in ln L where it is flat, are broken at random.
        ties = np.random.default_rng(seed).uniform(size=len(true)) * (draws == true).mean(0)
        rows.append([*((draws < true).mean(axis=0) + ties), run.converged])
    return np.array(rows)


def summarize_ranks(
    problem: InferenceProblem, ranked: Array, alpha: float = FAMILYWISE_ALPHA
) -> Calibration:
    """`ranked` is what `rank_truths` returns."""
    *columns, converged = ranked.T
    names = (*problem.parameters, LOG_LIKELIHOOD)
    ranks = {name: Ranks(column) for name, column in zip(names, columns, strict=True)}
    return Calibration(ranks, len(ranked), int((converged == 0).sum()), alpha)


def simulate_from_prior(
    problem: InferenceProblem, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """True parameters (count, d) and their data (count, row).

    Parameters at which the formula has no value are drawn again. No posterior holds them either.
    """
    likelihood, truths, observations = problem.likelihood, [], []
    for _ in range(1000):
        points = draw_from_prior(problem, count, rng)
        values = simulate_observations(likelihood, points, rng).T
        possible = np.isfinite(values) & ((values > 0) | (not likelihood.noise.logarithmic))
        truths += list(points[possible.all(axis=1)])
        observations += list(values[possible.all(axis=1)])
        if len(truths) >= count:
            return np.array(truths[:count]), np.array(observations[:count])
    raise InputError(
        f"the {problem.model} model has no value over nearly all of its prior, so it can't be "
        "validated. Narrow the priors to where its formula holds"
    )


def _choose_simulation_count(problem: InferenceProblem) -> int:
    is_cheap = (
        len(problem.parameters) <= MAX_CHEAP_PARAMETER_COUNT and not problem.likelihood.integrated
    )
    return SIMULATIONS if is_cheap else COSTLY_SIMULATIONS


def _build_tasks(
    problem: InferenceProblem, count: int, rng: np.random.Generator
) -> Iterator[tuple[InferenceProblem, Array, Array, Array]]:
    truths, observations = simulate_from_prior(problem, count, rng)
    seeds = rng.integers(2**48, size=count)
    # A copy without the cached priors, which workers rebuild faster than they unpickle.
    uncached = replace(problem)
    for start in range(0, count, SIMULATIONS_PER_TASK):
        part = slice(start, start + SIMULATIONS_PER_TASK)
        yield uncached, truths[part], observations[part], seeds[part]
