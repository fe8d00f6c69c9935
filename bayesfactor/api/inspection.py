"""`inspect`: everything that a stored run can tell, without the code that made it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bayesfactor.api.result import CommandResult, format_command
from bayesfactor.errors import InputError
from bayesfactor.progress import report_input
from bayesfactor.report.document import PAGE
from bayesfactor.report.runs.inspection import (
    build_run_report,
)
from bayesfactor.runs.run import Run, load
from bayesfactor.serialization import (
    METADATA_KEYS,
    MODE_KEYS,
    SEARCH_KEYS,
    SUMMARY_KEYS,
    encode_fields,
)
from bayesfactor.storage.output_directory import open_output_directory

MAX_PLOTTED = 12


@dataclass(frozen=True, repr=False, eq=False)
class InspectResult(CommandResult):
    run: Run

    @property
    def trusted(self) -> bool:
        return self.run.converged

    def to_dict(self) -> dict[str, Any]:
        run = self.run
        document = encode_fields(run.origin, (key for key in METADATA_KEYS if key != "data"))
        document |= {
            "converged": run.converged,
            "warnings": list(run.problems),
            "n_evals": run.n_evals,
            "parameters": {
                name: encode_fields(row, SUMMARY_KEYS)
                for name, row in run.posterior.summary.items()
            },
            "diagnostics": run.diagnostics,
            "modes": [encode_fields(mode, MODE_KEYS) for mode in run.modes],
            "search": run.search and encode_fields(run.search, SEARCH_KEYS),
        }
        if ladder := run.ladder:
            document |= {"log_z": run.log_z, "log_z_err": run.log_z_err, "path": ladder.path}
            document |= {"betas": ladder.betas.tolist(), "swap_rates": ladder.swap_rates.tolist()}
        return document


def inspect(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    parameters: str | Sequence[str] | None = None,
) -> InspectResult:
    """Report the summary, diagnostics, priors and plots of a run.

    Args:
        run: A run, or the HDF5 file that holds one.
        out: A directory for the HTML page and the figures.
        parameters: Those to plot. By default all, or a selection when there are many.

    Returns:
        An `InspectResult`, which displays the whole report in a notebook.

    Raises:
        InputError: `run` can't be loaded, a parameter is unknown, or `out` can't be written.
    """
    if not isinstance(run, Run | str | os.PathLike):
        raise InputError(f"inspect takes a run or the path of one, not a {type(run).__name__}")
    source, run = ("FILE.h5", run) if isinstance(run, Run) else (os.fspath(run), load(run))
    report_input(f"Read {source}: a run with the parameters {', '.join(run.posterior.names)}.")
    plotted = _select_plotted(run, parameters)
    report = build_run_report(run, plotted, format_command("inspect", source, parameters=plotted))
    with open_output_directory(out, [PAGE]) as directory:
        if directory:
            report.write(directory)
    return InspectResult(report, run)


def _select_plotted(run: Run, parameters: str | Sequence[str] | None) -> list[str] | None:
    if parameters is None:
        return None
    known = run.posterior.names
    if isinstance(parameters, str):
        parameters = [parameters] if parameters in known else parameters.split(",")
    names = list(dict.fromkeys(name if name in known else str(name).strip() for name in parameters))
    for name in names:
        if name not in known:
            raise InputError(f"this run has no parameter {name!r}; it has {', '.join(known)}")
    if not 1 <= len(names) <= MAX_PLOTTED:
        raise InputError(f"choose 1 to {MAX_PLOTTED} parameters to plot, not {len(names)}")
    return names
