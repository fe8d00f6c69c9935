"""The output directory: ownership, archiving of earlier results, and interruptions."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

import bayesfactor as bf
from bayesfactor import InputError
from bayesfactor.cli import main
from bayesfactor.report.plot import Plot
from bayesfactor.storage.atomic import write_atomically
from bayesfactor.storage.manifest import MANIFEST, UNFINISHED
from bayesfactor.storage.output_directory import (
    INPUT_DIGEST,
    open_output_directory,
    sanitize_filename,
)

FIRST = {"report.html": "first", "fit.png": "first", "chains/a.h5": "first"}
SECOND = {"report.html": "second", "corner.png": "second", "chains/b.h5": "second"}
LINE_STUDY = {
    "observed": "y",
    "quantities": {"x": {}, "y": {}},
    "parameters": {"a": {"prior": {"mean": 0, "sd": 5}}},
    "models": {"line": "a * x", "flat": "a"},
}
LINE_DATA = {"x": [1, 2, 3], "y": [1.1, 1.9, 3.0], "y_err": 0.1}


@pytest.fixture
def blank_figures(monkeypatch):
    monkeypatch.setattr(Plot, "_render", lambda *_, **__: b"figure")


def commit_result(path, input_digest, files):
    with open_output_directory(path, files) as directory:
        directory.commit_result(input_digest, files)


def read_result(root):
    paths = [*root.glob("[!.]*.*"), *root.glob("chains/**/[!.]*.*"), *root.glob("cells/**/*.json")]
    return {path.relative_to(root).as_posix(): path.read_text("latin-1") for path in paths}


def test_foreign_files_are_not_replaced_read_or_moved(tmp_path):
    commit_result(tmp_path, "1", FIRST)
    foreign = {"notes.csv": "foreign", "chains/notes.txt": "foreign"}
    for name, content in foreign.items():
        (tmp_path / name).write_text(content)
    with open_output_directory(tmp_path) as directory:
        with pytest.raises(InputError, match=r"notes\.csv was not written by"):
            directory.commit_result("2", {"notes.csv": "ours"})
        assert directory.files.read_file("notes.csv") is None
    commit_result(tmp_path, "2", SECOND)
    assert read_result(tmp_path) == SECOND | foreign
    assert read_result(tmp_path / "previous/1") == FIRST
    (tmp_path / "fit.png").write_text("foreign")
    with pytest.raises(InputError, match="not written by"):
        commit_result(tmp_path, "1", FIRST)


def test_nested_result_is_not_archived(tmp_path):
    commit_result(tmp_path, "1", FIRST)
    commit_result(tmp_path / "inspect", "3", FIRST)
    commit_result(tmp_path, "2", SECOND)
    assert read_result(tmp_path / "inspect") == FIRST


def test_result_without_input_digest_is_archived(tmp_path):
    commit_result(tmp_path, "1", FIRST)
    (tmp_path / INPUT_DIGEST).unlink()
    commit_result(tmp_path, "1", SECOND)
    assert read_result(tmp_path / "previous/1") == FIRST


def test_kill_at_any_rename_neither_mixes_nor_loses_results(tmp_path, monkeypatch):
    output, snapshot_indices = tmp_path / "out", itertools.count()
    commit_result(output, "1", FIRST)

    def snapshot_before(operation):
        def wrapper(*arguments, **options):
            shutil.copytree(output, tmp_path / f"kill-{next(snapshot_indices)}")
            return operation(*arguments, **options)

        return wrapper

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, snapshot_before(getattr(os, name)))
        commit_result(output, "2", SECOND)
    recovered_states = set()
    for snapshot in tmp_path.glob("kill-*"):
        visible = read_result(snapshot)
        assert len(set(visible.values())) <= 1
        assert "report.html" not in visible or visible in (FIRST, SECOND)
        with open_output_directory(snapshot):
            archives = [read_result(path) for path in snapshot.glob("previous/*")]
        assert (read_result(snapshot), archives) in [(FIRST, []), (SECOND, [FIRST])]
        recovered_states.add(len(archives))
    assert recovered_states == {0, 1}


def test_failed_write_keeps_earlier_result(tmp_path, monkeypatch):
    commit_result(tmp_path, "1", FIRST)

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        commit_result(tmp_path, "2", SECOND)
    assert read_result(tmp_path) == FIRST
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["chains"]


def test_content_is_synced_before_rename(tmp_path, monkeypatch):
    path, states = tmp_path / "a.txt", []
    monkeypatch.setattr(
        os, "fsync", lambda fd: states.append((os.fstat(fd).st_size, path.exists()))
    )
    write_atomically(path, "four")
    assert states == [(4, False)]


@pytest.mark.usefixtures("blank_figures")
def test_changed_input_archives_result(tmp_path, capsys):
    options = {"study": LINE_STUDY, "out": tmp_path}
    for _ in range(2):
        bf.compare(LINE_DATA, **options)
    assert not (tmp_path / "previous").exists()
    first = read_result(tmp_path)
    other_data = LINE_DATA | {"y": [2.1, 3.9, 6.0]}
    bf.compare(other_data, **options)
    assert str(tmp_path / "previous/1") in capsys.readouterr().err
    assert read_result(tmp_path / "previous/1") == first
    bf.fit(other_data, **options)
    assert [path.name for path in tmp_path.glob("chains/*.h5")] == ["line.h5"]
    assert read_result(tmp_path / "previous/2").keys() == first.keys()


@pytest.mark.usefixtures("blank_figures")
def test_extended_sweep_archives_result_and_reuses_cells(tmp_path, monkeypatch):
    options = {"timers": {"gate": 0.02}, "precision_map": False, "jobs": 1, "out": tmp_path}
    bf.sweep(largest=3, **options)
    monkeypatch.setattr("bayesfactor.fitting.problem.VERSION", "99")
    assert bf.sweep(largest=3.0, **options).reused == 0
    assert not (tmp_path / "previous").exists()
    first = read_result(tmp_path)
    assert bf.sweep(largest=4, **options).reused == 2
    assert read_result(tmp_path / "previous/1") == first
    assert len(list(tmp_path.glob("chains/**/*.h5"))) == 6
    assert bf.sweep(largest=2, **options).reused == 1
    assert len(list(tmp_path.glob("chains/**/*.h5"))) == 2


@pytest.mark.parametrize(
    ("name", "arguments"), [(".", ["reproduce"]), ("power", ["sweep", "--replicates", "1000"])]
)
def test_remaking_checked_in_results_archives_nothing(name, arguments, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bayesfactor.design.runner.load_cached_results", interrupt)
    main([*arguments, "--jobs", "1", "--out", str(tmp_path)])
    checked_in = Path(__file__).parents[2] / "results" / name / INPUT_DIGEST
    assert checked_in.read_text() == (tmp_path / INPUT_DIGEST).read_text()


def test_second_writer_raises_until_lock_is_released(tmp_path):
    with open_output_directory(tmp_path):
        (tmp_path / UNFINISHED).write_text("being written")
        with pytest.raises(InputError, match="another"), open_output_directory(tmp_path, ["a"]):
            pass
        assert (tmp_path / UNFINISHED).exists()
    with open_output_directory(tmp_path, ["a"]):
        assert not (tmp_path / UNFINISHED).exists()


def test_truncated_manifest_keeps_later_files_owned(tmp_path):
    commit_result(tmp_path, "1", FIRST)
    with (tmp_path / MANIFEST).open("a") as manifest:
        manifest.write("\ncurv")
    for content in ("old", "new"):
        commit_result(tmp_path, "1", {"curves.csv": content})
    assert (tmp_path / "curves.csv").read_text() == "new"


@pytest.mark.parametrize("name", ["chains", "previous"])
def test_file_named_like_subdirectory_raises_before_work(tmp_path, name):
    (tmp_path / name).write_text("foreign")
    with pytest.raises(InputError, match=name), open_output_directory(tmp_path, ["chains/a/b.h5"]):
        pass


def test_sanitize_filename_gives_distinct_relative_names():
    names = [
        sanitize_filename(text) for text in ("gate", "Gate", "../gate", "gate/", "", "é", "g" * 300)
    ]
    assert len({name.lower() for name in names}) == len(names)
    assert all(len(name) < 50 and not set(name) & set("/.") for name in names)
