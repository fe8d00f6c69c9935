"""Unwritable standard output, and damaged or doubly opened checkpoints."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import bayesfactor as bf


def open_closed_pipe():
    read_end, write_end = os.pipe()
    os.close(read_end)
    return os.fdopen(write_end, "w")


def open_full_device():
    if not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    return Path("/dev/full").open("w")


@pytest.mark.parametrize("open_output", [open_closed_pipe, open_full_device])
@pytest.mark.parametrize("command", ["--help", "new"])
def test_main_reports_unwritable_stdout_in_one_line(open_output, command, tmp_path):
    arguments = [sys.executable, "-m", "bayesfactor", command, tmp_path / "study.toml"]
    with open_output() as output:
        process = subprocess.run(arguments, stdout=output, stderr=subprocess.PIPE, text=True)
    (line,) = process.stderr.splitlines()
    assert "can't write to standard output" in line
    assert process.returncode == 2


def compute_log_likelihood(points):
    return -0.5 * points[:, 0] ** 2


def run_evidence(path, log_likelihood=compute_log_likelihood):
    priors = {"x": stats.uniform(-10, 20)}
    return bf.evidence(log_likelihood, priors, vectorized=True, tol=0.1, seed=0, checkpoint=path)


@pytest.mark.parametrize("byte_count", [1, 100, 4096, 5000])
def test_checkpoint_truncation_raises(tmp_path, byte_count):
    path = tmp_path / "run.db"
    run_evidence(path)
    os.truncate(path, path.stat().st_size - byte_count)
    with pytest.raises(bf.InputError, match=r"is damaged.*start afresh"):
        run_evidence(path)


def test_checkpoint_corruption_never_changes_result(tmp_path):
    path = tmp_path / "run.db"
    expected = run_evidence(path).log_z
    original, messages = path.read_bytes(), []
    header_offsets = [*range(0, 120, 8), *range(3800, 4120, 16)]
    for offset in [*header_offsets, *np.linspace(4200, len(original) - 4, 60, dtype=int)]:
        path.write_bytes(original[:offset] + b"\xa5" * 4 + original[offset + 4 :])
        try:
            assert run_evidence(path).log_z == expected
        except bf.InputError as error:
            messages.append(str(error))
    assert any("checksum" in message for message in messages)
    assert not any("\n" in message for message in messages)


@pytest.mark.parametrize("is_resumed", [False, True])
def test_checkpoint_in_use_raises_and_leaves_run_intact(tmp_path, is_resumed):
    path = tmp_path / "run.db"
    expected = run_evidence(path if is_resumed else None).log_z

    def start_second_run(points):
        with pytest.raises(bf.InputError, match="another run has it open"):
            run_evidence(path)
        return compute_log_likelihood(points)

    assert run_evidence(path, start_second_run).log_z == expected
    assert run_evidence(path).log_z == expected
