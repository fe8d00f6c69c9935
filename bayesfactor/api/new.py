"""`new`: write a commented study file to start from, or a copy of a built-in study."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesfactor.api.result import CommandResult, format_command
from bayesfactor.arguments import require_choice
from bayesfactor.errors import InputError
from bayesfactor.formatting import join_names
from bayesfactor.option_names import format_option
from bayesfactor.report.document import Report
from bayesfactor.study.loader import EXPERIMENTS, list_built_in_studies

TEMPLATE = Path(__file__).with_name("study_template.toml")


@dataclass(frozen=True, repr=False, eq=False)
class NewStudyResult(CommandResult):
    path: Path

    @property
    def trusted(self) -> bool:
        return True

    def to_dict(self) -> dict[str, Any]:
        return {"path": str(self.path)}


def new(path: str | os.PathLike[str] | None = None, *, study: str | None = None) -> NewStudyResult:
    """Write a working study to edit into one's own.

    Args:
        path: The study file to create. Its name ends in .toml. By default it is named after
            `study`.
        study: The built-in study to copy. Its example data are written beside the copy. Without
            it, the file is a commented template.

    Returns:
        A `NewStudyResult`, with the `path`.

    Raises:
        InputError: There is no such `study`, or `path` exists already, has another suffix, or
            can't be written.
    """
    if study is not None:
        require_choice("study", study, list_built_in_studies())
    elif path is None:
        raise InputError(f"give the FILE.toml to write, or {format_option('study', 'NAME')}")
    target = Path(f"{study}.toml" if path is None else path)
    if target.suffix.lower() != ".toml":
        raise InputError(f"a study file's name ends in .toml, unlike {str(target)!r}")
    files = _list_study_files(study, target) if study else {target: TEMPLATE.read_bytes()}
    _create_files(files)
    description = (
        f"a copy of the {study} study with its example" if study else "a study of a spring"
    )
    advice = [
        f"Wrote {join_names(list(map(str, files)))}, {description}. Edit it to describe your "
        "experiment, then run:",
        format_command("compare", "DATA.csv", study=target),
    ]
    command = format_command("new", target, study=study)
    return NewStudyResult(Report("A new study", advice, [], command), target)


def _list_study_files(study: str, target: Path) -> dict[Path, bytes]:
    """Return the contents of a copy of the built-in `study` at `target`, by path."""
    # Not NAME.csv, which is likely to be the user's own data.
    example = target.with_name(f"{target.stem}-example.csv")
    text = (EXPERIMENTS / f"{study}.toml").read_text(encoding="utf-8")
    text = text.replace(f'"{study}.csv"', json.dumps(example.name, ensure_ascii=False))
    return {target: text.encode(), example: (EXPERIMENTS / f"{study}.csv").read_bytes()}


def _create_files(files: Mapping[Path, bytes]) -> None:
    """Create all of `files` or none, and never replace one."""
    with ExitStack() as rollback:
        for path, content in files.items():
            try:
                with path.open("xb") as file:
                    rollback.callback(path.unlink)
                    file.write(content)
            except FileExistsError:
                raise InputError(f"{path} exists already; choose another name") from None
            except OSError as error:
                raise InputError(f"can't write {path}: {error.strerror}") from None
        rollback.pop_all()
