"""The parts of a report that explain it: formulas, odds, digits, the band and the failing angle."""

import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import bayesfactor as bf
from bayesfactor.formatting import format_numerical_estimate, format_unit
from bayesfactor.report.fitting.figures import (
    BAND_PROBABILITY,
    FIXED_MARGINS,
    MAX_DRAW_COUNT,
    compute_credible_band,
)
from bayesfactor.report.fitting.odds import format_odds
from bayesfactor.report.mathml import typeset_equation
from bayesfactor.report.plot import Plot


def flatten_mathml(element):
    """Return the text of `element`, with braces around each part that its layout groups."""
    parts = [flatten_mathml(child) for child in element]
    layouts = {"mfrac": "{%s}/{%s}", "msup": "%s^{%s}", "msub": "%s_%s"}
    if element.tag in layouts:
        return layouts[element.tag] % tuple(parts)
    text = " " if element.tag == "mspace" else (element.text or "") + "".join(parts)
    return f"√{{{text}}}" if element.tag == "msqrt" else text


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a - (b - c)", "a−(b−c)"),
        ("(a + b) * c / (d * e)", "{(a+b) c}/{d e}"),
        ("-a^2 + (-a)^2", "−a^{2}+(−a)^{2}"),
        ("(a / b)^2 + (a^b)^c", "({a}/{b})^{2}+(a^{b})^{c}"),
        ("-a * b - -c", "−a b−(−c)"),
        ("2 * (1 / 2) * 3", "2·{1}/{2}·3"),
        ("2 * pi * sqrt(length / g)", "2 π √{{L}/{g}}"),
        ("tau_1 * sin(theta0)^2", "τ_1 sin^{2}(θ_0)"),
        ("a * expm1(-x) + log1p(-x)", "a (exp(−x)−1)+ln(1−x)"),
        ("half_life * x", "half_life·x"),
        ("abs(x) * 2.5e-7", "|x|·2.5×10^{−7}"),
    ],
)
def test_typeset_formula_keeps_its_meaning(formula, expected):
    element = ElementTree.fromstring(typeset_equation("y", formula, {"length": "L"}))
    assert flatten_mathml(element) == f"y={expected}"


def test_typeset_formula_escapes_symbols():
    assert "<b" not in typeset_equation("y", "x", {"x": "<b"})


@pytest.mark.parametrize(
    ("odds", "expected"),
    [(1.04, "about 1 to"), (3.14, "about 3.1 to"), (24_343, "about 24,000 to"), (1e300, "million")],
)
def test_format_odds_rounds_to_two_digits(odds, expected):
    assert expected in format_odds(math.log(odds))


def test_numbers_and_units_are_formatted_for_reading():
    assert format_numerical_estimate(12.3252, 0.0098) == "12.33 ± 0.01"
    assert format_numerical_estimate(-920.2884, 0.003) == "-920.288 ± 0.003"
    assert format_unit("kg*m^-1/s**2 m^0.5") == "kg*m⁻¹/s² m^0.5"


@pytest.fixture(scope="module")
def pendulum_result():
    angles = np.arange(5.0, 45, 5)
    data = {"angle": angles, "period": 2.006 * (1 + np.radians(angles) ** 2 / 16)}
    return bf.compare(data, settings={"length": "1±0.01 m", "period_err": 0.002})


def test_report_gives_the_angle_at_which_the_small_angle_formula_fails(pendulum_result):
    conclusion = " ".join(pendulum_result.report.conclusion)
    # The first correction, θ²/16, equals the relative error at 7.2°.
    expected = math.degrees(math.sqrt(16 * 0.002 / 2.006))
    assert int(re.search(r"fails above about (\d+)°", conclusion)[1]) == round(expected)
    assert "numerical error" in conclusion
    assert pendulum_result.report.html().count("<math") == 3


def test_priors_table_rounds_derived_limits():
    data = {"angle": [5, 15, 25, 35], "period": [2.0071, 2.0153, 2.0297, 2.0541]}
    limits = re.search(
        r"log-uniform\(low 0\.0*(\d+), high (\S+)\)|low ([\d.]+)e", str(bf.fit(data))
    )
    assert len((limits[1] or limits[3]).replace(".", "")) <= 3


@pytest.mark.parametrize("values", [[0, 1], [-250_000, -249_700], [-0.00012, -0.0001201]])
def test_fixed_margins_never_clip_the_axis_label(values):
    def draw(figure):
        figure.subplots(subplot_kw={"ylabel": "period (s)"}).plot(values)

    plot = Plot("plot", "", draw, margins=FIXED_MARGINS)
    assert plot.png
    assert plot.figure.axes[0].yaxis.label.get_window_extent().x0 >= 0


def test_other_study_has_no_small_angle_sentence():
    assert "small-angle" not in str(bf.fit(study="water-clock"))


def test_credible_band_includes_the_shared_error(pendulum_result):
    """The length's error is far larger than the band, which the periods alone determine."""
    fit = pendulum_result.comparison.fits.best
    angles = fit.problem.likelihood.columns["angle"].value
    _, (low, high) = compute_credible_band(fit.problem, fit.run, "angle", angles)
    shape = 1 + np.radians(angles) ** 2 / 16
    sd = 0.002 * shape[0] / np.linalg.norm(shape)
    z = stats.norm.isf(tail := (1 - BAND_PROBABILITY) / 2)
    width_error = sd * math.sqrt(2 * tail / MAX_DRAW_COUNT) / stats.norm.pdf(z)
    assert high[0] - low[0] == pytest.approx(2 * z * sd, abs=4 * width_error)
