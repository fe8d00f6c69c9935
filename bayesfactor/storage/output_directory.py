"""The output directory. It holds one result, and earlier results are archived in `previous/`.

A result is identified by a digest of its inputs. Its files are staged and then renamed into the
directory, after the result of any other inputs has left it. Both steps can be repeated, so the next
command completes what an interruption left, and two results are never side by side.
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock

from bayesfactor.errors import InputError
from bayesfactor.option_names import format_option
from bayesfactor.storage.atomic import write_atomically
from bayesfactor.storage.manifest import UNFINISHED, OwnedFiles

LOCK = ".bayesfactor-lock"
# Holds the digest of a result's inputs. In STAGING it is written last, as the commit record.
INPUT_DIGEST = ".bayesfactor-inputs"
STAGING = ".bayesfactor-staging"
ARCHIVE = "previous"
# In ARCHIVE: the result that is being moved. It gets its number when it is complete.
PARTIAL_ARCHIVE = "being-archived"
# Windows reserves these names, with any extension.
_WINDOWS_DEVICE_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = OwnedFiles(path)
        self._pending_files: dict[str, str | bytes] = {}

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise `InputError`, before any work, if one of `names` is a foreign file."""
        with self._translate_os_errors():
            self.files.require_writable(names)

    def write(self, name: str, content: str | bytes) -> None:
        """Add a file to the next `commit_result`."""
        self._pending_files[name] = content

    def commit_result(self, input_digest: str, files: Mapping[str, str | bytes]) -> None:
        """Write a result's files. An earlier result with another `input_digest` is archived."""
        files, self._pending_files = {**self._pending_files, **files}, {}
        self.check_writable(files)
        staged = OwnedFiles(self.path / STAGING)
        with self._translate_os_errors():
            try:
                staged.root.mkdir()
                for name, content in files.items():
                    staged.write_file(name, content)
                write_atomically(staged.root / INPUT_DIGEST, input_digest)
            finally:
                self.complete_pending_moves()

    def begin_result(self, input_digest: str) -> None:
        """Make the directory that of `input_digest`, so that `write_immediately` can be used."""
        with self._translate_os_errors():
            if _read_input_digest(self.path) != input_digest:
                self.archive_result()
                write_atomically(self.path / INPUT_DIGEST, input_digest, UNFINISHED)

    def write_immediately(self, name: str, content: str | bytes) -> None:
        with self._translate_os_errors():
            self.files.write_file(name, content)

    def archive_result(self) -> None:
        """Move the directory's result, if it has one, to the next free number in ARCHIVE."""
        partial = OwnedFiles(self.path / ARCHIVE / PARTIAL_ARCHIVE)
        with self._translate_os_errors():
            names = self.files.list_files()
            if names:
                partial.root.mkdir(parents=True, exist_ok=True)
            # The report page leaves first and arrives last, so it never lacks its other files.
            self.files.move_files(reversed(names), partial)
            self.files.remove_manifests()
            if not partial.root.is_dir():
                return
            number = 1 + max((int(path.name) for path in self.list_archives()), default=0)
            destination = partial.root.rename(partial.root.with_name(str(number)))
        print(f"The earlier result in {self.path} was moved to {destination}.", file=sys.stderr)

    def list_archives(self) -> list[Path]:
        """Return the numbered entries of ARCHIVE, newest first."""
        paths = (path for path in (self.path / ARCHIVE).glob("*") if path.name.isdecimal())
        return sorted(paths, key=lambda path: -int(path.name))

    def complete_pending_moves(self) -> None:
        """Finish any archiving, then install a committed result or delete an uncommitted one."""
        if (self.path / ARCHIVE / PARTIAL_ARCHIVE).is_dir():
            self.archive_result()
        staged = OwnedFiles(self.path / STAGING)
        if (input_digest := _read_input_digest(staged.root)) is not None:
            self.begin_result(input_digest)
            staged.move_files(staged.list_files(), self.files)
        if staged.root.exists():
            shutil.rmtree(staged.root)

    @contextmanager
    def _translate_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            path = error.filename or self.path
            message = f"can't write to {path}: {error.strerror}"
            if isinstance(error, PermissionError):
                message += ". If a result is open in another program, close it and run again"
            raise InputError(message) from None


class MemoryDirectory(OutputDirectory):
    """Keeps a worker's result in memory, since only the parent process writes."""

    def __init__(self) -> None:
        super().__init__(Path())
        self.input_digest = ""
        self.contents: dict[str, str | bytes] = {}

    def commit_result(self, input_digest: str, files: Mapping[str, str | bytes]) -> None:
        self.input_digest, self.contents = input_digest, {**self._pending_files, **files}


@contextmanager
def open_output_directory(
    path: str | os.PathLike[str] | None, names: Iterable[str] = ()
) -> Iterator[OutputDirectory | None]:
    """Create and lock the directory, and check that `names` can be written there."""
    if path is None:
        yield None
        return
    directory = OutputDirectory(Path(path))
    lock = filelock.FileLock(directory.path / LOCK, blocking=False)
    with directory._translate_os_errors():
        directory.path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory.path).close()
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"another bayesfactor command is writing to {path}. Wait, or choose another "
                f"{format_option('out')}"
            ) from None
    try:
        with directory._translate_os_errors():
            directory.complete_pending_moves()
        if not (directory.path / ARCHIVE).is_dir():
            directory.check_writable([ARCHIVE])
        directory.check_writable(names)
        with directory._translate_os_errors():
            directory.files.require_movable()
        yield directory
    finally:
        lock.release()


def sanitize_filename(text: str) -> str:
    """The user's name for something, made safe on every file system and still distinct."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-")[:40]
    if safe == text and safe and not _WINDOWS_DEVICE_NAME.fullmatch(safe):
        return safe
    return f"{safe}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"


def _read_input_digest(directory: Path) -> str | None:
    path = directory / INPUT_DIGEST
    return path.read_text("ascii", "replace").strip() if path.is_file() else None
