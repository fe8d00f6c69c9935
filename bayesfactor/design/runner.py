"""Run a sweep's jobs, here or on a cluster, keeping each as it ends and reusing those kept."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from operator import methodcaller

from bayesfactor.design.job import Job, JobResult, compute_cache_key
from bayesfactor.design.result_reuse import load_cached_results
from bayesfactor.parallel.mapping import ProgressBar, map_with_recovery
from bayesfactor.progress import report_stage
from bayesfactor.storage.job_cache import save_cell
from bayesfactor.storage.output_directory import OutputDirectory


@dataclass(frozen=True)
class JobRunner:
    processes: int
    scheduler: str | None
    progress: bool
    directory: OutputDirectory | None = None
    # Identifies the result that is written to `directory`.
    input_digest: str = ""
    # Called when the first result is in, so that it overlaps the workers' work.
    on_first_result: Callable[[], None] | None = None

    def run_jobs(self, jobs: Sequence[Job]) -> tuple[dict[Job, JobResult], set[Job]]:
        """Return each job's result, and the reused jobs. A failure only sets `problems`."""
        results: dict[Job, JobResult] = {}
        if self.directory:
            self.directory.check_writable(
                name for job in jobs for name in (job.record_name, *job.list_files())
            )
            self.directory.begin_result(self.input_digest)
            results = load_cached_results(self.directory, jobs)
        reused = set(results)
        pending = [job for job in jobs if job not in results]
        if not pending:
            return results, reused
        compute = methodcaller("compute_result", with_files=bool(self.directory))
        options = {"unit": " cells", "leave": False, "mininterval": 0.5, "initial": len(reused)}
        report_stage(None)
        with (
            closing(map_with_recovery(compute, pending, self.processes, self.scheduler)) as outputs,
            ProgressBar(desc="sweep", total=len(jobs), disable=not self.progress, **options) as bar,
        ):
            for job, output in outputs:
                if isinstance(output, str):
                    results[job] = job.result_type([f"the cell failed: {output}"])
                else:
                    results[job], files = output
                    if self.directory:
                        key = compute_cache_key(job) or "unknown"
                        save_cell(self.directory, job.record_name, key, vars(results[job]), files)
                if self.on_first_result and len(results) == len(reused) + 1:
                    self.on_first_result()
                bar.update()
        return results, reused
