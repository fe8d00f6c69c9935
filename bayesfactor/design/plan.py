"""A whole sweep: its jobs of every kind, and their values gathered into curves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayesfactor.design.grid import SweepConfig
from bayesfactor.design.job import Job, JobResult
from bayesfactor.design.noise_free import EvidenceCurve, NoiseFreeJob
from bayesfactor.design.power import PowerCurve, ReplicateJob
from bayesfactor.design.precision_map import PrecisionMap, build_precision_jobs
from bayesfactor.design.repeats import RepeatsJob, RequiredRepeats
from bayesfactor.design.runner import JobRunner
from bayesfactor.design.series import DesignSeries
from bayesfactor.design.thresholds import Threshold, find_threshold
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS
from bayesfactor.study.digest import describe_study, hash_json


@dataclass(frozen=True)
class SweepPlan:
    configs: Sequence[SweepConfig]
    seed: int
    tol: float
    replicates: int | None = None
    precision_map: bool = False
    # The paper defines a threshold by linear interpolation, which then adds no error.
    linear_thresholds: bool = False
    # Also find the repeats that each instrument needs.
    with_required_repeats: bool = False

    def compute_input_digest(self) -> str:
        options = self.seed, self.tol, self.replicates, self.precision_map, self.linear_thresholds
        return compute_sweep_digest(self.configs, *options)


@dataclass(frozen=True)
class SweepOutput:
    plan: SweepPlan
    series: list[DesignSeries]
    # Cells taken from an earlier run.
    reused: int

    @property
    def curves(self) -> list[EvidenceCurve]:
        return [part for part in self.series if isinstance(part, EvidenceCurve)]

    @property
    def power(self) -> list[PowerCurve]:
        return [part for part in self.series if isinstance(part, PowerCurve)]

    @property
    def cells(self) -> list[JobResult]:
        """Those of the grid. A search for repeats is none."""
        parts = (part for part in self.series if not isinstance(part, RequiredRepeats))
        return [cell for part in parts for cell in part.cells]

    @property
    def required_repeats(self) -> list[RequiredRepeats]:
        return [part for part in self.series if isinstance(part, RequiredRepeats)]

    @property
    def precision_map(self) -> PrecisionMap | None:
        return next((part for part in self.series if isinstance(part, PrecisionMap)), None)


class LinearEvidenceCurve(EvidenceCurve):
    @cached_property
    def thresholds(self) -> dict[str, Threshold | None]:
        low, high = self.log_b - self.log_b_err, self.log_b + self.log_b_err
        return {
            name: find_threshold(self.designs, self.log_b, low, high, level, is_linear=True)
            for name, level in JEFFREYS_THRESHOLDS.items()
        }


def run_sweep(plan: SweepPlan, runner: JobRunner) -> SweepOutput:
    curve_type = LinearEvidenceCurve if plan.linear_thresholds else EvidenceCurve
    rows: list[tuple[Any, list[Job]]] = []
    for config in plan.configs:
        for cells in map(config.list_cells, config.settings.precisions):
            rows.append((curve_type, [NoiseFreeJob(c, plan.seed, plan.tol) for c in cells]))
            if plan.with_required_repeats:
                single = replace(cells[-1], config=replace(config, repeats=1))
                rows.append((RequiredRepeats, [RepeatsJob(single, plan.seed, plan.tol)]))
            if count := plan.replicates:
                rows.append((PowerCurve, [ReplicateJob(c, plan.seed, int(count)) for c in cells]))
        if plan.precision_map:
            rows.append((PrecisionMap, build_precision_jobs(config, plan.seed)))
    values, reused = runner.run_jobs([job for _, jobs in rows for job in jobs])
    parts = [
        series_type(jobs[0].cell.config, jobs[0].cell.instrument, [values[job] for job in jobs])
        for series_type, jobs in rows
    ]
    return SweepOutput(plan, parts, sum(not isinstance(job, RepeatsJob) for job in reused))


def compute_sweep_digest(configs: Iterable[SweepConfig], *options: object) -> str:
    descriptions = [
        [
            describe_study(config.study, list(config.models)),
            config.convention,
            # Only those that are set, so that a release can add a setting.
            {name: value for name, value in vars(config.settings).items() if value},
            {name: [given.value, given.error] for name, given in config.input_settings.items()},
            *[config.repeats] * (config.repeats > 1),
        ]
        for config in configs
    ]
    return hash_json([descriptions, options])
