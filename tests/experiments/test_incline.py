"""The built-in incline study, on motions that are integrated from Newton's law."""

import numpy as np
import pytest

import bayesfactor as bf
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.fitting.noise_selection import fit_models

G, SLOPE, DISTANCE_ERROR = 9.81, np.radians(12), 0.002
SETTINGS = {"slope": "12 deg", "g": "9.81±0"}
TIMES = np.linspace(0, 2, 21)


def simulate_block(mu, initial_speed):
    """Return the distance downhill at TIMES, by small Euler steps with Coulomb friction."""
    step_count, position, speed, positions = 20_000, 0.0, initial_speed, []
    time_step = TIMES[-1] / step_count
    for _ in range(step_count + 1):
        positions.append(position)
        free_speed = speed + G * np.sin(SLOPE) * time_step
        friction_impulse = mu * G * np.cos(SLOPE) * time_step
        speed = np.sign(free_speed) * max(abs(free_speed) - friction_impulse, 0)
        position += speed * time_step
    return np.array(positions)[:: step_count // (len(TIMES) - 1)]


def fit_incline(distances, models):
    noise = np.random.default_rng(0).normal(0, DISTANCE_ERROR, len(TIMES))
    table = {"time": TIMES, "distance": distances + noise, "distance_err": DISTANCE_ERROR}
    study = bf.load_study("incline")
    return fit_models(
        study, load_dataset(study, table, ReadOptions(settings=SETTINGS)), models, "stated", 0, 0.1
    ).fits


@pytest.mark.parametrize(
    ("distances", "acceleration"),
    [
        (0.1 + 0.8 * TIMES - 0.2 * TIMES**2, 0.4),
        (1.5 - 0.2 * TIMES - 0.25 * TIMES**2, 0.5),
        (2 - 1.1 * TIMES + 0.6 * TIMES**2, 1.2),
        (3 - 0.4 * np.maximum(TIMES - 0.7, 0) ** 2, 0.8),
    ],
    ids=["slowing", "moving-towards-sensor", "turning", "held-then-released"],
)
def test_fit_recovers_uniform_acceleration(distances, acceleration):
    fits = fit_incline(distances, ["accelerating", "steady"])
    log_z = {model: fit.run.log_z for model, fit in fits.models.items()}
    assert log_z["accelerating"] - log_z["steady"] > 5
    mean, sd = fits.best.estimates["acceleration"]
    assert mean == pytest.approx(acceleration, abs=4 * sd)
    assert sd < 0.01


def test_fit_recovers_constant_negative_velocity():
    mean, sd = fit_incline(1.8 - 0.6 * TIMES, ["steady"]).best.estimates["speed"]
    assert mean == pytest.approx(0.6, abs=4 * sd)
    assert sd < 0.01


@pytest.mark.parametrize(
    ("model", "mu", "initial_speed", "direction"),
    [("friction", 0.08, -2.0, -1), ("friction", 0.5, -3.0, 1), ("friction-downhill", 0.3, 1.2, 1)],
    ids=["up-and-down", "stops-uphill", "stops-downhill"],
)
def test_fit_recovers_friction_coefficient(model, mu, initial_speed, direction):
    fit = fit_incline(1 + direction * simulate_block(mu, initial_speed), [model]).best
    mean, sd = fit.estimates["mu"]
    assert mean == pytest.approx(mu, abs=4 * sd)
    assert sd < 0.03 * mu
    assert fit.chi_square_p_value > 1e-3
