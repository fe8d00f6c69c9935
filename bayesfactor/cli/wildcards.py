"""Wildcards in file arguments, which the shells of Windows pass on unexpanded."""

import argparse
import glob
import os
import re
from pathlib import Path
from typing import Any

from bayesfactor.errors import InputError


def expand_wildcards(argument: str) -> list[str]:
    """A file that has the name `argument` itself takes precedence."""
    if os.path.lexists(argument) or not re.search(r"[*?]", argument):
        return [argument]
    # Brackets are common in file names, and are no wildcards on Windows.
    matches = glob.glob(argument.replace("[", "[[]"), recursive=True)  # noqa: PTH207 (may be absolute)
    # Excel keeps a lock file ~$NAME beside an open workbook.
    paths = [p for p in matches if Path(p).is_file() and not Path(p).name.startswith("~$")]
    if not paths:
        raise InputError(f"no file matches {argument}")
    return sorted(paths)


class FileAction(argparse.Action):
    """Stores the one file that the argument matches."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        paths = expand_wildcards(value)
        if len(paths) > 1:
            raise InputError(f"{value} matches {len(paths)} files; only compare takes several")
        setattr(namespace, self.dest, paths[0])


class FileListAction(argparse.Action):
    """Stores one file as a string, and several as a list."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        paths = [path for argument in values for path in expand_wildcards(argument)]
        setattr(namespace, self.dest, paths[0] if len(paths) == 1 else paths)
