"""The consistency of a study's declared units with its formulas."""

import subprocess
import sys

import numpy as np
import pytest

import bayesfactor as bf
from bayesfactor.study.loader import list_built_in_studies
from bayesfactor.study.unit_check import check_units


def load_study(formula, quantities, parameters, **sections):
    """Units are given as "NAME:UNIT NAME:UNIT". The first quantity is the observed one."""

    def parse_units(text, **keys):
        pairs = (item.partition(":") for item in text.split())
        return {name: {"unit": unit, **keys} for name, _, unit in pairs}

    return bf.load_study(
        {
            "observed": next(iter(parse_units(quantities))),
            "quantities": parse_units(quantities),
            "parameters": parse_units(parameters, prior={"mean": 0, "sd": 1}),
            "models": {"model": formula},
            **sections,
        }
    )


@pytest.mark.parametrize(
    ("formula", "quantities", "parameters"),
    [
        ("m * g / k", "x:m m:kg g:m/s^2", "k:N/m"),
        ("m * g / k", "x:cm m:kg g:m/s^2", "k:N/cm"),
        ("m * g / k", "x:mm m:g g:m/s^2", "k:N/m"),
        ("m / 1000 * g / k * 100", "x:cm m:g g:m/s^2", "k:N/m"),
        ("m * 1e-3 * 9.81 / k", "x:m m:g", "k:N/m"),
        ("m * 981 / k", "x:cm m:g", "k:dyn/cm"),
        ("m * 9.81 / k", "x:cm m:kg", "k:N/cm"),
        ("a / 100 + b", "x:m a:cm", "b:m"),
        ("gain * x + b", "y:mV x:V", "gain:mV/V b"),
        ("rate * t", "volume:mL t:s", "rate"),
        ("a + b * t", "y:% t:min", "a b"),
        ("100 * x / x0", "y:% x:m", "x0:m"),
        ("V0 * exp(-t / (R * C))", "V:V t:ms R:kohm", "V0:V C:uF"),
        ("room + excess * exp(-t / tau)", "T:degC t:min room:°C", "excess:K tau:min"),
        ("room + offset", "T:degC room:degC", "offset:K"),
        ("room + 273.15 + A * t", "T:K t:s room:degC", "A:K/s"),
        ("R0 * (1 + alpha * (T - 20))", "R:ohm T:degC", "R0:ohm alpha:1/degC"),
        ("A * exp(-E / (8.314 * (T + 273.15)))", "k:1/s T:degC", "A:1/s E:J/mol"),
        ("N0 * 2^(-20 * (n - 1) / half)", "N:counts n", "N0 half:s"),
        ("A * sin(2 * pi * f * t + phase)", "x:cm t:s", "A:cm f:Hz phase:deg"),
        ("A * x^n", "y:cm x:g", "A:cm n"),
        ("a + b * log(p)", "y:mV p:kPa", "a:mV b:mV"),
        ("mu * N * I / L", "B:T N:turns I:A L:m", "mu:H/m"),
        ("A * max(t - 1, 0)", "y:a.u. t:ms", "A:a.u./ms"),
        ("v * t", "x:km t:h", "v:km/h"),
        ("L * sqrt(1 - (v / c)^2)", "x:cm v:km/s c:km/s", "L:cm"),
        (lambda m, g, k: m * g / k, "x:m m:kg g:m/s^2", "k:N/m"),
        (lambda t, A, tau: A * np.exp(-t / tau), "y:% t:min", "A:% tau:min"),
        (lambda t, rate: rate * t, "x:mL t:min", "rate:mL/min"),
    ],
)
def test_consistent_units_are_unchanged(formula, quantities, parameters):
    assert load_study(formula, quantities, parameters).notes == ()


@pytest.mark.parametrize(
    ("formula", "quantities", "parameters", "expected"),
    [
        ("m * g / k", "x:cm m:g g:m/s^2", "k:N/m", "m in kg and x in m"),
        ("m * 9.81 / k", "x:cm m:g", "k:N/m", "m in kg and x in m"),
        ("m * 9.81 / k", "x:cm m:kg", "k:N/m", "x in m"),
        ("2 * pi * sqrt(L / g)", "T:s L:cm", "g:m/s^2", "L in m"),
        ("0.5 * m * v^2", "E:J v:m/s", "m:g", "m in kg"),
        ("A * exp(-t / tau)", "V:V t:s", "A tau:ms", "tau in s"),
        ("A * (1 + b * x)", "y:m x:cm", "A:m b:1/m", "x in m"),
        ("mu * g * t^2 / 2", "x:cm t:s g:m/s^2", "mu", "x in m"),
        ("R * I", "V:V I:mA", "R:ohm", "I in A"),
        ("omega * t", "angle:deg t:s", "omega:deg/s", "omega in rad/s"),
        ("A * sin(a)", "y:V a:mrad", "A:V", "a in rad"),
        ("A * log(x / x0)", "y:V x:cm", "A:V x0:m", "x in m"),
        ("x / x0", "strain x:mm", "x0:m", "x in m"),
        ("b * x", "y:m x:m", "b scatter:mm", "scatter in m"),
        (lambda m, g, k: m * g / k, "x:cm m:g g:m/s^2", "k:N/m", "m in kg and x in m"),
    ],
)
def test_inconsistent_scales_raise(formula, quantities, parameters, expected):
    with pytest.raises(bf.InputError, match=f"are inconsistent .* Declare {expected},"):
        load_study(formula, quantities, parameters)


def test_definition_carries_its_unit():
    with pytest.raises(bf.InputError, match=r"models\.model: the units in x = 2 \* linear"):
        load_study("2 * linear", "x:cm F:N", "k:N/m", definitions={"linear": "F / k"})


def test_unit_of_wrong_dimension_is_removed():
    study = load_study("m * g / k", "x:m m:kg g:m/s^2", "k:N")
    assert study.get_unit("k") == ""
    assert "no unit is printed for k" in study.notes[0]


@pytest.mark.parametrize("unit", ["Degrees", "Deg", "degs", "arcdeg", "°", "º"])
def test_every_spelling_of_degrees_reaches_formulas_in_radians(unit):
    curve = load_study("A * cos(a)", f"y:V a:{unit}", "A").build_mean_function("model", ["a"])
    assert curve({"a": np.array(60.0), "A": 2.0}) == pytest.approx(1)


def test_second_conversion_to_radians_raises():
    with pytest.raises(bf.InputError, match="Remove the factor pi/180"):
        load_study("A * cos(a * pi / 180)", "y:V a:deg", "A")


@pytest.mark.parametrize("name", list_built_in_studies())
def test_built_in_study_is_consistent(name):
    assert check_units(bf.load_study(name)).notes == ()


def test_si_study_does_not_import_pint():
    script = (
        "import sys, bayesfactor as bf; from bayesfactor.study.unit_check import check_units;"
        "check_units(bf.load_study('pendulum')); assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("formula", "quantities", "parameters"),
    [
        ("room + A * exp(-t)", "T:K t room:degC", "A:K"),
        ("room + A * exp(-t)", "T:degC t room:K", "A:K"),
        ("b * (T - T0)", "V:V T:degC", "b:V/K T0:K"),
    ],
)
def test_mixed_temperature_scales_raise(formula, quantities, parameters):
    with pytest.raises(bf.InputError, match="temperatures in degC and in K"):
        load_study(formula, quantities, parameters)
