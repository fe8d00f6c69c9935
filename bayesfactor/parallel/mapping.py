"""The one parallel map, and its variant that survives a worker's crash."""

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

# For each worker: items dispatched ahead, and items in a round. Rounds bound the results held in
# memory, and let in workers that join a cluster late.
PREFETCH_PER_WORKER = 3
ITEMS_PER_ROUND = 256


class ProgressBar(tqdm):
    # The monitor is a thread, which would rule out forking.
    monitor_interval = 0


def map_in_parallel(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int,
    *,
    backend: Any = None,
    is_ordered: bool = True,
    limit_threads: bool = True,
) -> Generator[Result, None, None]:
    """Yield `function` of each of `items`, computed by `jobs` processes; -1 for one per core.

    `backend` is a joblib backend, by default a `LocalBackend`. With `limit_threads`, BLAS gets one
    thread, since sums are rounded differently by different numbers of threads.
    """
    # Imported here, since most commands start no process.
    import joblib

    from bayesfactor.parallel.local import LocalBackend

    if backend is None:
        backend = LocalBackend(nesting_level=0)
        jobs = min(backend.effective_n_jobs(jobs), len(items))
    parallel = joblib.Parallel(
        jobs,
        backend=backend,
        return_as="generator" if is_ordered else "generator_unordered",
        batch_size=1,
        pre_dispatch=f"{PREFETCH_PER_WORKER} * n_jobs",
    )
    call = joblib.delayed(partial(_call_single_threaded, function) if limit_threads else function)
    results = parallel([call(item) for item in items])
    try:
        # `yield from` would close the results outside the filter below.
        for result in results:  # noqa: UP028
            yield result
    finally:
        # joblib warns of unused results, on top of the error that left them unused.
        with warnings.catch_warnings(action="ignore"):
            results.close()


def map_with_recovery(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int, scheduler: str | None
) -> Generator[tuple[Item, Result | str], None, None]:
    """Yield each of `items` as it ends, with its result or the reason why it failed.

    They run on the Dask cluster of `scheduler`, or else in `jobs` local processes.
    """
    pending = dict(enumerate(items))

    def run_round(
        indices: list[int], jobs: int
    ) -> Generator[tuple[Item, Result | str], None, None]:
        tasks = [(index, pending[index]) for index in indices]
        attempt = partial(_attempt_task, function)
        results = map_in_parallel(attempt, tasks, jobs, backend=backend, is_ordered=False)
        with closing(results):
            for index, result in results:
                yield pending.pop(index), result

    with _open_backend(scheduler) as backend:
        while pending:
            count = max(1, backend.effective_n_jobs(jobs))
            try:
                yield from run_round(list(islice(pending, ITEMS_PER_ROUND * count)), count)
            except backend.crash_error:
                # Any item that was running may have caused the crash, so each is tried alone.
                for index in list(islice(pending, PREFETCH_PER_WORKER * count)):
                    try:
                        # For one process, joblib would use this one.
                        yield from run_round([index], 2)
                    except backend.crash_error:
                        yield pending.pop(index), "its process crashed or ran out of memory"


def _open_backend(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        from bayesfactor.parallel.local import LocalBackend

        return nullcontext(LocalBackend(nesting_level=0))
    from bayesfactor.parallel.dask_cluster import connect_to_cluster

    return connect_to_cluster(scheduler)


def _attempt_task(
    function: Callable[[Item], Result], task: tuple[int, Item]
) -> tuple[int, Result | str]:
    index, item = task
    try:
        return index, function(item)
    except Exception as error:  # A user's model may raise anything.
        return index, f"{type(error).__name__}: {error}"


def _call_single_threaded(function: Callable[[Item], Result], item: Item) -> Result:
    with _get_thread_pools().limit(limits=1):
        return function(item)


@cache
def _get_thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
