"""The command line: arguments in, text out. Nothing slow is imported until a command runs."""

import atexit
import gc
import io
import json
import math
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from bayesfactor.cli.commands import build_parser
from bayesfactor.cli.options import format_flag
from bayesfactor.cli.progress_display import ProgressDisplay
from bayesfactor.errors import InputError
from bayesfactor.option_names import use_option_formatter

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130
ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def main(argv: Sequence[str] | None = None) -> int:
    _tune_process()
    try:
        with use_option_formatter(format_flag):
            return _run_command(argv)
    except InputError as error:
        message, status = f"error: {error}", BAD_INPUT
    except BrokenPipeError:
        # From a progress bar or a notice on standard error.
        message, status = "error: the output pipe was closed", BAD_INPUT
    except KeyboardInterrupt:
        message, status = "interrupted", INTERRUPTED
    with suppress(OSError):
        _write_stream(sys.stderr, f"bayesfactor: {message}\n")
    return status


def _run_command(argv: Sequence[str] | None) -> int:
    try:
        # argparse would ignore a failure to print the text of --help and --version.
        with redirect_stdout(io.StringIO()) as parser_output:
            options = vars(build_parser().parse_args(argv))
    except SystemExit:
        _print_output(parser_output.getvalue())
        raise
    command, as_json = options.pop("command"), options.pop("json", False)
    display = ProgressDisplay(command, partial(_print_input, sys.stderr if as_json else sys.stdout))
    with display.activate():
        result = getattr(import_module("bayesfactor"), command)(**options)
    report_path = Path(options["out"]) / "report.html" if options.get("out") else None
    if as_json:
        text = json.dumps(_replace_non_finite(result.to_dict()), indent=2)
    else:
        text = display.remove_shown_blocks(str(result))
        text += f"\n\nReport: {report_path}" if report_path else ""
    _print_output(f"{text}\n", report_path)
    return 0 if result.trusted else NOT_CONVERGED


def _print_input(stream: TextIO, text: str) -> None:
    # A failure is reported when the result is printed, after its files are written.
    with suppress(OSError):
        print(text, end="", file=stream, flush=True)


def _print_output(text: str, report_path: Path | None = None) -> None:
    try:
        _write_stream(sys.stdout, text)
    except OSError as error:
        location = f". The result is in {report_path}" if report_path else ""
        raise InputError(f"can't write to standard output: {error.strerror}{location}") from None


def _write_stream(stream: TextIO, text: str) -> None:
    try:
        print(text, end="", file=stream, flush=True)
    except OSError:
        # Otherwise Python flushes the buffer again at exit, and prints that failure too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _tune_process() -> None:
    # The matrices here are small, and idle BLAS threads would only burn processor time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching SciPy's and Matplotlib's objects for garbage, as they load and again at exit, would
    # take a quarter of a short command's time.
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Redirected on Windows, or under the C locale, the default encoding has no θ.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def _replace_non_finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
