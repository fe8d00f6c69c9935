"""Noise-free thresholds over a continuous range of precision, to read off any instrument."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.design.batch_evidence import compute_rival_evidences, summarize_batches
from bayesfactor.design.grid import SweepCell, SweepConfig
from bayesfactor.design.job import Job, JobOutput, JobResult
from bayesfactor.design.series import DesignSeries
from bayesfactor.design.thresholds import find_last_upcrossing
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

# The map reaches at least this factor beyond the best and the worst instrument.
RANGE_FACTOR = 3
POINTS_PER_DECADE = 10
MAX_PRECISIONS = 60
ANY_INSTRUMENT = "any-precision"


@dataclass(frozen=True)
class PrecisionResult(JobResult):
    # At each precision. None if the cell failed.
    log_b: list[float] | None = None


@dataclass(frozen=True, eq=False)
class PrecisionJob(Job):
    kind = "map"
    result_type = PrecisionResult
    precisions: tuple[float, ...]

    def get_cache_settings(self) -> object:
        return self.precisions, self.cell.config.settings.inflate_errors

    def compute_result(self, with_files: bool) -> JobOutput:
        cell, config = self.cell, self.cell.config
        experiments = [
            replace(cell, reading_error=error).build_noise_free_data(config.models[0])
            for error in self.precisions
        ]
        columns = [data.columns[config.study.observed] for data in experiments]
        values = np.column_stack([column.value for column in columns])
        errors = np.column_stack([np.asarray(column.error) for column in columns])
        model_problems = [cell.build_problem(model, experiments[0]) for model in config.models]
        seeds = [cell.derive_seed(self.seed, model) for model in config.models]
        true, rival = batches = compute_rival_evidences(model_problems, values, errors, seeds)
        log_b = (true.log_z - rival.log_z).tolist()
        return PrecisionResult(**vars(summarize_batches(batches)), log_b=log_b), {}


class PrecisionMap(DesignSeries[PrecisionResult]):
    @cached_property
    def precisions(self) -> Array:
        """Errors of one reading."""
        return np.array(_list_precisions(self.config))

    @cached_property
    def thresholds(self) -> dict[str, Array]:
        """At each precision; NaN where the level is not reached."""
        missing = [math.nan] * len(self.precisions)
        curves = np.array([cell.log_b or missing for cell in self.cells]).T
        crossings = np.array(
            [
                [find_last_upcrossing(self.designs, c, v) for c in curves]
                for v in JEFFREYS_THRESHOLDS.values()
            ]
        )
        return dict(
            zip(JEFFREYS_THRESHOLDS, np.where(crossings < math.inf, crossings, np.nan), strict=True)
        )


def build_precision_jobs(config: SweepConfig, seed: int) -> list[Job]:
    precisions = _list_precisions(config)
    return [
        PrecisionJob(SweepCell(config, ANY_INSTRUMENT, precisions[0], largest), seed, precisions)
        for largest in config.design_values.tolist()
    ]


def _list_precisions(config: SweepConfig) -> tuple[float, ...]:
    errors = [config.get_reading_error(name) for name in config.settings.precisions]
    first = math.floor(POINTS_PER_DECADE * math.log10(min(errors) / RANGE_FACTOR))
    last = math.ceil(POINTS_PER_DECADE * math.log10(max(errors) * RANGE_FACTOR))
    powers = np.linspace(first, last, min(last - first + 1, MAX_PRECISIONS)) / POINTS_PER_DECADE
    return tuple(float(f"{10**power:.3g}") for power in powers)
