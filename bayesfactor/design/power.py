"""The fraction of noisy experiments at each design that reaches each level of evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypedDict

import numpy as np
from scipy import stats

from bayesfactor.arrays import Array
from bayesfactor.design.batch_evidence import (
    EvidenceBatch,
    compute_rival_evidences,
    summarize_batches,
)
from bayesfactor.design.grid import SweepConfig, get_true_point
from bayesfactor.design.job import Job, JobOutput, JobResult
from bayesfactor.design.series import DesignSeries
from bayesfactor.design.thresholds import Threshold, find_minimum_design, find_threshold
from bayesfactor.design.unstated_errors import compute_unstated_evidences
from bayesfactor.errors import InputError
from bayesfactor.fitting.input_errors.limits import find_input_limits
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.model.noise import NoiseKind
from bayesfactor.model.simulation import simulate_observations
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

# Of experiments, that should reach a level of evidence.
POWER_TARGETS = (0.5, 0.8, 0.95)
PERCENTILES = (5, 16, 50, 84, 95)
CONFIDENCE = 0.95
MAX_REPLICATES = 100_000
# Simulated readings in one cell, which are held in memory together, and experiments in a sweep.
MAX_READINGS = 5_000_000
MAX_EXPERIMENTS = 100_000_000
# Of the replicates, at most so many are analysed again without error bars, which costs more.
MAX_UNSTATED_REPLICATES = 1000


class LogBSummary(TypedDict):
    """The distribution of ln B over the replicates of one cell."""

    # Of reaching each level, for the first model and then for the second.
    probability: list[list[float]]
    percentiles: list[float]
    # The ln B that each of POWER_TARGETS reaches, and the ends of its confidence interval.
    reached: list[list[float]]


_FAILED_SUMMARY = LogBSummary(
    probability=[[math.nan] * len(JEFFREYS_THRESHOLDS)] * 2,
    percentiles=[math.nan] * len(PERCENTILES),
    reached=[[math.nan] * 3] * len(POWER_TARGETS),
)


@dataclass(frozen=True)
class ReplicateResult(JobResult):
    # With each model as the true one.
    summaries: Sequence[LogBSummary] = (_FAILED_SUMMARY, _FAILED_SUMMARY)
    # With the first model as the true one, and inferred noise.
    without_error_bars: LogBSummary | None = None


@dataclass(frozen=True, eq=False)
class ReplicateJob(Job):
    kind = "replicates"
    result_type = ReplicateResult
    replicate_count: int

    def get_cache_settings(self) -> object:
        sources = map(self.cell.build_true_problem, self.cell.config.models)
        return self.replicate_count, [
            (s.compute_fingerprint(), get_true_point(s).tolist()) for s in sources
        ]

    def compute_result(self, with_files: bool) -> JobOutput:
        cell, summaries, batches, unstated = self.cell, [], [], None
        models = cell.config.models
        for truth in models:
            readings, data = self._simulate_readings(truth), cell.build_noise_free_data(truth)
            error = data.columns[cell.config.study.observed].error
            errors = None if error is None else np.reshape(error, (-1, 1))
            seeds = [cell.derive_seed(self.seed, f"{model} under {truth}") for model in models]
            model_problems = [cell.build_problem(model, data) for model in models]
            first, second = compute_rival_evidences(model_problems, readings, errors, seeds)
            summaries.append(_summarize_log_b(first.log_z - second.log_z))
            batches += [first, second]
            if truth == models[0] and errors is not None:
                log_b, unstated_batches = self._compare_without_errors(
                    data, readings, [first, second]
                )
                unstated = _summarize_log_b(log_b)
                batches += unstated_batches
        common = vars(summarize_batches(batches))
        return ReplicateResult(**common, summaries=summaries, without_error_bars=unstated), {}

    def _simulate_readings(self, truth: str) -> Array:
        """Return the observed values of each replicate, shaped (row, replicate)."""
        source = self.cell.build_true_problem(truth)
        rng = np.random.default_rng(self.cell.derive_seed(self.seed, f"noise under {truth}"))
        points = np.tile(get_true_point(source), (self.replicate_count, 1))
        for index, name in enumerate(source.parameters):
            if name in source.nuisance_inputs:
                points[:, index] = source.priors[name].rvs(self.replicate_count, random_state=rng)
        per_row = source.list_linearized_inputs(shared=False)
        limits = {name: find_input_limits(source, name) for name in per_row}
        readings = simulate_observations(replace(source.likelihood, integrated=limits), points, rng)
        if not np.isfinite(readings).all():
            raise InputError(f"the {truth} model has no value within its inputs' errors")
        return readings

    def _compare_without_errors(
        self, data: Dataset, readings: Array, stated: list[EvidenceBatch]
    ) -> tuple[Array, list[EvidenceBatch]]:
        """Return each ln B as `compare` finds it when the observed values have no error bars."""
        cell, readings = self.cell, readings[:, :MAX_UNSTATED_REPLICATES]
        observed = {cell.config.study.observed: Measurement(readings[:, 0])}
        without_errors = data.replace_columns(observed)
        model_problems = [
            cell.build_problem(model, without_errors, NoiseKind.INFERRED)
            for model in cell.config.models
        ]
        if not all(problem.can_infer_noise for problem in model_problems):
            # `compare` rejects such data, so they give no evidence.
            return np.zeros(readings.shape[1]), []
        pairs = zip(stated, model_problems, strict=True)
        batches = [compute_unstated_evidences(*pair, readings) for pair in pairs]
        return batches[0].log_z - batches[1].log_z, batches


class PowerCurve(DesignSeries[ReplicateResult]):
    """The spread of ln B over noisy experiments. `truth` names the model that made their data."""

    def probability(self, truth: str, level_name: str, favoured: str | None = None) -> Array:
        """Return, at each design, the fraction of experiments that reach a level of evidence.

        Args:
            truth: The model that generated the data.
            level_name: "weak", "moderate" or "strong".
            favoured: The model that the evidence is for. By default the first.
        """
        models = self.config.models
        table = np.array([summary["probability"] for summary in self._list_summaries(truth)])
        return table[
            :, models.index(favoured or models[0]), list(JEFFREYS_THRESHOLDS).index(level_name)
        ]

    def get_percentiles(self, truth: str) -> dict[int, Array]:
        columns = np.array([summary["percentiles"] for summary in self._list_summaries(truth)]).T
        return dict(zip(PERCENTILES, columns, strict=True))

    def threshold(self, level_name: str, share: float) -> Threshold | None:
        """Return the design at which a `share` of experiments reaches `level_name`, or None.

        The first model generates the data, and `share` is 0.5, 0.8 or 0.95.
        """
        curve, low, high = self._get_quantile_band(share)
        return find_threshold(self.designs, curve, low, high, JEFFREYS_THRESHOLDS[level_name])

    def recommend_design(self, level_name: str, share: float) -> float | None:
        return find_minimum_design(
            self.designs, self._get_quantile_band(share)[1], JEFFREYS_THRESHOLDS[level_name]
        )

    @property
    def without_error_bars(self) -> "PowerCurve | None":
        """The same experiments, analysed with inferred noise. None for counts, which need none."""
        if self.config.has_count_noise:
            return None
        return _UnstatedPowerCurve(self.config, self.instrument, self.cells)

    def _get_quantile_band(self, share: float) -> Array:
        table = np.array([s["reached"] for s in self._list_summaries(self.config.models[0])])
        return table[:, POWER_TARGETS.index(share)].T

    def _list_summaries(self, truth: str) -> list[LogBSummary]:
        return [cell.summaries[self.config.models.index(truth)] for cell in self.cells]


class _UnstatedPowerCurve(PowerCurve):
    """Only the first model makes its data."""

    def _list_summaries(self, truth: str) -> list[LogBSummary]:
        if truth != (first := self.config.models[0]):
            raise InputError(f"without error bars, only {first} is simulated, and not {truth}")
        return [cell.without_error_bars or _FAILED_SUMMARY for cell in self.cells]


def require_replicates(config: SweepConfig, count: int) -> None:
    if not (isinstance(count, Integral) and 1 <= count <= MAX_REPLICATES):
        raise InputError(f"replicates must be from 1 to {MAX_REPLICATES:,}, not {count}")
    widest = config.widest_cell
    readings = count * widest.build_noise_free_data(config.models[1]).row_count
    if readings > MAX_READINGS:
        raise InputError(f"replicates × points is {readings:,}; the limit is {MAX_READINGS:,}")
    experiments = count * len(config.design_values) * len(config.settings.precisions)
    if experiments > MAX_EXPERIMENTS:
        raise InputError(f"replicates × cells is {experiments:,}; the limit is {MAX_EXPERIMENTS:,}")


def _summarize_log_b(log_b: Array) -> LogBSummary:
    """Only this leaves a worker, so that memory does not grow with the replicates."""
    ordered = np.concatenate([[-np.inf], np.sort(log_b), [np.inf]])
    lower_quantiles = 1 - np.array(POWER_TARGETS)
    # The number of values below a true quantile is binomial, whatever their distribution.
    low, high = np.array(stats.binom.interval(CONFIDENCE, len(log_b), lower_quantiles), dtype=int)
    reached = np.transpose([np.quantile(log_b, lower_quantiles), ordered[low], ordered[high + 1]])
    return {
        "probability": [
            [float(np.mean(sign * log_b >= level)) for level in JEFFREYS_THRESHOLDS.values()]
            for sign in (1, -1)
        ],
        "percentiles": np.percentile(log_b, PERCENTILES).tolist(),
        "reached": reached.tolist(),
    }
