"""`compare` on many files: each in a worker, and then one index of their results."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bayesfactor.api.request import write_results
from bayesfactor.api.result import CommandResult
from bayesfactor.batch.files import BatchFile, list_batch_files
from bayesfactor.batch.manifest import Manifest, read_manifest
from bayesfactor.batch.summary import FileSummary, summarize_results
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.errors import InputError
from bayesfactor.fitting.noise_selection import FitResults
from bayesfactor.model.data import Quantity
from bayesfactor.option_names import OptionFormatter, get_option_formatter, use_option_formatter
from bayesfactor.parallel.mapping import map_with_recovery
from bayesfactor.progress import SILENT_LISTENER, report_input, report_stage, use_progress_listener
from bayesfactor.report.batch import (
    ESTIMATES_PLOT,
    SUMMARY_FILE,
    build_batch_report,
    build_file_report,
)
from bayesfactor.report.document import PAGE, Report, import_report_libraries
from bayesfactor.report.fitting.fit import list_quoted_parameters
from bayesfactor.storage.output_directory import MemoryDirectory, open_output_directory
from bayesfactor.study.definition import Study
from bayesfactor.study.digest import hash_json
from bayesfactor.study.formula_options import FormulaOptions

INDEX_FILES = (PAGE, SUMMARY_FILE, f"{ESTIMATES_PLOT}.png", f"{ESTIMATES_PLOT}.pdf")

# Analyses one file under its own options, and writes nothing.
FileAnalysis = Callable[[str, ReadOptions], tuple[FitResults, Report]]


@dataclass(frozen=True, repr=False, eq=False)
class BatchResult(CommandResult):
    # In the order of their names.
    files: Sequence[FileSummary]

    @property
    def trusted(self) -> bool:
        return not any(summary.error for summary in self.files)

    def to_dict(self) -> dict[str, Any]:
        files = [
            asdict(summary) | {"estimates": {k: v._asdict() for k, v in summary.estimates.items()}}
            for summary in self.files
        ]
        return {
            "conclusion": " ".join(self.report.conclusion),
            "warnings": list(self.report.warnings),
            "files": files,
            "command": self.report.command,
        }


def is_path_list(data: Any) -> bool:
    return isinstance(data, list | tuple) and all(isinstance(p, str | os.PathLike) for p in data)


def load_manifest(
    path: Path, study: Study | None, formula_options: FormulaOptions, encoding: str | None
) -> Manifest:
    """Without `study`, each file's headings and the formulas define the quantities."""
    formulas = " ".join((formula_options.formulas or {}).values())
    names = re.findall(r"\b[^\W\d]\w*\b(?!\s*\()", formulas)
    observed = study.observed if study else formula_options.observed or ""
    known = {*(formula_options.priors or {}), *(study.parameters if study else ())}
    quantities = {name: Quantity(name) for name in (*names, observed) if name not in known}
    return read_manifest(
        path, {**quantities, **(study.quantities if study else {})}, observed, encoding
    )


def compare_files(
    paths: Sequence[str] | None,
    manifest: Manifest | None,
    options: ReadOptions,
    analyse_file: FileAnalysis,
    *,
    title: str,
    format_batch_command: Callable[..., str],
    jobs: int,
    out: str | os.PathLike[str] | None,
) -> BatchResult:
    files, warnings = list_batch_files(paths, manifest, options)
    opening = f"Data files: {len(files)}. {manifest.note if manifest else ''}".rstrip()
    report_input(opening)
    names = [*INDEX_FILES, *(f"{file.directory}/{PAGE}" for file in files)]
    with open_output_directory(out, names) as directory:
        if directory:
            # Once, before the workers are forked.
            import_report_libraries()
        run_file = partial(_run_file, analyse_file, get_option_formatter(), bool(directory))
        by_path, pages, digests = {}, {}, {}
        with closing(map_with_recovery(run_file, files, min(jobs, len(files)), None)) as outputs:
            for file, output in outputs:
                if isinstance(output, str):
                    output = FileSummary(file.path, error=output), MemoryDirectory()
                by_path[file.path], stored = output
                if directory and stored.contents:
                    pages[file.path] = f"{file.directory}/{PAGE}"
                    digests[file.path] = stored.input_digest
                    for name, content in stored.contents.items():
                        directory.write(f"{file.directory}/{name}", content)
                report_stage(f"{len(by_path)} of {len(files)} files done")
        summaries = [by_path[file.path] for file in files]
        first_error = summaries[0].error
        if first_error and not pages and all(s.error == first_error for s in summaries):
            # The cause is an option, which no file can correct.
            raise InputError(first_error)
        command = format_batch_command(*(file.path for file in files if paths is not None))
        report = build_batch_report(title, summaries, pages, opening, warnings, command)
        if directory:
            report.write(directory, hash_json([command, sorted(digests.items())]))
    return BatchResult(report, summaries)


def _run_file(
    analyse_file: FileAnalysis, formatter: OptionFormatter, with_files: bool, file: BatchFile
) -> tuple[FileSummary, MemoryDirectory]:
    stored = MemoryDirectory()
    if file.error:
        return FileSummary(file.path, error=file.error), stored
    with use_option_formatter(formatter), use_progress_listener(SILENT_LISTENER):
        try:
            results, report = analyse_file(file.path, file.options)
        except InputError as error:
            return FileSummary(file.path, error=str(error)), stored
        if with_files:
            write_results(stored, results, build_file_report(file.path, report))
    parameters = list_quoted_parameters(results.fits.best)
    warnings = [*report.warnings, *results.checks.prior_effects]
    return summarize_results(file.path, results, parameters, warnings), stored
