"""Checkpoints: every batch of likelihood values, kept so that a seeded run can be replayed.

A run is a function of its seed and the likelihood's values. Replaying stored values brings back
its whole state without a pickle, and gives exactly the numbers of an unbroken run. A run with
other limits replays the batches that it shares with the stored one, and adds the rest.
"""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError

# Marks the SQLite file as ours.
APPLICATION_ID = 0x42466370
FORMAT_VERSION = 1
# New values are committed once there are this many, or once the oldest is this old.
COMMIT_POINT_COUNT = 64
COMMIT_SECONDS = 5.0
# The first batches, and one in so many after them, are spot-checked against the likelihood.
ALWAYS_CHECKED_BATCH_COUNT = 4
CHECK_INTERVAL = 16
REMEDY = "Delete it, or give another name, to start afresh"

# Yields ln L at consecutive chunks of (n, d) points.
ValueStream = Callable[[Array], Iterable[Array]]


class Checkpoint:
    def __init__(
        self,
        path: Path,
        settings: Mapping[str, Any],
        limits: Mapping[str, list[Any]],
        seed: int,
        is_seed_drawn: bool,
    ) -> None:
        """`settings` must equal the stored ones. `limits`, of one value each, may be larger.

        With `is_seed_drawn` the user chose none, so the stored seed takes its place.
        """
        self.path = path
        self._calls = 0
        with self._translate_sqlite_errors(), ExitStack() as cleanup:
            self._store = sqlite3.connect(path, timeout=0, isolation_level=None)
            cleanup.enter_context(closing(self._store))
            stored, stored_limits = self._open_database(json.dumps(settings), limits, seed)
            self.seed = stored["seed"]
            requested = {**settings, "seed": self.seed if is_seed_drawn else seed}
            if changed := [key for key, value in requested.items() if stored.get(key) != value]:
                raise InputError(
                    f"{path} was made with different {' and '.join(changed)}. {REMEDY}"
                )
            self._verify_batches()
            # Each limit's successive values, ending with the requested one.
            self.limits = self._extend_limits(stored_limits, limits)
            cleanup.pop_all()

    def close(self) -> None:
        self._store.close()

    def stream_values(self, points: Array, evaluate: ValueStream) -> Iterator[Array]:
        """Yield the stored values of this call's batch, then evaluate and store the others."""
        self._calls += 1
        # With the call's number, so that a deliberate repeat of a batch is evaluated again.
        key = f"{self._calls}:".encode() + points.tobytes()
        digest = hashlib.blake2b(key, digest_size=16).digest()
        rows = self._execute("SELECT start, log_l FROM batch WHERE digest = ? ORDER BY 1", digest)
        stored = np.zeros(0)
        for start, log_l in rows:
            if start != len(stored):
                raise self._build_damage_error(f"batch {self._calls} has a gap")
            stored = np.append(stored, np.frombuffer(log_l))
        if len(stored):
            is_changed = not self._matches_stored_values(evaluate, points, stored)
        else:
            # Whatever the limits, every run of one problem starts with the same batch.
            is_changed = self._calls == 1 and bool(self._execute("SELECT 1 FROM batch LIMIT 1"))
        if is_changed:
            raise InputError(
                f"the likelihood, its data or the prior has changed since {self.path} was "
                f"made. {REMEDY}"
            )
        if self._calls == 1:
            # Only now, so that a refused call leaves the file as it was.
            self._execute("UPDATE run SET limits = ?", json.dumps(self.limits))
        yield stored
        if len(stored) < len(points):
            yield from self._store_values(digest, len(stored), evaluate(points[len(stored) :]))

    def _store_values(self, digest: bytes, start: int, chunks: Iterable[Array]) -> Iterator[Array]:
        pending, commit_time = np.zeros(0), time.monotonic()
        try:
            for values in chunks:
                pending = np.append(pending, values)
                is_due = time.monotonic() > commit_time + COMMIT_SECONDS
                if is_due or len(pending) >= COMMIT_POINT_COUNT:
                    self._insert_values(digest, start, pending)
                    start, pending = start + len(pending), np.zeros(0)
                    commit_time = time.monotonic()
                yield values
        finally:
            if len(pending):
                self._insert_values(digest, start, pending)

    def _insert_values(self, digest: bytes, start: int, values: Array) -> None:
        row = start, digest, values.tobytes()
        # An interrupt just after an insert leads to a second insert of the same row.
        self._execute("REPLACE INTO batch VALUES (?, ?, ?, ?)", *row, _compute_checksum(*row))

    def _execute(self, query: str, *arguments: object) -> list[Any]:
        with self._translate_sqlite_errors():
            return self._store.execute(query, arguments).fetchall()

    def _extend_limits(
        self, stored: Mapping[str, list[Any]], requested: Mapping[str, list[Any]]
    ) -> dict[str, list[Any]]:
        for name, (value,) in requested.items():
            if value < stored[name][-1]:
                raise InputError(
                    f"{self.path} was made with {name}={stored[name][-1]}, which can be raised "
                    f"but not lowered to {value}. {REMEDY}"
                )
        return {name: sorted({*stored[name], *values}) for name, values in requested.items()}

    def _open_database(
        self, settings: str, limits: Mapping[str, list[Any]], seed: int
    ) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """Lock the file until `close`, and return its stored settings with the seed, and limits."""
        execute = self._store.execute
        execute("PRAGMA locking_mode = EXCLUSIVE")
        execute("BEGIN EXCLUSIVE")
        if not execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            execute(f"PRAGMA application_id = {APPLICATION_ID}")
            execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            execute("CREATE TABLE run (settings TEXT, limits TEXT, seed TEXT)")
            execute(
                "CREATE TABLE batch (start INTEGER, digest BLOB, log_l BLOB, checksum INTEGER, "
                "PRIMARY KEY (digest, start))"
            )
            execute("INSERT INTO run VALUES (?, ?, ?)", (settings, json.dumps(limits), str(seed)))
        execute("COMMIT")
        if execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(
                f"can't use {self.path} as a checkpoint: it is another program's database"
            )
        if (version := execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
            raise InputError(
                f"the checkpoint {self.path} has format {version}, and this release reads format "
                f"{FORMAT_VERSION}. Finish it with the release that made it. Or: {REMEDY}"
            )
        try:
            stored_settings, stored_limits, stored_seed = execute("SELECT * FROM run").fetchone()
            return (
                json.loads(stored_settings) | {"seed": int(stored_seed)},
                {name: json.loads(stored_limits)[name] for name in limits},
            )
        except (ValueError, TypeError, KeyError):
            raise self._build_damage_error("its settings are unreadable") from None

    def _verify_batches(self) -> None:
        """SQLite reads overwritten values, and zeros for a truncated page, without an error."""
        execute = self._store.execute
        if self.path.stat().st_size % execute("PRAGMA page_size").fetchone()[0]:
            raise self._build_damage_error("it is truncated")
        if execute("PRAGMA integrity_check").fetchone()[0] != "ok":
            raise self._build_damage_error("its pages are inconsistent")
        query = "SELECT start, CAST(digest AS BLOB), CAST(log_l AS BLOB), checksum FROM batch"
        for start, digest, log_l, checksum in execute(query):
            if checksum != _compute_checksum(start, digest or b"", log_l or b""):
                raise self._build_damage_error("a batch does not match its checksum")

    def _build_damage_error(self, cause: str) -> InputError:
        return InputError(f"the checkpoint {self.path} is damaged: {cause}. {REMEDY}")

    @contextmanager
    def _translate_sqlite_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:
            raise self._build_damage_error("its schema is unreadable") from None
        except sqlite3.Error as error:
            code, cause = getattr(error, "sqlite_errorcode", None), " ".join(str(error).split())
            if code == sqlite3.SQLITE_CORRUPT:
                raise self._build_damage_error(cause) from None
            if code == sqlite3.SQLITE_BUSY:
                cause = "another run has it open. Wait for that run, or give another name"
            raise InputError(f"can't use {self.path} as a checkpoint: {cause}") from None

    def _matches_stored_values(self, evaluate: ValueStream, points: Array, values: Array) -> bool:
        if self._calls > ALWAYS_CHECKED_BATCH_COUNT and self._calls % CHECK_INTERVAL:
            return True
        count = min(len(values), 32 if self._calls == 1 else 4)
        check_indices = np.argsort(-values)[np.linspace(0, len(values) - 1, count).astype(int)]
        recomputed = np.concatenate(list(evaluate(points[check_indices])))
        return np.allclose(recomputed, values[check_indices], rtol=1e-12, atol=1e-9, equal_nan=True)


def _compute_checksum(start: int, digest: bytes, log_l: bytes) -> int:
    return zlib.crc32(str(start).encode() + digest + log_l)
