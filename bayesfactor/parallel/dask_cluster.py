"""A Dask cluster as a joblib backend. Its workers need no disk: they return their results."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from bayesfactor.errors import InputError
from bayesfactor.option_names import format_option
from bayesfactor.version import VERSION

try:
    from distributed import Client, KilledWorker
    from joblib._dask import DaskDistributedBackend
except ImportError:
    raise InputError(
        f'{format_option("scheduler")} needs Dask: pip install "dask[distributed]"'
    ) from None


class ClusterBackend(DaskDistributedBackend):
    crash_error = KilledWorker

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future = super().submit(func, callback)
        # joblib never hears of a task that Dask gave up on, and would wait for ever.
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future


@contextmanager
def connect_to_cluster(address: str) -> Iterator[ClusterBackend]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"can't reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            _require_same_version(client)
            yield ClusterBackend(client=client, wait_for_workers_timeout=None)
        except (CancelledError, OSError) as error:
            raise InputError(f"lost the Dask scheduler at {address} ({error!r})") from None


def _require_same_version(client: Client) -> None:
    """Waits for the first worker, which a batch queue may take a long time to start."""
    if not client.nthreads():
        print("Waiting for the cluster's first worker.", file=sys.stderr)
    try:
        # A lambda travels by value, so it runs even where the package is missing.
        worker_version = client.submit(
            lambda: import_module("bayesfactor").__version__, pure=False
        ).result()
    except ImportError:
        worker_version = "no release"
    if worker_version != VERSION:
        raise InputError(
            f"the cluster's workers have {worker_version} of bayesfactor; install {VERSION}"
        )
