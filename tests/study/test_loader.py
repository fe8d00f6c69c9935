"""Study files: the built-in ones, the template, and mistakes in a user's own."""

import numpy as np
import pytest
from scipy import integrate

import bayesfactor as bf


@pytest.fixture
def spring(tmp_path):
    return bf.new(tmp_path / "spring.toml").path


def predict_period(model, degrees, **parameters):
    curve = bf.load_study("pendulum").build_mean_function(model, ["angle", "length"])
    return curve({"angle": np.asarray(degrees), "length": 0.807, "g": 9.80665, **parameters})


def test_pendulum_study_predicts_reference_periods():
    assert predict_period("exact", 30) == pytest.approx(1.833799, abs=1e-6)
    assert predict_period("small-angle", 30) == pytest.approx(1.802421, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "fourth_order"), [("series", 0), ("kidd-fogg", 14 / 3072), ("lima-arun", 12 / 3072)]
)
def test_pendulum_approximations_match_series(model, fourth_order):
    angle = np.radians([0, 3, -3])
    ratio = predict_period(model, np.degrees(angle)) / predict_period("small-angle", 0)
    assert ratio == pytest.approx(1 + angle**2 / 16 + fourth_order * angle**4, abs=2e-11, rel=0)


@pytest.mark.parametrize(
    ("model", "parameter", "shrinks"),
    [
        ("drag", "decay", lambda fraction: np.exp(-0.6 * fraction)),
        ("air-drag", "drag", lambda fraction: 1 / (1 + 0.6 * np.radians(40) * fraction)),
    ],
)
def test_drag_model_averages_period_over_decay(model, parameter, shrinks):
    mean, _ = integrate.quad(lambda fraction: predict_period("exact", 40 * shrinks(fraction)), 0, 1)
    assert predict_period(model, -40, **{parameter: 0.6}) == pytest.approx(mean, abs=2e-6)


def test_template_study_detects_soft_spring(spring):
    mass = np.linspace(0.1, 1, 10)
    linear = mass * 9.81 / 25
    data = {"load (g)": 1000 * mass, "x (m)": linear * (1 + 0.3 * linear), "x_err (m)": 0.001}
    result = bf.compare(data, study=spring, tol=0.05)
    assert (result.best, result.strength) == ("nonlinear", "strong")
    assert result.runs["nonlinear"].posterior["k"].mean() == pytest.approx(25, abs=0.05)


def test_new_does_not_overwrite_file(spring):
    spring.write_text("mine")
    with pytest.raises(bf.InputError, match="exists already"):
        bf.new(spring)
    assert spring.read_text() == "mine"


def test_load_study_imports_model_from_python_file(spring):
    spring.with_name("models.py").write_text("def hooke(mass, k):\n    return mass / k\n")
    text = spring.read_text("utf-8")
    spring.write_text(text.replace('= "linear"', '= { function = "models.py:hooke" }'), "utf-8")
    assert (
        bf.load_study(spring).build_mean_function("hooke", ["mass"])({"mass": 6.0, "k": 2.0}) == 3
    )


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("1 + softening", "1 + softning", "models.nonlinear: .*Did you mean softening"),
        ('unit = "kg"', 'unti = "kg"', "quantities.mass: .*Did you mean unit"),
        ('observed = "extension"', 'observed = "extention"', "Did you mean extension"),
        ("sd = 2", 'sd = "2"', "parameters.softening: prior: expected a number"),
        ("format = 1", "format = 2", "newer bayesfactor"),
        ("[models]", "[models", "can't read it as TOML.*line"),
        ("mass * g / k", "9**9**9", "definitions.linear: .*not a finite number"),
        pytest.param("[models]", "#" * 10**6 + "\n[models]", "at most 1,000,000 bytes", id="huge"),
    ],
)
def test_load_study_errors_name_location(spring, right, wrong, message):
    spring.write_text(spring.read_text("utf-8").replace(right, wrong), "utf-8")
    with pytest.raises(bf.InputError, match=f"spring.toml: .*{message}"):
        bf.load_study(spring)
