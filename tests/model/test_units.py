"""Units, the notation VALUE±SIGMA UNIT, and settings."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesfactor.errors import InputError
from bayesfactor.model.data import Quantity
from bayesfactor.model.units import convert_unit, parse_measurement
from bayesfactor.study.overrides import Setting, parse_settings
from bayesfactor.tables.cells import parse_cells

QUANTITIES = {
    "length": Quantity("length", "m", aliases=("l",), above=0),
    "angle": Quantity("angle", "deg", above=-180, below=180),
    "temperature": Quantity("temperature", "K"),
}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize(
    ("unit_from", "unit_to", "expected"),
    [
        ("cm", "m", 0.02),
        ("in", "m", 0.0508),
        ("rad", "deg", 360 / math.pi),
        ("°", "deg", 2),
        ("Grad", "deg", 2),
        ("MS", "s", 0.002),
        ("µs", "s", 2e-6),
        ("cm/s²", "m/s^2", 0.02),
        ("cm s-2", "m/s**2", 0.02),
        ("1/ms", "Hz", 2000),
        ("°C", "K", 275.15),
        ("%", "", 0.02),
        ("apples", "apples", 2),
    ],
)
def test_convert_unit_scales_values(unit_from, unit_to, expected):
    assert convert_unit(2.0, unit_from, unit_to) == pytest.approx(expected)
    assert convert_unit(np.array([2.0]), unit_from, unit_to) == pytest.approx([expected])


def test_convert_unit_applies_no_offset_to_difference():
    assert convert_unit(9.0, "degF", "degC", difference=True) == pytest.approx(5)
    assert convert_unit(2.0, "K", "degC", difference=True) == pytest.approx(2)


@pytest.mark.parametrize(
    ("unit_from", "unit_to"),
    [
        ("s", "m"),
        ("deg", ""),
        ("", "rad"),
        ("%", "deg"),
        ("Hz", "rad/s"),
        ("9**9**9", "m"),
        ("m**9**9**9", "m"),
        ("m^9⁹⁹⁹⁹⁹⁹⁹⁹⁹", "m"),
        ("((((km^99)^99)^99)^99)^99", "m"),
        ("m/", "m"),
        ("(m", "m"),
        ("m" * 1000, "m"),
    ],
)
def test_convert_unit_incompatible_units_raise(unit_from, unit_to):
    with pytest.raises(InputError):
        convert_unit(1.0, unit_from, unit_to)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.95", (0.95, None, "")),
        ("12°", (12, None, "°")),
        ("−3e2 1/s", (-300, None, "1/s")),
        ("2eV", (2, None, "eV")),
        ("0,95+-0,001 m", (0.95, 0.001, "m")),
        ("(95 ± 0.1) cm", (95, 0.1, "cm")),
        ("0.95 m ± 1 mm", (0.95, 0.001, "m")),
        ("2 m ± 5%", (2, 0.1, "m")),
    ],
)
def test_parse_measurement_accepts_notations(text, expected):
    assert parse_measurement(text) == expected


@pytest.mark.parametrize(
    "text", ["", "m", "nan", "1e999", "1±", "±1", "1±-1", "1±2±3", "1.2.3", "1,234", "1 2", "1/2"]
)
def test_parse_measurement_invalid_notation_raises(text):
    with pytest.raises(InputError):
        parse_measurement(text)


@seeded
@given(
    value=st.floats(allow_nan=False, allow_infinity=False),
    error=st.none() | st.floats(min_value=0, allow_infinity=False),
    sign=st.sampled_from(["±", "+-", "+/-", " ± ", " +/- "]),
    unit=st.sampled_from(["", "m", "deg", "°", "m/s^2", "1/s", "kg m", "eV"]),
)
def test_parse_measurement_round_trips(value, error, sign, unit):
    text = f"{value!r}{'' if error is None else sign + repr(error)} {unit}"
    assert parse_measurement(text) == (value, error, unit)


@seeded
@given(st.text("0123456789.,eE+-±/*^() m°%", max_size=20) | st.text(max_size=20))
def test_parse_measurement_raises_only_input_error(text):
    try:
        value, error, unit = parse_measurement(text)
        convert_unit(value, unit, "m")
    except InputError:
        return
    assert math.isfinite(value)
    assert error is None or error >= 0


def test_parse_settings_converts_to_declared_units():
    given = {"length": "95±0.1 cm", "angle_err": 0.5, "temperature": "20±1 °C"}
    parsed = parse_settings(QUANTITIES, given)
    assert (parsed["length"].value, parsed["length"].error) == pytest.approx((0.95, 0.001))
    assert parsed["angle"] == Setting(None, 0.5)
    assert parsed["temperature"] == Setting(293.15, 1)


def test_parse_settings_merges_value_and_error():
    parsed = parse_settings(QUANTITIES, {"length_err": "1 mm", "length": "2"})
    assert parsed == {"length": Setting(2, 0.001)}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"lenght": "1"}, "Did you mean length?"),
        ({"L_err": "1"}, "Did you mean length_err?"),
        ({"length": "-1 m"}, "above 0 m"),
        ({"length": math.nan}, "above 0 m"),
        ({"length": "1 s"}, "can't convert s to m"),
        ({"angle_err": -1}, "not negative"),
        ({"angle_err": math.inf}, "finite"),
        ({"angle_err": "1±1"}, "one number"),
        ({"length": "1±0.1", "length_err": 0.2}, "twice"),
    ],
)
def test_parse_settings_invalid_input_raises(given, message):
    with pytest.raises(InputError, match=message):
        parse_settings(QUANTITIES, given)


@pytest.mark.parametrize(
    ("unit_from", "unit_to", "expected"),
    [
        *((unit, "K", 275.15) for unit in ["deg C", "℃", "° C", "ºC", "degrees Celsius", "C"]),
        *((unit, "m/s", 2) for unit in ["ms-1", "ms⁻¹", "ms^-1", "m s−1", "M/SEC"]),
        *((unit, "rad", math.radians(2)) for unit in ["Degrees", "Deg", "degs", "arcdeg"]),
        ("ms-1", "Hz", 2000),
        ("cms-2", "m/s^2", 0.02),
        ("Nm", "J", 2),
        ("kJ/kgK", "J/(kg K)", 2000),
        ("°/s", "rad/s", math.radians(2)),
        ("ML", "mL", 2),
        ("MV", "mV", 2),
        ("Ms", "ms", 2),
        ("PF", "pF", 2),
        ("gr", "g", 2),
        ("gm", "kg", 0.002),
        ("KPA", "Pa", 2000),
        ("MHz", "Hz", 2e6),
        ("MΩ", "ohm", 2e6),
        ("mW", "MW", 2e-9),
        ("kW", "MW", 0.002),
        ("megavolt", "V", 2e6),
        ("cts", "counts", 2),
    ],
)
def test_variant_spelling_is_converted(unit_from, unit_to, expected):
    assert convert_unit(2.0, unit_from, unit_to) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("unit_from", "unit_to"),
    [
        *[("ML", "L"), ("MV", "V"), ("MA", "A"), ("Ms", "s"), ("Mm", "m"), ("Mg", "kg")],
        *[("gr", "kg"), ("MHZ", "Hz"), ("PF", "F"), ("ML/s", "L/s"), ("L", "ML")],
    ],
)
def test_ambiguous_spelling_raises(unit_from, unit_to):
    with pytest.raises(InputError, match=r"is ambiguous; write \S+ or "):
        convert_unit(1.0, unit_from, unit_to)


@pytest.mark.parametrize(
    ("text", "value", "error"),
    [
        ("1 958", 1958, None),
        ("1\u202f958,5 ± 2", 1958.5, 2),
        ("1,234,567", 1234567, None),
        ("1,234.5", 1234.5, None),
        ("1.95(1)", 1.95, 0.01),
        ("1.5×10^-3", 0.0015, None),
        ("1,5 x 10⁻³", 0.0015, None),
        ("1:02.5", 62.5, None),
    ],
)
def test_cells_and_options_share_the_notation(text, value, error):
    cells = parse_cells([text])
    assert parse_measurement(text)[:2] == (value, error)
    assert (cells.values[0], None if cells.errors is None else cells.errors[0]) == (value, error)


def test_percent_error_is_never_taken_as_absolute():
    assert parse_settings(QUANTITIES, {"length": "2±5%"})["length"] == Setting(2, 0.1)
    unitless = {"n": Quantity("n")}
    for given_settings in ({"n_err": "5%"}, {"n": "2±5%"}):
        with pytest.raises(InputError, match="absolute error"):
            parse_settings(unitless, given_settings)
