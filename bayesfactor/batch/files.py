"""The files of a batch, in an order that does not depend on how they were given."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesfactor.batch.manifest import Manifest
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.errors import InputError
from bayesfactor.formatting import join_names
from bayesfactor.storage.manifest import FILE_REPORTS
from bayesfactor.storage.output_directory import sanitize_filename


@dataclass(frozen=True)
class BatchFile:
    path: str
    # Of its report, within the output directory.
    directory: str
    options: ReadOptions
    # Why it can't be analysed, if the manifest already shows that.
    error: str = ""


def list_batch_files(
    paths: Iterable[str] | None, manifest: Manifest | None, options: ReadOptions
) -> tuple[list[BatchFile], list[str]]:
    """Return the files, by default those of `manifest`, and warnings about the manifest."""
    given = manifest.list_files() if manifest and paths is None else paths or ()
    by_real_path = {os.path.realpath(path): path for path in sorted(given, reverse=True)}
    if manifest:
        # A wildcard also matches the manifest.
        by_real_path.pop(os.path.realpath(manifest.path), None)
    if not (ordered := sorted(by_real_path.values(), key=_get_natural_sort_key)):
        raise InputError("there is no data file to compare")
    files, used_lines = [], set()
    for path, directory in zip(ordered, _name_directories(ordered), strict=True):
        file_options, message = options, ""
        if manifest:
            rows = manifest.find_rows(path, ordered)
            used_lines |= {row.line for row in rows}
            try:
                file_options = manifest.apply_row(rows, options)
            except InputError as error:
                message = str(error)
        files.append(BatchFile(path, directory, file_options, message))
    unused = [row.file for row in manifest.rows if row.line not in used_lines] if manifest else []
    return files, [
        f"In the manifest, but not among the files: {join_names(unused)}."
    ] if unused else []


def _get_natural_sort_key(path: str) -> tuple[str, str]:
    """Sort group2 before group10."""
    return re.sub(
        r"\d+", lambda digits: digits[0].zfill(20), os.path.normpath(path).casefold()
    ), path


def _name_directories(paths: Sequence[str]) -> list[str]:
    stem_counts = Counter(Path(path).stem for path in paths)
    names = (Path(path).stem if stem_counts[Path(path).stem] == 1 else path for path in paths)
    return [f"{FILE_REPORTS}/{sanitize_filename(name)}" for name in names]
