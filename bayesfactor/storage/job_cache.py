"""Finished cells of a sweep, kept in the output directory so that a later run can reuse them."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bayesfactor.storage.manifest import OwnedFiles
from bayesfactor.storage.output_directory import OutputDirectory

JobRecord = dict[str, Any]


@dataclass(frozen=True)
class StoredCell:
    key: str
    values: JobRecord
    file_names: list[str]


def save_cell(
    directory: OutputDirectory, name: str, key: str, values: JobRecord, files: Mapping[str, bytes]
) -> None:
    """Write the record `name` last, so that it refers only to complete files."""
    for file_name, content in files.items():
        directory.write_immediately(file_name, content)
    checksums = {file_name: zlib.crc32(content) for file_name, content in files.items()}
    directory.write_immediately(
        name, json.dumps({"key": key, "files": checksums, "values": values})
    )


def load_cell(source: OwnedFiles, name: str, get_key: Callable[[], str]) -> StoredCell | None:
    """Return None unless the record `name` has the key, and its files match their checksums."""
    try:
        record = json.loads(source.read_file(name) or "")
        key, checksums, values = record["key"], record["files"], record["values"]
    except (ValueError, KeyError, TypeError):
        return None
    is_intact = key == get_key() and all(
        zlib.crc32(source.read_file(file_name) or b"") == checksum
        for file_name, checksum in checksums.items()
    )
    return StoredCell(key, values, list(checksums)) if is_intact else None


def copy_cell(source: OwnedFiles, directory: OutputDirectory, name: str, cell: StoredCell) -> None:
    files = {file_name: source.read_file(file_name) or b"" for file_name in cell.file_names}
    save_cell(directory, name, cell.key, cell.values, files)
