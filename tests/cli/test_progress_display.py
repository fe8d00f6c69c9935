"""A command prints what it read before the work, and its progress during the work."""

import threading

import pytest

from bayesfactor.api import compare
from bayesfactor.cli import main, progress_display
from bayesfactor.progress import report_stage


@pytest.mark.parametrize("as_json", [False, True])
def test_input_is_printed_once_and_before_sampling(as_json, tmp_path, monkeypatch, capsys):
    compare_models, early_outputs = compare.compare_models, []

    def record_output(*arguments, **options):
        early_outputs.append(capsys.readouterr())
        return compare_models(*arguments, **options)

    monkeypatch.setattr(compare, "compare_models", record_output)
    arguments = ["compare", "--study", "water-clock", "--tol", "0.1", "--out", str(tmp_path)]
    assert main(arguments + ["--json"] * as_json) == 0
    ((early_stdout, early_stderr),) = early_outputs
    assert (early_stderr if as_json else early_stdout).startswith("Read 25 rows")
    stdout = capsys.readouterr().out
    assert early_stdout + stdout[0] == "{" if as_json else "Read 25 rows" not in stdout


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_stage_is_shown_without_any_call_from_the_work(platform, monkeypatch):
    lines, is_shown = [], threading.Event()
    monkeypatch.setattr(progress_display.sys, "platform", platform)
    monkeypatch.setattr(progress_display, "DELAY_SECONDS", 0)
    monkeypatch.setattr(
        progress_display, "_write_stderr", lambda text: (lines.append(text), is_shown.set())
    )
    thread_count = threading.active_count()
    with progress_display.ProgressDisplay("fit", print).activate():
        report_stage("sampling")
        assert is_shown.wait(timeout=60)
        # Workers are forked only from a process with one thread.
        assert threading.active_count() == thread_count + (platform == "win32")
    assert "fit: sampling" in lines[0]
