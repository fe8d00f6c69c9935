"""Calls of a user's likelihood: in chunks, on a pool, through a checkpoint, with progress."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from tqdm import tqdm

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.batch_likelihood import NUMERICAL_ERRORS, Evaluation, UserLikelihood
from bayesfactor.inference.blob_cache import BlobCache
from bayesfactor.inference.result import SamplerResult
from bayesfactor.inference.target import UndefinedLikelihoodError
from bayesfactor.parallel.mapping import ProgressBar
from bayesfactor.storage.checkpoint import Checkpoint

# Points of a scalar likelihood between two updates of the progress bar and the checkpoint.
SCALAR_CHUNK_SIZE = 64
# A pool's size is unknown, so a vectorized batch is split into enough tasks for a large node.
POOL_TASK_COUNT = 128
# Several tasks for each worker even out calls of unequal duration.
SCALAR_TASKS_PER_WORKER = 4
SECONDS_BEFORE_PROGRESS = 2.0

ChunkMap = Callable[[list[Array]], Iterable[Evaluation]]


class LikelihoodRunner:
    def __init__(
        self,
        likelihood: UserLikelihood,
        map_chunks: ChunkMap,
        worker_count: int | None,
        bar: tqdm,
        checkpoint: Checkpoint | None,
    ) -> None:
        """`worker_count` is None for a user's pool."""
        self._likelihood, self._map_chunks = likelihood, map_chunks
        self._worker_count, self._bar, self._checkpoint = worker_count, bar, checkpoint
        self._blob_cache = BlobCache()

    def compute_log_likelihood(self, points: Array) -> Array:
        parts = []
        if self._checkpoint:
            chunks = self._checkpoint.stream_values(points, self._stream_values)
        else:
            chunks = self._stream_values(points)
        for values in chunks:
            parts.append(values)
            self._bar.update(len(values))
        return np.concatenate(parts)

    def report_total(self, eval_count: int) -> None:
        self._bar.total = eval_count

    def attach_blobs(self, sampled: SamplerResult) -> SamplerResult:
        blobs = self._blob_cache.collect_blobs(sampled.posterior.points, self._evaluate_chunks)
        return replace(sampled, blobs=blobs)

    def _stream_values(self, points: Array) -> Iterator[Array]:
        start = 0
        for evaluation in self._evaluate_chunks(points):
            end = start + len(evaluation.log_l)
            self._blob_cache.add_blobs(points[start:end], evaluation.blobs)
            start = end
            yield evaluation.log_l

    def _evaluate_chunks(self, points: Array) -> Iterable[Evaluation]:
        size = self._choose_chunk_size(len(points))
        return self._map_chunks([points[i : i + size] for i in range(0, len(points), size)])

    def _choose_chunk_size(self, point_count: int) -> int:
        likelihood, worker_count = self._likelihood, self._worker_count
        if likelihood.vectorized:
            task_count = worker_count or POOL_TASK_COUNT
            return likelihood.batch_size or math.ceil(point_count / task_count)
        if worker_count is None:
            return 1
        size = math.ceil(point_count / (SCALAR_TASKS_PER_WORKER * worker_count))
        return SCALAR_CHUNK_SIZE if worker_count == 1 else min(size, SCALAR_CHUNK_SIZE)


def validate_call_options(likelihood: UserLikelihood, n_jobs: int, pool: Any) -> None:
    if not callable(likelihood.function):
        raise InputError("the first argument must be the log-likelihood function")
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of processes, or -1 for all, not {n_jobs!r}")
    if pool is not None and not callable(getattr(pool, "map", None)):
        raise InputError(f"pool must have a map method, which {pool!r} lacks. Or pass n_jobs")
    if pool is not None and n_jobs != 1:
        raise InputError(f"pass either pool or n_jobs={n_jobs}, not both")
    if (size := likelihood.batch_size) is not None:
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"batch_size must be a positive integer, not {size!r}")
        if not likelihood.vectorized:
            raise InputError(f"batch_size={size} needs vectorized=True")


@contextmanager
def open_likelihood_runner(
    likelihood: UserLikelihood,
    n_jobs: int,
    pool: Any,
    progress: bool,
    checkpoint: Checkpoint | None = None,
) -> Iterator[LikelihoodRunner]:
    with ExitStack() as stack:
        map_chunks: ChunkMap = partial(map, likelihood)
        worker_count: int | None = 1
        if pool is not None:
            map_chunks, worker_count = partial(_map_on_pool, pool, likelihood), None
        elif n_jobs != 1:
            # Imported here, since most runs start no process.
            from bayesfactor.parallel.function_pool import open_function_pool
            from bayesfactor.parallel.local import count_workers

            if (worker_count := count_workers(n_jobs)) > 1:
                map_chunks = stack.enter_context(open_function_pool(likelihood, worker_count))
        bar = ProgressBar(
            unit=" evals",
            unit_scale=True,
            leave=False,
            delay=SECONDS_BEFORE_PROGRESS,
            desc="evidence",
            # Without the monitor thread, an adaptive value would freeze the bar after a replay.
            miniters=1,
            disable=not progress,
        )
        stack.enter_context(bar)
        try:
            yield LikelihoodRunner(likelihood, map_chunks, worker_count, bar, checkpoint)
        except UndefinedLikelihoodError as error:
            if not likelihood.vectorized:
                _raise_original_error(likelihood, error)
            raise


def _map_on_pool(
    pool: Any, likelihood: UserLikelihood, chunks: list[Array]
) -> Iterator[Evaluation]:
    for result in pool.map(likelihood, chunks):
        # The map of a Dask client returns futures.
        yield result if isinstance(result, Evaluation) else result.result()


def _raise_original_error(likelihood: UserLikelihood, undefined: UndefinedLikelihoodError) -> None:
    """Repeat the call that gave NaN, in case the NaN stands for an exception."""
    (argument,) = likelihood.layout.list_point_arguments(undefined.parameters[None].copy())
    try:
        with np.errstate(all="ignore"):
            likelihood.function(argument)
    except NUMERICAL_ERRORS as original:
        original.add_note(f"The log-likelihood raised this at {undefined.location}.")
        raise original from None
