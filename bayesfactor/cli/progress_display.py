"""Shows what a command read at once, and its stage and elapsed time once it proves slow."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bayesfactor.progress import ProgressListener, use_progress_listener

DELAY_SECONDS = 2.0
TICK_SECONDS = 0.25
# A redirected stream keeps every line, so it gets few.
LOG_INTERVAL_SECONDS = 15.0
STDERR_DESCRIPTOR = 2


class ProgressDisplay(ProgressListener):
    def __init__(self, command: str, write_input: Callable[[str], None]) -> None:
        self._command, self._write_input = command, write_input
        self._start_time = time.monotonic()
        self._next_seconds = DELAY_SECONDS
        # In a log, an invalid argument must give one line, however slow the imports were.
        self._stage = "reading" if os.isatty(STDERR_DESCRIPTOR) else None
        self._line_width = 0
        self._shown_blocks: list[str] = []

    def show_input(self, text: str) -> None:
        from bayesfactor.report.table import wrap_text

        # A table has its own line breaks.
        block = f"{text if len(text.splitlines()) > 1 else wrap_text(text)}\n\n"
        self.show_stage(None)
        self._write_input(block)
        self._shown_blocks.append(block)
        self.show_stage("running")

    def show_stage(self, text: str | None) -> None:
        self._stage = text
        if text is None and self._line_width:
            _write_stderr(f"\r{' ' * self._line_width}\r")
            self._line_width = 0

    def remove_shown_blocks(self, report_text: str) -> str:
        for block in self._shown_blocks:
            report_text = report_text.replace(block, "", 1)
        return report_text

    def refresh_line(self) -> None:
        seconds = time.monotonic() - self._start_time
        if self._stage is None or seconds < self._next_seconds:
            return
        line = f"{self._command}: {self._stage}, {seconds:.0f} s"
        if os.isatty(STDERR_DESCRIPTOR):
            self._line_width = max(self._line_width, len(line))
            _write_stderr(f"\r{line.ljust(self._line_width)}\r")
        else:
            self._next_seconds = seconds + LOG_INTERVAL_SECONDS
            _write_stderr(f"{line}\n")

    @contextmanager
    def activate(self) -> Iterator[None]:
        # A thread would rule out forking the workers, and Windows has neither fork nor the signal.
        has_signal = (
            sys.platform != "win32" and threading.current_thread() is threading.main_thread()
        )
        repeat_call = _repeat_on_signal if has_signal else _repeat_in_thread
        try:
            with use_progress_listener(self), repeat_call(self.refresh_line):
                yield
        finally:
            self.show_stage(None)


def _write_stderr(text: str) -> None:
    # Unbuffered, since a signal handler may interrupt a write to sys.stderr.
    with suppress(OSError):
        os.write(STDERR_DESCRIPTOR, text.encode())


@contextmanager
def _repeat_on_signal(function: Callable[[], None]) -> Iterator[None]:
    previous_handler = signal.signal(signal.SIGALRM, lambda *_: function())
    signal.siginterrupt(signal.SIGALRM, False)
    previous_timer = signal.setitimer(signal.ITIMER_REAL, TICK_SECONDS, TICK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *previous_timer)
        signal.signal(signal.SIGALRM, previous_handler)


@contextmanager
def _repeat_in_thread(function: Callable[[], None]) -> Iterator[None]:
    stopped = threading.Event()

    def repeat_call() -> None:
        while not stopped.wait(TICK_SECONDS):
            function()

    thread = threading.Thread(target=repeat_call, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
