"""`reproduce`: Tables 2 to 4 of the pendulum paper."""

import os

from bayesfactor.api.result import (
    format_command,
)
from bayesfactor.api.sweep import SweepResult, build_file_names, execute_plan
from bayesfactor.arguments import resolve_seed
from bayesfactor.design.noise_free import SWEEP_TOL
from bayesfactor.design.runner import JobRunner
from bayesfactor.formatting import join_names
from bayesfactor.paper.analysis import CONVENTIONS, build_paper_plan
from bayesfactor.paper.sweep_report import build_paper_report
from bayesfactor.progress import report_input

PAPER_FILES = build_file_names(tables="table2 table3 table4")


def reproduce(
    *,
    tol: float = SWEEP_TOL,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> SweepResult:
    """Run the sweep of Heffernan's pendulum paper, in all three conventions.

    Args:
        tol, seed, jobs, scheduler, out, progress: As in `sweep`.

    Returns:
        A `SweepResult`, with one of `curves` for each convention and timer.

    Raises:
        InputError: An argument is invalid, the scheduler is unreachable, or `out` can't be written.
    """
    plan = build_paper_plan(resolve_seed(seed), tol)
    command = format_command("reproduce", tol=tol, seed=seed)
    report_input(f"Sweeping the pendulum study under the conventions {join_names([*CONVENTIONS])}.")
    runner = JobRunner(jobs, scheduler, progress)
    return execute_plan(
        plan, runner, lambda results: build_paper_report(results, command), out, PAPER_FILES
    )
