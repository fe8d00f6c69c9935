"""Worker processes for joblib that start at once and never outlive their parent."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import joblib
from joblib.externals import loky

PARENT_POLL_SECONDS = 0.1


class LocalBackend(joblib.ParallelBackendBase):
    """joblib's own backend can't fork, so each of its workers spends a second on imports."""

    supports_retrieve_callback = True
    # What a call raises when a worker dies.
    crash_error = loky.BrokenProcessPool

    def effective_n_jobs(self, n_jobs: int) -> int:
        return count_workers(n_jobs)

    def configure(self, n_jobs: int = 1, parallel: Any = None, **_: Any) -> int:
        self.parallel, self._size = parallel, self.effective_n_jobs(n_jobs)
        self._pool: Any = None
        return self._size

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        if self._pool is None:
            self._pool = create_process_pool(self._size, may_fork=_is_fork_safe())
        try:
            future = self._pool.submit(func)
        except self.crash_error as error:
            # joblib submits from a callback, where an exception would be lost.
            future = Future()
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.terminate(kill=True)

    def terminate(self, kill: bool = False) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=kill)


def count_workers(n_jobs: int) -> int:
    """Resolve `n_jobs` as joblib does: -1 is one for each core, and -2 one fewer."""
    if multiprocessing.current_process().daemon:  # It may have no children.
        return 1
    return max(1, joblib.cpu_count() + 1 + n_jobs) if n_jobs < 0 else n_jobs


def create_process_pool(
    worker_count: int, *, may_fork: bool, setup: Callable[[], None] | None = None
) -> Any:
    """Return an executor, each of whose workers calls `setup` when it starts."""
    return loky.ProcessPoolExecutor(
        worker_count,
        context=multiprocessing.get_context("fork") if may_fork else None,
        initializer=_initialize_worker,
        initargs=(os.getpid(), setup),
    )


def _is_fork_safe() -> bool:
    """A fork would copy the locks that other threads hold, such as a notebook's or JAX's."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return False
    if _count_native_threads() > 1:
        # OpenBLAS ends its own threads at a fork, so those left after this one are not fork-safe.
        with warnings.catch_warnings(action="ignore"):
            if not (pid := os.fork()):
                os._exit(0)
        os.waitpid(pid, 0)
    return _count_native_threads() == 1


def _count_native_threads() -> int:
    return len(list(Path("/proc/self/task").iterdir()))


def _initialize_worker(parent_pid: int, setup: Callable[[], None] | None) -> None:
    # A collection would copy every page that is shared with the parent.
    gc.freeze()
    # Ctrl-C reaches the whole process group, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    if setup:
        setup()


def _exit_with_parent(parent_pid: int) -> None:
    if sys.platform == "win32":
        # There `getppid` keeps its value after the parent has ended.
        import _winapi

        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent_pid)
        _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)
