"""Worker processes that receive one function once, and then only its arguments."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from joblib import cpu_count, wrap_non_picklable_objects
from threadpoolctl import threadpool_limits

from bayesfactor.errors import InputError
from bayesfactor.parallel.local import create_process_pool

_worker_state: dict[str, Any] = {}


@contextmanager
def open_function_pool(
    function: Callable[[Any], Any], worker_count: int
) -> Iterator[Callable[[Iterable[Any]], Iterator[Any]]]:
    """Yield a function that maps `function` over items, in order."""
    try:
        payload = pickle.dumps(wrap_non_picklable_objects(function, keep_wrapper=False))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"n_jobs needs a likelihood that can be pickled ({error}). For threads, pass "
            "pool=concurrent.futures.ThreadPoolExecutor()"
        ) from None
    # Forked workers would share the offsets of any files that the function has open.
    setup = partial(_store_payload, payload, max(1, cpu_count() // worker_count))
    pool = create_process_pool(worker_count, may_fork=False, setup=setup)
    try:
        yield partial(pool.map, _call_function)
    finally:
        pool.shutdown(kill_workers=True)


def _store_payload(payload: bytes, thread_count: int) -> None:
    _worker_state.update(payload=payload, thread_count=thread_count)


def _call_function(item: Any) -> Any:
    # Unpickled in a task, so that an import error reaches the caller with its traceback.
    if "function" not in _worker_state:
        _worker_state["function"] = pickle.loads(_worker_state["payload"])
        del _worker_state["payload"]
        threadpool_limits(_worker_state["thread_count"])
    return _worker_state["function"](item)
