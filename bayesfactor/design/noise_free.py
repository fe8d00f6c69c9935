"""The noise-free sweep: two sampled evidences in each cell, gathered into curves of ln B."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.design.batch_evidence import check_with_quadrature, is_disagreement
from bayesfactor.design.job import Job, JobResult
from bayesfactor.design.series import DesignSeries
from bayesfactor.design.thresholds import Threshold, find_minimum_design, find_threshold
from bayesfactor.fitting.input_errors.treatment import list_exact_inputs, sample_models
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS, MARGIN_STANDARD_ERRORS
from bayesfactor.storage.output_directory import sanitize_filename

# Gives ln B an error of about 0.004.
SWEEP_TOL = 0.003


@dataclass(frozen=True)
class NoiseFreeResult(JobResult):
    log_b: float = math.nan
    log_b_err: float = math.nan


@dataclass(frozen=True, eq=False)
class NoiseFreeJob(Job):
    kind = "noise-free"
    result_type = NoiseFreeResult
    tol: float

    def list_files(self) -> list[str]:
        stem = self.cell.file_stem
        return [f"chains/{stem}-{sanitize_filename(model)}.h5" for model in self.cell.config.models]

    def get_cache_settings(self) -> object:
        return self.tol

    def compute_result(self, with_files: bool) -> tuple[NoiseFreeResult, dict[str, bytes]]:
        cell = self.cell
        data = cell.build_noise_free_data(cell.config.models[0])
        # Checking one of the two keeps the check to a few per cent of the cost.
        checked = cell.config.models[cell.derive_seed(self.seed, "check") % 2]
        results = sample_models(
            [cell.build_problem(model, data) for model in cell.config.models],
            lambda problem: problem.sample_evidence(
                cell.derive_seed(self.seed, problem.model), self.tol
            ),
        )
        runs = [result.run for result in results]
        messages = [f"{r.problem.model}: {message}" for r in results for message in r.run.problems]
        control = results[cell.config.models.index(checked)]
        checks = check_with_quadrature(control.problem, control.run)
        messages += [
            f"{checked}: ptemcee and quadrature differ by {difference:.2g} in ln Z. Try a smaller "
            "tol."
            for difference, error in checks
            if is_disagreement(difference, error)
        ]
        true, rival = runs
        result = NoiseFreeResult(
            messages,
            len(runs),
            len(runs),
            checks,
            list_exact_inputs(r.problem for r in results),
            log_b=true.log_z - rival.log_z,
            log_b_err=math.hypot(true.log_z_err, rival.log_z_err),
        )
        files = zip(self.list_files(), runs, strict=True) if with_files else ()
        return result, {name: run.to_bytes() for name, run in files}


class EvidenceCurve(DesignSeries[NoiseFreeResult]):
    """ln B of noise-free data against the largest value of the design."""

    @cached_property
    def log_b(self) -> Array:
        return np.array([cell.log_b for cell in self.cells])

    @cached_property
    def log_b_err(self) -> Array:
        return np.array([cell.log_b_err for cell in self.cells])

    @cached_property
    def thresholds(self) -> dict[str, Threshold | None]:
        band = self.log_b - self.log_b_err, self.log_b + self.log_b_err
        return {
            level_name: find_threshold(self.designs, self.log_b, *band, level)
            for level_name, level in JEFFREYS_THRESHOLDS.items()
        }

    def recommend_design(self, level_name: str) -> float | None:
        return find_minimum_design(
            self.designs,
            self.log_b - MARGIN_STANDARD_ERRORS * self.log_b_err,
            JEFFREYS_THRESHOLDS[level_name],
        )
