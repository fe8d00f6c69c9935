"""The blobs of recent likelihood calls, from which those of the posterior draws are looked up."""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.batch_likelihood import Evaluation, insert_blobs

# The draws come from the last calls of a run, so the oldest calls are evicted first.
MAX_CACHE_BYTES = 1 << 28


class BlobCache:
    def __init__(self) -> None:
        self._entries: deque[tuple[Array, dict[str, Array], int]] = deque()
        self._byte_count = 0

    def add_blobs(self, points: Array, blobs: dict[str, Array]) -> None:
        if not blobs:
            return
        size = points.nbytes + sum(blob.nbytes for blob in blobs.values())
        self._entries.append((points.copy(), blobs, size))
        self._byte_count += size
        while self._byte_count > MAX_CACHE_BYTES and len(self._entries) > 1:
            self._byte_count -= self._entries.popleft()[2]

    def collect_blobs(
        self, draws: Array, evaluate: Callable[[Array], Iterable[Evaluation]]
    ) -> dict[str, Array]:
        """Return the blobs at (n, d) `draws`. Relabelled and replayed draws are evaluated anew."""
        if not self._entries:
            return {}
        points, inverse = np.unique(draws, axis=0, return_inverse=True)
        missing = {point.tobytes(): index for index, point in enumerate(points)}
        blobs: dict[str, Array] = {}
        for cached_points, cached, _ in reversed(self._entries):
            indices = np.array([missing.pop(point.tobytes(), -1) for point in cached_points])
            if (is_hit := indices >= 0).any():
                hits = {name: blob[is_hit] for name, blob in cached.items()}
                insert_blobs(blobs, len(points), indices[is_hit], hits)
        pending = np.array(list(missing.values()), dtype=int)
        for evaluation in evaluate(points[pending]) if missing else ():
            rows, pending = np.split(pending, [len(evaluation.log_l)])
            insert_blobs(blobs, len(points), rows, evaluation.blobs)
        return {name: blob[inverse.ravel()] for name, blob in blobs.items()}
