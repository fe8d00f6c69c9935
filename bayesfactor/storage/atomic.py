"""Write a file so that it is either complete or absent, even after a power failure."""

import os
import uuid
from pathlib import Path


def write_atomically(path: Path, content: str | bytes, temporary_name: str | None = None) -> None:
    temporary = path.with_name(temporary_name or f".bayesfactor-writing-{uuid.uuid4().hex}")
    try:
        with temporary.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            # Otherwise the rename can reach the disk before the content does.
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
