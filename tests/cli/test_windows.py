"""What differs on Windows, or with a user's own settings, reproduced on any system."""

import io
import sys
from pathlib import Path

import matplotlib
import pytest

import bayesfactor as bf
from bayesfactor.api.result import CommandResult, format_command
from bayesfactor.report.document import Report
from bayesfactor.report.plot import Plot
from bayesfactor.storage.output_directory import open_output_directory, sanitize_filename


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("cp1252", "chi² >= 1 ± 2, theta0 s^-1 ?"),
        ("ascii", "chi^2 >= 1 +/- 2, theta0 s^-1 ?"),
        ("utf-8", "χ² ≥ 1 ± 2, θ₀ s⁻¹ 秒"),
    ],
)
def test_result_prints_in_any_encoding(encoding, expected, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    print(CommandResult(Report("", ["χ² ≥ 1 ± 2, θ₀ s⁻¹ 秒"], [], "")), end="", flush=True)
    assert stream.buffer.getvalue().decode(encoding) == expected


@pytest.mark.parametrize("name", ["aux", "con", "nul", "prn", "com1", "lpt9"])
def test_device_name_is_not_a_file_name(name):
    assert sanitize_filename(name).startswith(f"{name}_")
    assert sanitize_filename(f"{name}x") == f"{name}x"


def test_locked_result_is_reported_before_any_work(tmp_path, monkeypatch):
    with open_output_directory(tmp_path) as directory:
        directory.commit_result("first", {"summary.csv": "old"})

    def raise_sharing_violation(path, target):
        raise PermissionError(13, "The file is being used by another process", str(path))

    monkeypatch.setattr(Path, "replace", raise_sharing_violation)
    with pytest.raises(bf.InputError, match=r"summary\.csv.*close it"):
        open_output_directory(tmp_path).__enter__()
    assert (tmp_path / "summary.csv").read_text() == "old"


def test_command_has_double_quotes_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    command = format_command("fit", r"lab\a.csv", formula={"p": "x^2"}, set={"L": "1 m"})
    assert command == r'bayesfactor fit lab\a.csv --formula "p=x^2" --set "L=1 m"'


def test_user_matplotlib_settings_do_not_change_a_figure():
    def render_png():
        return Plot("plot", "", lambda figure: figure.subplots().plot([1e6, 3e6], [0, -1])).png

    settings = {"text.usetex": True, "axes.formatter.use_mathtext": True, "savefig.dpi": 20}
    expected = render_png()
    with matplotlib.rc_context(settings | {"text.color": "white", "axes.facecolor": "black"}):
        assert render_png() == expected
        assert matplotlib.rcParams["text.usetex"]
