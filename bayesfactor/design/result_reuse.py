"""Reuse of a sweep's cells, from the output directory and from the results archived in it."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache, partial
from pathlib import Path

import numpy as np

from bayesfactor.design.job import Job, JobResult, compute_cache_key
from bayesfactor.errors import InputError
from bayesfactor.fitting.input_errors.surrogate import TOLERANCE as SURROGATE_TOLERANCE
from bayesfactor.fitting.input_errors.treatment import make_inputs_exact
from bayesfactor.inference.posterior import Posterior
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.storage.chains import read_chains
from bayesfactor.storage.job_cache import JobRecord, StoredCell, copy_cell, load_cell
from bayesfactor.storage.manifest import OwnedFiles
from bayesfactor.storage.output_directory import OutputDirectory
from bayesfactor.study.digest import list_code_digests

# Far above the rounding error of ln L, and far below any change that could move ln Z.
LOG_LIKELIHOOD_TOLERANCE = 1e-6
INTEGRATED_DRAW_COUNT = 200


def load_cached_results(directory: OutputDirectory, jobs: Sequence[Job]) -> dict[Job, JobResult]:
    """Return the results of the `jobs` that have a valid cell, which is then in `directory`."""
    get_key = cache(compute_cache_key)

    def load_cells(source: OwnedFiles) -> dict[Job, StoredCell] | None:
        """Return None if a Python model no longer gives the values in `source`."""
        cells = {job: load_cell(source, job.record_name, partial(get_key, job)) for job in jobs}
        valid = {job: cell for job, cell in cells.items() if cell and _has_result_fields(job, cell)}
        # Cells without chains come from the same model, so one mismatch invalidates them all.
        matches = (_matches_stored_draws(job, c.values, source.root) for job, c in valid.items())
        return valid if all(matches) else None

    if (current := load_cells(directory.files)) is None:
        directory.archive_result()
    values = {job: cell.values for job, cell in (current or {}).items()}
    for source in map(OwnedFiles, directory.list_archives()):
        if len(values) == len(jobs):
            break
        for job, cell in (load_cells(source) or {}).items():
            if job not in values:
                copy_cell(source, directory, job.record_name, cell)
                values[job] = cell.values
    return {job: job.result_type(**record) for job, record in values.items()}


def _has_result_fields(job: Job, cell: StoredCell) -> bool:
    return set(cell.values) == {field.name for field in fields(job.result_type)}


def _matches_stored_draws(job: Job, values: JobRecord, root: Path) -> bool:
    """Recompute ln L of each Python model at the posterior draws in the cell's chain files."""
    cell, config = job.cell, job.cell.config
    for model, file_name in zip(config.models, job.list_files(), strict=False):
        if not list_code_digests(config.study, [model]):
            continue
        posterior = read_chains(root / file_name)[0].posterior
        problem = cell.build_problem(model, cell.build_noise_free_data(config.models[0]))
        try:
            likelihood = make_inputs_exact(problem, values["exact_inputs"]).likelihood
            if not _matches_posterior(likelihood, posterior):
                return False
        except InputError:
            return False
    return True


def _matches_posterior(likelihood: Likelihood, posterior: Posterior) -> bool:
    points = np.column_stack([posterior[name] for name in likelihood.names])
    stored = posterior.log_l.ravel()
    if likelihood.integrated:
        # The stored values may be a surrogate's, and the exact ones are costly.
        stride = -(-len(stored) // INTEGRATED_DRAW_COUNT)
        errors = likelihood(points[::stride]) - stored[::stride]
        return bool(np.sqrt(np.mean(errors**2)) < 2 * SURROGATE_TOLERANCE)
    tolerance = LOG_LIKELIHOOD_TOLERANCE
    return np.allclose(likelihood(points), stored, rtol=tolerance, atol=tolerance)
