"""`sweep`: how good must an experiment be to tell two models apart?"""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bayesfactor.api.assumed_command import build_compare_command
from bayesfactor.api.result import (
    CommandResult,
    format_command,
    format_study_argument,
    require_jobs,
)
from bayesfactor.arguments import require_tol, resolve_seed
from bayesfactor.design.grid import build_sweep_config
from bayesfactor.design.noise_free import SWEEP_TOL, EvidenceCurve
from bayesfactor.design.plan import SweepOutput, SweepPlan, run_sweep
from bayesfactor.design.power import POWER_TARGETS, PowerCurve, require_replicates
from bayesfactor.design.precision_map import PrecisionMap
from bayesfactor.design.runner import JobRunner
from bayesfactor.errors import InputError
from bayesfactor.model.units import convert_unit, parse_measurement
from bayesfactor.progress import report_input
from bayesfactor.report.design.sweep import build_sweep_report
from bayesfactor.report.design.tables import build_settings_table
from bayesfactor.report.document import PAGE, Report, import_report_libraries
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS
from bayesfactor.serialization import (
    THRESHOLD_KEYS,
    encode_fields,
)
from bayesfactor.storage.output_directory import open_output_directory
from bayesfactor.study.definition import Study
from bayesfactor.study.loader import StudySource, load_study


def build_file_names(csv: str = "", figures: str = "", tables: str = "") -> set[str]:
    kinds = {"csv": csv, "png": figures, "pdf": figures, "md": tables, "tex": tables}
    return {f"{stem}.{kind}" for kind, stems in kinds.items() for stem in stems.split()}


# Known beforehand, so that somebody else's file of the same name is noticed before any work.
COMMON_FILES = {PAGE} | build_file_names("curves thresholds", "log_b")
SWEEP_FILES = build_file_names(tables="thresholds")
MAP_FILES = build_file_names("precision_map", "precision_map")
POWER_FILES = build_file_names(
    "power spread power_thresholds", "power spread", "power_thresholds misleading"
)


@dataclass(frozen=True, repr=False, eq=False)
class SweepResult(CommandResult):
    # One for each convention and instrument.
    curves: list[EvidenceCurve]
    # One for each instrument, if there were replicates.
    power: list[PowerCurve]
    precision_map: PrecisionMap | None
    # By instrument, for strong evidence at the largest design. None if no number was found.
    required_repeats: dict[str, int | None]
    # Cells taken from an earlier run into the same directory.
    reused: int
    # The convergence problems and failures of all cells.
    problems: list[str]

    @property
    def trusted(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        precision_map = self.precision_map
        return {
            "conclusion": self.report.conclusion,
            "warnings": self.report.warnings,
            "reused": self.reused,
            "required_repeats": self.required_repeats,
            "curves": list(map(_encode_curve, self.curves)),
            "power": list(map(_encode_power, self.power)),
            "precision_map": precision_map
            and {"error": precision_map.precisions.tolist()}
            | {
                level_name: designs.tolist()
                for level_name, designs in precision_map.thresholds.items()
            },
        }


def sweep(
    study: StudySource = "pendulum",
    *,
    timers: Mapping[str, str | float] | None = None,
    settings: Mapping[str, str | float] | None = None,
    periods: float | None = None,
    smallest: float | None = None,
    largest: float | None = None,
    step: float | None = None,
    points: int | None = None,
    repeats: int = 1,
    convention: str | None = None,
    models: Sequence[str] | str | None = None,
    replicates: int | None = None,
    precision_map: bool = True,
    tol: float = SWEEP_TOL,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> SweepResult:
    """Find the design at which each instrument reaches weak, moderate and strong evidence.

    Arguments that are None come from the study's [sweep] section.

    Args:
        study: A built-in study's name, a TOML file, or a dict laid out like one.
        timers: Each instrument's error for one reading of the observed quantity.
        settings: Values and errors of the other quantities, such as {"length": "0.95±0.001 m"}.
        periods: The number of periods in one timed reading.
        smallest: The first value of the quantity that is varied.
        largest: Its last value.
        step: The spacing of the designs, each of which is the largest value of one experiment.
        points: The maximum number of values that one experiment measures.
        repeats: The number of times that each value is measured.
        convention: One of the study's conventions. By default its first.
        models: The true model and its rival.
        replicates: The number of noisy experiments at each design. By default none.
        precision_map: Also compute the thresholds over a continuous range of precision.
        tol: The target standard error of each ln Z.
        seed: The same seed gives the same numbers, whatever `jobs` is.
        jobs: The number of processes; -1 for one per core.
        scheduler: The address of a Dask scheduler, whose workers then run the cells.
        out: A directory for the report and the cells, which a later sweep reuses. Without it,
            nothing is written.
        progress: Show a progress bar.

    Returns:
        A `SweepResult`, with `curves`, `power`, `precision_map` and `required_repeats`.

    Raises:
        InputError: An argument or the study is invalid, the scheduler is unreachable, or `out`
            can't be written.
    """
    loaded, study_argument = load_study(study), format_study_argument(study)
    config = build_sweep_config(
        loaded,
        convention,
        loaded.choose_models(models or loaded.default_models[:2]),
        settings or {},
        repeats,
        precisions=None if timers is None else _parse_precisions(loaded, timers),
        periods=periods,
        first=smallest,
        last=largest,
        step=step,
        points=points,
    )
    command = format_command(
        "sweep",
        study=study_argument,
        timer=timers,
        set=settings,
        periods=periods,
        min=smallest,
        max=largest,
        step=step,
        points=points,
        repeats=repeats if repeats > 1 else None,
        convention=convention,
        models=models,
        replicates=replicates,
        tol=tol,
        seed=seed,
    )
    command += "" if precision_map else " --no-map"
    # The noise of counts follows from their values, so there is no precision to vary.
    precision_map = precision_map and not config.has_count_noise
    names = SWEEP_FILES | (MAP_FILES if precision_map else set())
    if replicates is not None:
        require_replicates(config, replicates)
        names |= POWER_FILES
    plan = SweepPlan(
        [config], resolve_seed(seed), tol, replicates, precision_map, with_required_repeats=True
    )
    runner = JobRunner(jobs, scheduler, progress)
    compare_commands = {
        instrument: build_compare_command(config, instrument, study_argument)
        for instrument in config.settings.precisions
    }
    build_report = partial(build_sweep_report, command=command, compare_commands=compare_commands)
    report_input(build_settings_table([config]).text())
    return execute_plan(plan, runner, build_report, out, names)


def execute_plan(
    plan: SweepPlan,
    runner: JobRunner,
    build_report: Callable[[SweepOutput], Report],
    out: str | os.PathLike[str] | None,
    names: set[str],
) -> SweepResult:
    require_tol(plan.tol)
    require_jobs(runner.processes)
    # With several workers, this process has time to spare while they run, and none after.
    importing = threading.Thread(target=import_report_libraries)
    with open_output_directory(out, sorted(COMMON_FILES | names)) as directory:
        on_first_result = importing.start if directory and runner.processes != 1 else None
        input_digest = plan.compute_input_digest() if directory else ""
        runner = replace(
            runner, directory=directory, input_digest=input_digest, on_first_result=on_first_result
        )
        try:
            results = run_sweep(plan, runner)
        finally:
            if importing.is_alive():
                importing.join()
        report = build_report(results)
        if directory:
            report.write(directory, input_digest)
    problems = [message for series in results.series for message in series.problems]
    repeats = {series.instrument: series.repeat_count for series in results.required_repeats}
    return SweepResult(
        report,
        results.curves,
        results.power,
        results.precision_map,
        repeats,
        results.reused,
        problems,
    )


def _encode_curve(curve: EvidenceCurve) -> dict[str, Any]:
    return {
        "convention": curve.convention,
        "instrument": curve.instrument,
        "largest": curve.designs.tolist(),
        "log_b": curve.log_b.tolist(),
        "log_b_err": curve.log_b_err.tolist(),
        "thresholds": {
            level_name: t and encode_fields(t, THRESHOLD_KEYS)
            for level_name, t in curve.thresholds.items()
        },
        "recommended": {
            level_name: None if curve.problems else curve.recommend_design(level_name)
            for level_name in JEFFREYS_THRESHOLDS
        },
    }


def _encode_power(curve: PowerCurve) -> dict[str, Any]:
    true_model, inferred = curve.config.models[0], curve.without_error_bars
    return {
        "instrument": curve.instrument,
        "largest": curve.designs.tolist(),
        "probability": {
            truth: {
                level_name: curve.probability(truth, level_name).tolist()
                for level_name in JEFFREYS_THRESHOLDS
            }
            for truth in curve.config.models
        },
        "without_error_bars": inferred
        and {
            level: inferred.probability(true_model, level).tolist() for level in JEFFREYS_THRESHOLDS
        },
        "thresholds": {
            level_name: {
                f"{s:g}": (t := curve.threshold(level_name, s)) and encode_fields(t, THRESHOLD_KEYS)
                for s in POWER_TARGETS
            }
            for level_name in JEFFREYS_THRESHOLDS
        },
    }


def _parse_precisions(study: Study, timers: Mapping[str, str | float]) -> dict[str, float]:
    unit, precisions = study.get_unit(study.observed), {}
    for name, given in timers.items():
        value, error, given_unit = parse_measurement(str(given))
        if error is not None:
            raise InputError(f"the error of {name!r} is one number, without ±, not {given!r}")
        precisions[name] = convert_unit(value, given_unit or unit, unit, difference=True)
    return precisions
