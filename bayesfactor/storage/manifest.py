"""The files under a directory that bayesfactor wrote. Only these are read, replaced or moved."""

import os
from collections.abc import Iterable
from pathlib import Path

from bayesfactor.errors import InputError
from bayesfactor.option_names import format_option
from bayesfactor.storage.atomic import write_atomically

# In each directory, lists the files there that bayesfactor wrote.
MANIFEST = ".bayesfactor-files"
# The file being written. Only the lock's holder uses this name, so it can clear what a kill left.
UNFINISHED = ".bayesfactor-unfinished"
# Holds the report of each file of a batch.
FILE_REPORTS = "file-reports"
# These belong to a result. Any other subdirectory may hold another result, such as `inspect`.
RESULT_SUBDIRECTORIES = ("chains", "cells", FILE_REPORTS)


class OwnedFiles:
    """File names are relative to `root`. Methods raise `OSError` if the file system does."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._manifests: dict[Path, set[str]] = {}

    def require_writable(self, names: Iterable[str]) -> None:
        """Raise `InputError` if one of `names` is a file that bayesfactor did not write."""
        for path in (self.root / name for name in names):
            if not self._is_owned(path) and os.path.lexists(path):
                raise InputError(
                    f"{path} was not written by bayesfactor, which won't replace it. Move it, or "
                    f"choose another {format_option('out')}"
                )

    def require_movable(self) -> None:
        """Raise `PermissionError` if Windows has locked a file that another program holds open."""
        for path in (self.root / name for name in self.list_files()):
            path.replace(path)

    def read_file(self, name: str) -> bytes | None:
        """Return None unless the file is owned and readable."""
        path = self.root / name
        try:
            return path.read_bytes() if self._is_owned(path) else None
        except OSError:
            return None

    def write_file(self, name: str, content: str | bytes) -> None:
        write_atomically(self._register_file(name), content, UNFINISHED)

    def list_files(self) -> list[str]:
        """Return the existing owned files, with the report page last."""
        names = [
            path.relative_to(self.root).as_posix()
            for directory in self._list_directories()
            for path in (directory / name for name in self._load_manifest(directory))
            if path.is_file()
        ]
        return sorted(names, key=lambda name: (name.endswith(".html"), name))

    def move_files(self, names: Iterable[str], destination: "OwnedFiles") -> None:
        """Move `names` in order. After an interruption, each is owned at one of the two roots."""
        for name in names:
            (self.root / name).replace(destination._register_file(name))

    def remove_manifests(self) -> None:
        """Give up ownership of every name, and remove the subdirectories that are then empty."""
        for directory in reversed(self._list_directories()):
            (directory / UNFINISHED).unlink(missing_ok=True)
            (directory / MANIFEST).unlink(missing_ok=True)
            if (
                directory != self.root
                and not directory.is_symlink()
                and not any(directory.iterdir())
            ):
                directory.rmdir()
        self._manifests.clear()

    def _list_directories(self) -> list[Path]:
        """Return `root` and the result's subdirectories, each before its children."""
        trees = (os.walk(self.root / name) for name in RESULT_SUBDIRECTORIES)
        return [self.root, *(Path(directory) for tree in trees for directory, _, _ in tree)]

    def _register_file(self, name: str) -> Path:
        self.require_writable([name])
        path = self.root / name
        owned_names = self._load_manifest(path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.name not in owned_names:
            # Listed first, so that a kill can't leave a file that looks foreign. The line break
            # leads, so that an entry truncated by a full disk can't corrupt the next.
            with (path.parent / MANIFEST).open("a", encoding="utf-8") as manifest:
                manifest.write(f"\n{path.name}")
            owned_names.add(path.name)
        return path

    def _is_owned(self, path: Path) -> bool:
        return path.name in self._load_manifest(path.parent)

    def _load_manifest(self, directory: Path) -> set[str]:
        if directory not in self._manifests:
            (directory / UNFINISHED).unlink(missing_ok=True)
            manifest = directory / MANIFEST
            text = manifest.read_text("utf-8", "replace") if manifest.is_file() else ""
            # An entry with a path in it would name a file outside `directory`.
            self._manifests[directory] = {n for n in text.splitlines() if n and Path(n).name == n}
        return self._manifests[directory]
