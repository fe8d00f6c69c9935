"""From a table and options to a Dataset."""

import math
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from bayesfactor.datasets.options import ReadOptions
from bayesfactor.datasets.reader import read_dataset
from bayesfactor.errors import InputError
from bayesfactor.model.data import Quantity

pytestmark = pytest.mark.usefixtures("command_line_flags")

PENDULUM = {
    "angle": Quantity("angle", "deg", aliases=("amplitude", "theta", "θ"), above=-180, below=180),
    "period": Quantity("period", "s", aliases=("T", "time"), above=0, timed=True),
    "length": Quantity("length", "m", aliases=("L",), above=0),
}
PAIRS = "\n10,2.0\n-20,2.1\n30,2.2\n"
TRIPLES = "\n10,2.0,0.1\n-20,2.1,0.2\n30,2.2,0.3\n"
PLAIN = "angle (deg),period (s)" + PAIRS


@pytest.fixture
def read(tmp_path):
    def read(text, quantities=PENDULUM, observed="period", required=(), **options):
        path = tmp_path / "lab.csv"
        path.write_text(text, encoding="utf-8")
        return read_dataset(path, quantities, observed, ReadOptions(**options), required=required)

    return read


@pytest.mark.parametrize(
    ("heading", "seconds"),
    [
        ("Angle [°],Period [ms]", 1e-3),
        ("θ / °,T / ms", 1e-3),
        ("theta0_deg,period_ms", 1e-3),
        ("angle,period\ndeg,ms", 1e-3),
        ("Winkel in Grad,Dauer in ms", 1e-3),
        ("Initial amplitude (degrees),Mean period (sec)", 1),
        ("ANGLE,t", 1),
    ],
)
def test_read_dataset_matches_names_and_units(read, heading, seconds):
    data = read(heading + PAIRS)
    assert set(data.columns) == {"angle", "period"}
    assert data.columns["angle"].value == approx([10, -20, 30])
    assert data.columns["period"].value / seconds == approx([2.0, 2.1, 2.2])
    assert data.notes[0].startswith("Read 3 rows")


@pytest.mark.parametrize(
    ("heading", "owner", "scale"),
    [
        *((text, "period", 1) for text in ["δT", "ΔT", "dT", "u(T)", "σ_T", "T'", "±", "Terr"]),
        ("period_err", "period", 1),
        ("period (error)", "period", 1),
        ("T (ms)", None, 1),
        ("angle (rad)", None, 1),
        ("error in ms", "period", 1e-3),
        ("Uncertainty in T (ms)", "period", 1e-3),
        ("T error (%)", "period", 0.02),
        ("dtheta", "angle", 1),
        ("uncertainty (rad)", "angle", 180 / math.pi),
        *((text, None, 1) for text in ["T² (s²)", "error (%)", "t (s)", "bob size (cm)", "√L"]),
    ],
)
def test_read_dataset_classifies_third_column(read, heading, owner, scale):
    data = read(f"angle (deg),T (s),{heading}{TRIPLES}")
    errors = {name: m.error[0] for name, m in data.columns.items() if m.error is not None}
    assert errors == approx({owner: 0.1 * scale} if owner else {})
    assert set(data.columns) == {"angle", "period"}
    assert ("Not used: column 3" in " ".join(data.notes)) == (owner is None)


def test_read_dataset_parses_errors_in_cells_and_headers(read):
    data = read("angle (±0.5°),T (s)\n10,2.0±0.1\n20,2100 ± 200 ms\n")
    assert data.columns["angle"].error == approx([0.5, 0.5])
    assert data.columns["period"].value == approx([2.0, 2.1])
    assert data.columns["period"].error == approx([0.1, 0.2])


def test_read_dataset_selected_columns_keep_errors_and_units(read):
    text = "X,Y,X',Y'\n0.1,2000,0.01,5\n0.2,2100,0.02,5\n"
    data = read(text, columns={"angle": "X:rad", "period": "2:ms"})
    assert data.columns["angle"].error == approx(np.degrees([0.01, 0.02]))
    assert data.columns["period"].error == approx([0.005, 0.005])
    assert not data.columns["period"].shared


@pytest.mark.parametrize(
    "heading",
    [
        "angle,T,T,T,T,T,mean",
        "angle,T1,T2,T3,T4,T5,std",
        "angle,1st run,2nd run,3rd run,4th run,5th run,average",
        "angle,1,2,3,4,5,mean",
        "angle,Period (s),,,,,\n,Trial 1,Trial 2,Trial 3,Trial 4,Trial 5,Mean",
    ],
)
def test_read_dataset_stacks_trial_columns(read, heading):
    data = read(heading + "\n10,2.1,2.2,2.3,2.4,2.5,2.3\n20,3.1,3.2,3.3,3.4,3.5,3.3\n")
    assert data.columns["angle"].value.tolist() == [10] * 5 + [20] * 5
    assert data.columns["period"].value[3:7].tolist() == [2.4, 2.5, 3.1, 3.2]
    assert data.columns["period"].error is None
    assert np.diff(data.lines).tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0]


def test_read_dataset_handles_empty_cells(read):
    data = read("angle,T\n10,2.0\n,2.1\n20,n/a\n,2.3\n")
    assert data.columns["angle"].value.tolist() == [10, 10, 20]
    assert "missing on line 4" in " ".join(data.notes)


def test_read_dataset_divides_values_and_errors_by_periods(read):
    data = read(PLAIN, periods=10, settings={"period_err": "200 ms"})
    assert data.columns["period"].value == approx([0.2, 0.21, 0.22])
    assert data.columns["period"].error == approx([0.02] * 3)
    assert data.columns["angle"].value[0] == 10


@pytest.mark.parametrize("rows", ["3:4", "3:", "period=2.1:", "period=2100:2200 ms"])
def test_read_dataset_filters_rows(read, rows):
    assert read(PLAIN, rows=rows).lines.tolist() == [3, 4]


def test_read_dataset_shares_constant_input(read):
    with_default = PENDULUM | {"length": replace(PENDULUM["length"], value=0.5, error=0.01)}
    inherited = read(PLAIN, with_default)
    for data in (
        read(PLAIN, settings={"length": "50±1 cm"}),
        read("L (cm),dL,T\n50,1,2.0\n50,1,2.1\n"),
        read("L (cm),dL,T\n50,1,2.0\n,,2.1\n"),
        inherited,
    ):
        length = data.columns["length"]
        assert length.shared and length.value.shape == length.error.shape == ()
        assert (length.value, length.error) == approx((0.5, 0.01))
    assert "length = 0.5 m, the study's default." in inherited.notes


def test_read_dataset_accepts_names_resembling_errors_or_formulas():
    quantities = {name: Quantity(name) for name in ("sigma", "log_t", "d")}
    table = {"sigma": [1, 2], "sigma_err": [0.1, 0.2], "log_t": [3, 4], "d": 5}
    data = read_dataset(table, quantities, "sigma", ReadOptions(), required=quantities)
    assert data.columns["sigma"].error.tolist() == [0.1, 0.2]
    assert data.columns["log_t"].value.tolist() == [3, 4]
    assert data.columns["d"].shared


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            PAIRS,
            {},
            "--column length=NUMBER:UNIT and --column period=NUMBER:UNIT",
        ),
        ("0.1,2.0\n0.2,2.1\n", {}, "It has column 1 (0.1, 0.2, …); column 2"),
        ("X,period" + PAIRS, {}, "no column for angle"),
        ("angle,T\n0.1,2.0\n0.2,2.1\n", {}, "--column angle=1:rad or --column angle=1:deg"),
        ("angle (rad),T" + PAIRS, {}, "line 2, column 1 'angle (rad)': '10' is impossible in rad"),
        ("angle,period (kg)" + PAIRS, {}, "'kg' is not a unit of period"),
        ("angle,T\n10,2.0\n20,2100 ms\n", {}, "other cells have none"),
        ("angle,T (s)\n10,2.0\n20,2.1x\n", {}, "line 3, column 2"),
        ("angle,Time for 10 swings" + PAIRS, {}, "--periods 10"),
        ("angle,T20" + PAIRS, {}, "--periods 20"),
        ("theta1,T,theta2" + TRIPLES, {}, "--column angle=1"),
        (PLAIN + ",2.3\n", {}, "line 5, column 1"),
        ("angle,T,dT" + TRIPLES + "40,2.3,0\n", {}, "--column period_err=none"),
        ("L,T\n1,2.0\n2,2.8\n", {"settings": {"length": 1}}, "given twice"),
        (PLAIN, {"required": ["length"]}, "no column for length"),
        (PLAIN, {"settings": {"period": 2}}, "period_err"),
        (PLAIN, {"columns": {"period": "7"}}, "there is no column '7'"),
        (PLAIN, {"columns": {"period": "2:kg"}}, "can't convert kg to s"),
        (PLAIN, {"columns": {"period": "2", "angle": "2"}}, "already used"),
        ("a,T,b" + TRIPLES, {"columns": {"period_err": "1,3"}}, "don't pair up"),
        (PLAIN, {"periods": 0}, "--periods must be above 0"),
        (PLAIN, {"rows": "2.5:3"}, "NAME=LOW:HIGH"),
        (PLAIN, {"rows": "angle=50:60"}, "runs from -20 to 30"),
    ],
)
def test_read_dataset_invalid_input_raises(read, text, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, **options)


PIECES = ["angle", "T", "L", "err", "mean", "(s)", "°", "1", "2.5", "±", "#", '"', "-", ":", "/"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    start=st.sampled_from(["", "angle,T\n", PLAIN, "angle T dT\n10 2 1\n"]),
    pieces=st.lists(st.sampled_from([*PIECES, *",,,;\t \n\n"]), max_size=25),
)
def test_read_dataset_raises_only_input_error(tmp_path_factory, start, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(start + "".join(pieces), encoding="utf-8")
    try:
        data = read_dataset(path, PENDULUM, "period", ReadOptions())
    except InputError:
        return
    assert data.columns["period"].value.shape == (data.row_count,)
    assert all(np.isfinite(measured.value).all() for measured in data.columns.values())


def test_read_dataset_in_declared_units_avoids_slow_imports():
    script = (
        "import sys; from bayesfactor.datasets.reader import Quantity, ReadOptions, read_dataset;"
        "read_dataset({'Time (sec)': [1, 2]}, {'time': Quantity('time', 's')}, 'time', "
        "ReadOptions());"
        "assert not {'pint', 'pandas', 'python_calamine'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


COUNTED = "angle (deg),number of swings,total time (s)\n10,10,20\n20,20,42\n30,5,11\n"


def test_read_dataset_takes_period_counts_from_column(read):
    for options in ({}, {"periods": 10}):
        with pytest.raises(InputError, match="Say --column periods=2 if"):
            read(COUNTED, **options)
    period = read(COUNTED, columns={"periods": "2"}, settings={"period_err": 0.2}).columns["period"]
    assert (period.value, period.error) == (approx([2, 2.1, 2.2]), approx([0.02, 0.01, 0.04]))
    assert read(COUNTED, columns={"periods": "none"}).columns["period"].value[1] == 42
    with pytest.raises(InputError, match=r"line 4, column 2 .*'0' is no number of periods"):
        read(COUNTED.replace(",5,", ",0,"), columns={"periods": "2"})


@pytest.mark.parametrize(
    "text",
    [
        "N,angle (deg),T (s)\n1,10,2.0\n2,20,2.1\n3,30,2.2\n",
        "swings,angle (deg),time (s),period (s)\n10,10,20,2.0\n20,20,42,2.1\n5,30,11,2.2\n",
        ",Time of 10 swings (s),,\nangle (deg),trial 1,trial 2,period (s)\n"
        "10,20,20,2.0\n20,21,21,2.1\n30,22,22,2.2\n",
    ],
)
def test_read_dataset_accepts_already_divided_periods(read, text):
    assert read(text).columns["period"].value == approx([2, 2.1, 2.2])


@pytest.mark.parametrize(
    ("heading", "count"),
    [("half period (s)", "0.5"), ("T/2 (s)", "0.5"), ("Durée de 10 périodes (s)", "10")],
)
def test_read_dataset_period_count_in_header_raises(read, heading, count):
    with pytest.raises(InputError, match=f"Say --periods {count} if"):
        read(f"angle (deg),{heading}{PAIRS}")


def test_read_dataset_does_not_suggest_incompatible_column(read):
    with pytest.raises(InputError, match="--column period=NUMBER"):
        read("angle (deg),frequency (Hz)" + PAIRS)


def test_read_dataset_reads_trials_below_input_values(read):
    columns = read("Trial,5°,10°,15°\n1,2.0,2.1,2.2\n2,2.3,2.4,2.5\n").columns
    assert columns["angle"].value == approx([5, 5, 10, 10, 15, 15])
    assert columns["period"].value == approx([2.0, 2.3, 2.1, 2.4, 2.2, 2.5])
