"""A column of readings of one value, for `--infer`."""

from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats

import bayesfactor as bf
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.study.loader import EXPERIMENTS
from bayesfactor.tables import table

READINGS = [5.6, 5.8, 5.7, 5.9, 5.5, 5.8]


def write_table(directory, readings):
    """The water clock's 25 rolls, with the readings beside the first few."""
    _, header, *rolls = (EXPERIMENTS / "water-clock.csv").read_text(encoding="utf-8").splitlines()
    cells = [*readings, *[""] * len(rolls)]
    lines = [f"{header},angle (deg)", *map("{},{}".format, rolls, cells)]
    (directory / "rolls.csv").write_text("\n".join(lines))
    return directory / "rolls.csv"


def read_pooled_angle(path, settings=None):
    study = bf.load_study("water-clock")
    return load_dataset(study, path, ReadOptions(settings=settings), ["angle"]).columns["angle"]


def test_pooling_skips_blanks_and_uses_student_t_error(tmp_path):
    angle = read_pooled_angle(write_table(tmp_path, READINGS))
    posterior = stats.t(len(READINGS) - 1, np.mean(READINGS), stats.sem(READINGS))
    assert angle.shared
    assert (angle.value, angle.error) == pytest.approx((posterior.mean(), posterior.std()), 1e-12)


def test_pooling_applies_stated_error_to_each_reading(tmp_path):
    angle = read_pooled_angle(write_table(tmp_path, READINGS[:2]), {"angle_err": "0.2 deg"})
    assert (angle.value, angle.error) == pytest.approx((5.7, 0.2 / 2**0.5), 1e-12)


@pytest.mark.parametrize(
    ("readings", "settings", "message"),
    [
        (READINGS[:3], None, "too few"),
        ([5, 10, 15, 20], None, "differ too much"),
        (READINGS, {"angle_err": 0.01}, "differ too much"),
    ],
)
def test_pooling_inconsistent_readings_raise(readings, settings, message, tmp_path):
    with pytest.raises(bf.InputError, match=message):
        read_pooled_angle(write_table(tmp_path, readings), settings)


def test_pooling_reads_the_file_once(tmp_path):
    with patch.object(table, "read_grids", wraps=table.read_grids) as read_grids:
        read_pooled_angle(write_table(tmp_path, READINGS))
    assert read_grids.call_count == 1


def test_fit_infers_angle_from_pooled_readings(tmp_path):
    path = write_table(tmp_path, READINGS)
    result = bf.fit(path, study="water-clock", infer="angle")
    # The rolls fix only g sin θ, so the readings alone decide the angle.
    actual, angle = result.run.posterior["angle"], read_pooled_angle(path)
    assert actual.mean() == pytest.approx(angle.value, abs=0.2 * angle.error)
    assert actual.std() == pytest.approx(angle.error, rel=0.15)
    assert "the mean of the 6 readings" in result.report.html()
