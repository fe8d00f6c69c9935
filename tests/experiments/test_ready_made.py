"""The ready-made studies, on files simulated from the physics and not from their formulas.

The apparatus, headers and units differ from those of each study's example.
"""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import logsumexp
from scipy.stats import invgamma, norm, poisson

import bayesfactor as bf
from bayesfactor.datasets.loader import load_study_and_dataset
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.design.grid import build_sweep_config
from bayesfactor.fitting.comparison import rank_fits
from bayesfactor.fitting.noise_selection import fit_models
from bayesfactor.study.formula_options import FormulaOptions
from bayesfactor.study.loader import list_built_in_studies

G = 9.81
TOL = 0.05
# About 30 estimates are tested, and each exceeds this with a probability of 6e-5.
MAX_Z_SCORE = 4
# The search over the whole default prior of the period can take minutes.
PRIOR_OPTIONS = {"oscillation": {"period": "0.7:1 s"}}


class Experiment(NamedTuple):
    # The true model comes first.
    models: str
    header: str
    inputs: np.ndarray
    means: np.ndarray
    # In the unit of the file. None for Poisson counts.
    error: float | None
    truth: dict


def integrate_ode(derivative, initial_state, times):
    span = (times[0], times[-1])
    solution = solve_ivp(lambda t, y: derivative(*y), span, initial_state, t_eval=times, rtol=1e-9)
    return solution.y[0]


def simulate_pendulum_length():
    lengths = np.linspace(12, 90, 9)
    periods = 2 * np.pi * np.sqrt((lengths + 2.2) / 100 / G)
    truth = {"g": G, "length_offset": 0.022}
    header = "Length (cm),T (s)"
    return Experiment("offset,square-root,power-law", header, lengths, periods, 0.002, truth)


def simulate_spring():
    grams = np.arange(0, 501, 25)
    heights = 620 - 1000 * np.maximum(grams / 1000 * G - 1.1, 0) / 40
    truth = {"k": 40, "closure": 1.1 / 40, "x0": 0.62}
    header = "Load (g),Position (mm)"
    return Experiment("initial-tension,hooke,nonlinear", header, grams, heights, 0.5, truth)


def simulate_decay():
    minutes = np.arange(30, 330, 10)
    counts = 900 * np.exp(-np.log(2) * (minutes - 30) / 54) + 70
    truth = {"initial": 900, "half_life": 54 * 60, "background": 70 / 900}
    return Experiment("background,single", "t / min,N", minutes, counts, None, truth)


def simulate_rc_discharge():
    milliseconds = np.linspace(2, 4.5, 26)
    millivolts = -800 * np.exp(-(milliseconds - 2) / 0.47) + 25
    truth = {"initial": 800, "tau": 4.7e-4, "offset": -25 / 800}
    return Experiment("offset,exponential", "Time [ms],Vc [mV]", milliseconds, millivolts, 3, truth)


def simulate_cooling():
    minutes = np.arange(5, 66, 3)
    celsius = integrate_ode(lambda y: [-0.02 * (y - 24) ** 1.25], [88], minutes)
    truth = {"room": 24, "excess": 64, "tau": 60 / (0.02 * 64**0.25)}
    header = "Time (min),Water temp (°F)"
    return Experiment("convection,newton", header, minutes, 32 + 1.8 * celsius, 0.2, truth)


def simulate_fall():
    times = np.linspace(3.2, 4.2, 31)
    depths = integrate_ode(lambda y, v: [v, G * (1 - (v / 1.3) ** 2)], [0.1, 0], times)
    truth = {"terminal_speed": 1.3, "acceleration": G, "t0": 0, "y0": 0.1}
    header = "t (s),Distance (cm)"
    return Experiment("quadratic-drag,linear-drag", header, times, 100 * depths, 0.05, truth)


def simulate_terminal_speed():
    grams = np.linspace(0.2, 1.4, 7)
    header = "Mass (g),Terminal velocity (cm/s)"
    models = "linear-drag,quadratic-drag,power-law"
    return Experiment(models, header, grams, 12 * grams, 0.3, {"coefficient": 0.12})


def simulate_damping():
    minutes = np.linspace(1, 9, 17)
    degrees = integrate_ode(lambda a: [-0.15 * a - 0.012 * a**2], [25], minutes)
    truth = {"initial": 25, "decay_time": 60 / 0.45, "quadratic_fraction": 0.3 / 0.45}
    header = "time (min),Max angle (°)"
    return Experiment("mixed,viscous,quadratic,dry", header, minutes, degrees, 0.05, truth)


def simulate_oscillation():
    times, omega = np.linspace(40, 48, 81), 2 * np.pi / 0.83
    drag = 1.2
    metres = integrate_ode(lambda x, v: [v, -(omega**2) * x - drag * v * abs(v)], [0.06, 0], times)
    # Averaged over a cycle, the amplitude A falls at the rate 4 drag ω A² / 3π.
    truth = {"period": 0.83, "decay_time": 3 * np.pi / (4 * drag * omega * 0.06), "initial": 0.06}
    return Experiment("quadratic,viscous", "t (s),x (m)", times, 0.35 + metres, 0.001, truth)


def simulate_resonance():
    kilohertz, inductance, capacitance, resistance = np.linspace(20, 80, 25), 1e-3, 1e-8, 40
    omega = 2000 * np.pi * kilohertz
    impedance = resistance + 1j * omega * inductance + 1 / (1j * omega * capacitance)
    truth = {
        "f0": 1 / (2 * np.pi * np.sqrt(inductance * capacitance)),
        "Q": np.sqrt(inductance / capacitance) / resistance,
        "peak": 2000 / resistance,
    }
    header = "f (kHz),Current (mA)"
    return Experiment("velocity,displacement", header, kilohertz, 2000 / abs(impedance), 0.3, truth)


def simulate_malus():
    radians = np.radians(np.arange(0, 360, 15))
    microwatts = 0.8 * np.sin(radians - 0.03) ** 2 + 0.05
    truth = {"peak": 0.8, "axis": 90 + np.degrees(0.03), "background": 0.05 / 0.8}
    header = "Angle (rad),Power (µW)"
    return Experiment("background,ideal,nonlinear", header, radians, microwatts, 0.006, truth)


SIMULATORS = {
    "cooling": simulate_cooling,
    "damping": simulate_damping,
    "decay": simulate_decay,
    "fall": simulate_fall,
    "malus": simulate_malus,
    "oscillation": simulate_oscillation,
    "pendulum-length": simulate_pendulum_length,
    "rc-discharge": simulate_rc_discharge,
    "resonance": simulate_resonance,
    "spring": simulate_spring,
    "terminal-speed": simulate_terminal_speed,
}


def write_experiment(experiment, path, seed=0):
    rng, error = np.random.default_rng(seed), experiment.error
    if error is None:
        header, columns = experiment.header, [rng.poisson(experiment.means)]
    else:
        header = f"{experiment.header},uncertainty"
        columns = [rng.normal(experiment.means, error), np.full(len(experiment.means), error)]
    table = np.column_stack([experiment.inputs, *columns])
    np.savetxt(path, table, "%.8g", ",", header=header, comments="", encoding="utf-8")
    return path


def read_study(name, source, priors=None, **options):
    formula_options = FormulaOptions(priors=priors)
    return load_study_and_dataset(name, source, ReadOptions(**options), formula_options)


def rank_models(name, source, models, tol=TOL):
    study, data = read_study(name, source, PRIOR_OPTIONS.get(name))
    return rank_fits(fit_models(study, data, models.split(","), None, 0, tol).fits)


@pytest.mark.parametrize("name", SIMULATORS)
def test_true_model_wins_and_parameters_are_recovered(name, tmp_path):
    experiment = SIMULATORS[name]()
    ranking = rank_models(name, write_experiment(experiment, tmp_path / "a.csv"), experiment.models)
    assert ranking.converged
    assert ranking.best == experiment.models.split(",")[0]
    assert ranking.log_b > 1
    posterior = ranking.runs[ranking.best].posterior
    for parameter, expected in experiment.truth.items():
        draws = posterior[parameter]
        assert draws.mean() == pytest.approx(expected, abs=MAX_Z_SCORE * draws.std()), parameter
        assert draws.std() < (0.1 * abs(expected) or 0.01), parameter


def integrate_on_grid(log_integrand, **limits):
    """Return ln of the integral over a box, whose faces must hold no mass."""
    axes = [np.linspace(low, high, 61) for low, high in limits.values()]
    grids = np.meshgrid(*axes, indexing="ij")
    values = log_integrand(*(grid[..., None] for grid in grids)).sum(axis=-1)
    for axis in range(len(axes)):
        assert np.take(values, [0, -1], axis).max() < values.max() - 10, list(limits)[axis]
    return logsumexp(values) + sum(np.log(axis[1] - axis[0]) for axis in axes)


def join_terms(log_likelihoods, log_prior):
    return np.concatenate([log_likelihoods, log_prior], axis=-1)


def build_log_prior(low, high):
    """Return the normal distribution of ln x with 1% below `low` and 1% above `high`."""
    return norm(np.log(low * high) / 2, np.log(high / low) / (2 * norm.ppf(0.99)))


def integrate_decay(minutes, counts):
    def compute_terms(log_initial, log_half_life, log_background=None):
        shape = 0.5 ** (60 * (minutes - minutes[0]) / np.exp(log_half_life))
        log_prior = build_log_prior(2, 1e6).logpdf(log_half_life)
        if log_background is not None:
            shape = shape + np.exp(log_background)
            log_prior = log_prior + build_log_prior(0.001, 3).logpdf(log_background)
        return join_terms(poisson.logpmf(counts, np.exp(log_initial) * shape), log_prior)

    with_background = integrate_on_grid(
        compute_terms, initial=(6.65, 6.95), half_life=(7.8, 8.4), background=(-3.6, -2)
    )
    single = integrate_on_grid(compute_terms, initial=(6.6, 6.95), half_life=(8.3, 8.6))
    return with_background - single


def integrate_pendulum_length(centimetres, periods, errors):
    g_prior = bf.load_study("pendulum-length").parameters["g"].prior.distribution
    assert g_prior.dist.name == invgamma.name
    assert g_prior.cdf([1.625, 24.79]) == pytest.approx([0.01, 0.99])

    def compute_terms(g, offset=None):
        log_prior = g_prior.logpdf(g) + (0 if offset is None else norm.logpdf(offset, 0, 0.03))
        lengths = centimetres / 100 + (0 if offset is None else offset)
        return join_terms(norm.logpdf(periods, 2 * np.pi * np.sqrt(lengths / g), errors), log_prior)

    with_offset = integrate_on_grid(compute_terms, g=(9.68, 9.94), offset=(0.017, 0.027))
    return with_offset - integrate_on_grid(compute_terms, g=(9.3, 9.5))


def integrate_malus(radians, power, errors):
    def compute_terms(log_peak, axis, background=None):
        shape = np.cos(radians - axis) ** 2 + (0 if background is None else background)
        log_prior = 0 * axis if background is None else norm.logpdf(background, 0, 0.2)
        return join_terms(norm.logpdf(power, np.exp(log_peak) * shape, errors), log_prior)

    axis = (1.58, 1.62)
    with_background = integrate_on_grid(
        compute_terms, peak=(-0.26, -0.185), axis=axis, background=(0.04, 0.085)
    )
    return with_background - integrate_on_grid(compute_terms, peak=(-0.17, -0.12), axis=axis)


@pytest.mark.parametrize(
    ("name", "integrate"),
    [
        ("decay", integrate_decay),
        ("pendulum-length", integrate_pendulum_length),
        ("malus", integrate_malus),
    ],
)
def test_log_b_matches_grid_integration(name, integrate, tmp_path):
    experiment = SIMULATORS[name]()
    path = write_experiment(experiment, tmp_path / "a.csv", seed=1)
    ranking = rank_models(name, path, ",".join(experiment.models.split(",")[:2]), tol=0.01)
    expected = integrate(*np.loadtxt(path, delimiter=",", skiprows=1, encoding="utf-8").T)
    assert ranking.log_b == pytest.approx(expected, abs=MAX_Z_SCORE * ranking.log_b_err)


def test_log_b_does_not_depend_on_the_detector_unit(tmp_path):
    experiment, rankings = simulate_malus(), []
    for unit, factor in (("W", 1e-6), ("ADC steps", 4000)):
        scaled = experiment._replace(
            header=f"Angle (rad),Intensity ({unit})",
            means=factor * experiment.means,
            error=factor * experiment.error,
        )
        path = write_experiment(scaled, tmp_path / "a.csv")
        rankings.append(rank_models("malus", path, "background,ideal", tol=0.01))
        assert rankings[-1].runs["ideal"].origin.units["peak"] == unit
    error = np.hypot(*(ranking.log_b_err for ranking in rankings))
    assert rankings[0].log_b == pytest.approx(rankings[1].log_b, abs=MAX_Z_SCORE * error)


def test_errors_are_converted_to_the_unit_of_the_file():
    table = {"t (s)": [0, 1, 2], "U (V)": [5, 3, 2], "U error (mV)": [20, 20, 20]}
    assert read_study("rc-discharge", table)[1].columns["voltage"].error == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("spring", {"F (N)": [1, 2], "Δx (m)": [2, 3]}),
        ("resonance", {"f (Hz)": [5, 9], "V_in (V)": [1, 1], "V_out (V)": [2, 3]}),
        ("cooling", {"t": [0, 9], "Room temp (C)": [1, 1], "Coffee temp (C)": [2, 3]}),
    ],
)
def test_observed_column_is_recognised(name, table):
    study, data = read_study(name, table)
    assert data.columns[study.observed].value.tolist() == [2, 3]


def test_error_with_a_unit_needs_the_unit_of_the_column():
    with pytest.raises(bf.InputError, match="has no unit, so an error in mV"):
        read_study("rc-discharge", {"t": [0, 1], "U": [5, 3]}, settings={"voltage_err": "5 mV"})


def test_time_is_counted_from_the_first_selected_row():
    table = {"t (s)": [10, 11, 12, 13], "U (V)": [5, 5, 3, 2]}
    data = read_study("rc-discharge", table, rows="time=11:")[1]
    assert data.columns["time"].value.tolist() == [0, 1, 2]
    assert "time is counted from 11 s." in data.notes


@pytest.mark.parametrize(
    ("loads", "expected"),
    [
        ({"Mass (g)": [100, 200]}, [0.981, 1.962]),
        ({"Weight (N)": [1, 2]}, [1, 2]),
        ({"Mass (g)": [100, 200], "Force (N)": [1, 2]}, [1, 2]),
    ],
)
def test_spring_load_is_a_force_or_a_mass(loads, expected):
    study, data = read_study("spring", loads | {"x (cm)": [4, 8]})
    values = {name: column.value for name, column in data.columns.items()}
    mean = study.build_mean_function("hooke", values)(values | {"k": 1, "x0": 0, "direction": 1})
    assert mean == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("decay", {"t (s)": [0, 9], "rate (1/s)": [9, 4]}, "has the unit '1/s'"),
        ("decay", {"t (s)": [0, 9], "CPM": [9.5, 4.1]}, "fractional or negative"),
        ("spring", {"F (N)": [1, 2], "L (cm)": [9, 12], "ΔL (cm)": [3, 6]}, "extension could be"),
        ("resonance", {"f": [5, 9], "V_in (V)": [1, 1], "V_load (V)": [2, 3]}, "could be"),
        ("resonance", {"f (Hz)": [5, 9], "gain (dB)": [-3, -9]}, "dB is logarithmic"),
    ],
)
def test_unsuitable_or_ambiguous_column_raises(name, table, message):
    with pytest.raises(bf.InputError, match=message):
        read_study(name, table)


def test_pendulum_file_of_lengths_names_its_study():
    table = {"length (m)": [0.25, 0.5, 1], "period (s)": [1.0, 1.42, 2.01], "period_err": 0.01}
    assert 'study="pendulum-length"' in bf.compare(table).report.conclusion[0]


def test_studies_lists_every_study():
    assert list(bf.studies().to_dict()) == list_built_in_studies()
    assert set(list_built_in_studies()) == {*SIMULATORS, "pendulum", "incline", "water-clock"}


@pytest.mark.parametrize("name", list_built_in_studies())
def test_copy_has_the_example_and_the_sweep(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study, data = read_study(bf.new(study=name).path, None)
    original, expected = read_study(name, None)
    assert study.parameters == original.parameters
    assert data.source == f"{name}-example.csv"
    assert (data.columns[study.observed].value == expected.columns[study.observed].value).all()
    config = build_sweep_config(study, None, study.default_models[:2], {})
    assert len(config.design_values) > 5


def test_new_writes_nothing_if_the_example_exists(tmp_path):
    (tmp_path / "mine-example.csv").write_text("kept")
    with pytest.raises(bf.InputError, match="exists already"):
        bf.new(tmp_path / "mine.toml", study="decay")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
