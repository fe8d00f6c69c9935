"""What every command's result can do, and the command line that would make it again."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayesfactor.errors import InputError
from bayesfactor.formatting import adapt_to_stdout
from bayesfactor.report.document import Report
from bayesfactor.report.plot import Plot
from bayesfactor.study.loader import StudySource, find_built_in_name

MAX_JOBS = 1024


@dataclass(frozen=True, repr=False, eq=False)
class CommandResult:
    report: Report

    @property
    def plots(self) -> dict[str, Plot]:
        return self.report.plots

    @property
    def trusted(self) -> bool:
        """False when a run did not converge. The command then exits with status 3."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """What --json prints."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return adapt_to_stdout(self.report.text())

    def _repr_html_(self) -> str:
        return self.report.html(whole_page=False)


def format_command(name: str, *arguments: object, **options: object) -> str:
    """Options that are None are left out. A dict repeats its option as KEY=VALUE."""
    words = [
        "bayesfactor",
        name,
        *(str(argument) for argument in arguments if argument is not None),
    ]
    for option, value in options.items():
        flag = f"--{option.replace('_', '-')}"
        if isinstance(value, Mapping):
            words += [
                level_name for key, item in value.items() for level_name in (flag, f"{key}={item}")
            ]
        elif value is not None:
            words += [flag, ",".join(value) if isinstance(value, tuple | list) else str(value)]
    return " ".join(map(_quote_for_windows if sys.platform == "win32" else shlex.quote, words))


def _quote_for_windows(word: str) -> str:
    """cmd.exe takes single quotes literally, and an unquoted ^ as an escape."""
    return word if re.fullmatch(r"[\w+=:./\\-]+", word) else '"' + word.replace('"', '""') + '"'


def require_jobs(jobs: int) -> None:
    if not (jobs == -1 or 1 <= jobs <= MAX_JOBS):
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}, or -1 for one per core, not {jobs}")


def format_source(source: Any, placeholder: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else placeholder


def format_study_argument(study: StudySource) -> str:
    return find_built_in_name(study) or format_source(study, "STUDY.toml")
