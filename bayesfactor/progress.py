"""What a command reports while it runs. Nothing is shown unless the caller installs a listener."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class ProgressListener:
    """Ignores every report."""

    def show_input(self, text: str) -> None:
        pass

    def show_stage(self, text: str | None) -> None:
        pass


_listener: ContextVar[ProgressListener] = ContextVar("listener")
SILENT_LISTENER = ProgressListener()


def report_input(text: str) -> None:
    """Report what was read, before the slow work. `text` is also a block of the final report."""
    _listener.get(SILENT_LISTENER).show_input(text)


def report_stage(text: str | None) -> None:
    """Report the current stage of the work. None means that the caller has its own progress bar."""
    _listener.get(SILENT_LISTENER).show_stage(text)


@contextmanager
def use_progress_listener(listener: ProgressListener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
