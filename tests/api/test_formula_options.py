"""Models given as `formulas` and `priors`, without a study file."""

import json
import shlex
import tomllib

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import bayesfactor as bf
from bayesfactor.cli import main
from bayesfactor.datasets.loader import load_study_and_dataset
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.study.formula_options import FormulaOptions, parse_prior
from bayesfactor.study.loader import list_built_in_studies
from bayesfactor.study.writer import format_study_file

X = np.linspace(0, 2, 11)
ERROR = 0.1
Y = np.random.default_rng(0).normal(0.3 + 1.2 * X + 0.25 * X**2, ERROR)
TABLE = {"x (s)": X, "y (cm)": Y, "y error (mm)": 10 * ERROR}
SPRING = {"Mass (g)": [100, 200, 300], "Stretch (cm)": [4, 8, 12], "stretch error (cm)": 0.1}


def compute_linear_log_z(degree):
    """The closed form, for N(0, 1) priors on the coefficients but a uniform -5:5 on that of x."""
    design = np.vander(X, degree + 1, increasing=True)
    others = np.delete(design, 1, axis=1)
    covariance = others @ others.T + ERROR**2 * np.eye(len(X))
    weights = np.linalg.solve(covariance, X)
    slope, sd = weights @ Y / (weights @ X), (weights @ X) ** -0.5
    mass = np.sqrt(2 * np.pi) * sd * np.diff(norm.cdf([-5, 5], slope, sd))[0] / 10
    return multivariate_normal.logpdf(Y, slope * X, covariance) + np.log(mass)


def build_study(table, observed=None, formulas=None, priors=None, study=None, **options):
    formula_options = FormulaOptions(observed, formulas, priors)
    return load_study_and_dataset(study, table, ReadOptions(**options), formula_options)


def run_json(arguments, capsys):
    assert main([*arguments, "--json", "--jobs", "1"]) == 0
    return json.loads(capsys.readouterr().out)


def test_command_matches_closed_form_and_saves_its_study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = np.column_stack([X, Y, np.full(len(X), 10 * ERROR)])
    np.savetxt("data.csv", rows, delimiter=",", header=",".join(TABLE), comments="")
    arguments = shlex.split(
        "compare data.csv --observed y --formula line=a+b*x --formula parabola=a+b*x+c*x^2 "
        "--prior a=0±1 --prior b=-5:5 --prior c=0+-1"
    )
    first = run_json(arguments, capsys)
    for model, degree in (("line", 1), ("parabola", 2)):
        actual = first["models"][model]
        expected = compute_linear_log_z(degree)
        assert actual["log_z"] == pytest.approx(expected, abs=4 * actual["log_z_err"])
    assert shlex.split(first["command"])[1 : len(arguments) + 1] == arguments
    # This archives the first result, so the study must be saved again.
    saved = "bayesfactor-results/study.toml"
    assert run_json(["compare", "data.csv", "--study", saved], capsys)["models"] == first["models"]
    assert bf.load_study(saved).get_unit("y") == "cm"


def test_fit_takes_the_formula_that_is_added_to_a_study():
    result = bf.fit(formulas={"flat": "level"}, priors={"level": "1800±100 ms"})
    assert result.run.origin.model == "flat"
    assert result.run.origin.priors["level"] == "normal(mean 1.8, sd 0.1)"


def test_rival_uses_the_names_of_the_study():
    formulas, priors = {"mine": "T0 * (1 + angle^2 / n)"}, {"n": "5:30", "g": "981±10 cm/s^2"}
    study = build_study(None, formulas=formulas, priors=priors)[0]
    assert study.default_models == ("mine", "exact", "small-angle")
    assert str(study.parameters["g"].prior) == "normal(mean 9.81, sd 0.1)"
    assert study.parameters["g"].expected == 9.81
    assert "mine" not in bf.load_study("pendulum").table["models"]


def test_prior_is_converted_to_the_unit_of_the_file_and_saved_with_it():
    table = {"t (s)": X, "U (mV)": Y}
    study = build_study(table, priors={"initial": "1:9 V"}, study="rc-discharge")[0]
    assert str(study.parameters["initial"].prior) == "uniform(low 1000, high 9000)"
    assert not study.parameters["initial"].fixed_width
    data = build_study({"t (s)": X, "U (V)": Y}, study=tomllib.loads(study.saved_text))[1]
    assert data.columns["voltage"].value == pytest.approx(1000 * Y)


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("Time (ms)", "time", "ms"),
        ("t / min", "t", "min"),
        ("x_cm", "x", "cm"),
        ("Air temp [°C]", "air_temp", "degC"),
        (("load", "kN"), "load", "kN"),
        ("x2", "x2", ""),
        ("counts", "counts", "counts"),
    ],
)
def test_quantity_and_unit_come_from_the_header(header, name, unit):
    study, data = build_study({header: X, "y": Y}, "y", {"m": f"a * {name}"}, {"a": "0±1"})
    assert study.get_unit(name) == unit
    assert data.columns[name].value == pytest.approx(X)


def test_columns_and_settings_define_quantities():
    options = {"columns": {"m": "1"}, "settings": {"g": "9.81 m/s^2"}}
    study, data = build_study(SPRING, "stretch", {"h": "m * g / k"}, {"k": "1:100 N/m"}, **options)
    values = {name: column.value for name, column in data.columns.items()}
    predicted = study.build_mean_function("h", values)(values | {"k": 24.525})
    assert predicted == pytest.approx([0.04, 0.08, 0.12])
    assert values["stretch"] == pytest.approx(predicted)
    assert "m in kg and stretch in m" in study.notes[0]


def test_si_conversion_keeps_pure_numbers_and_refuses_other_bare_priors():
    table = {"t (ms)": X, "V (mV)": Y}
    priors = {"V0": "0:900 mV", "tau": "0.1:2 s", "n": "1±0.3"}
    formulas = {"m": "V0 * exp(-(t / tau)^n)"}
    study = build_study(table, "V", formulas, priors)[0]
    assert str(study.parameters["V0"].prior) == "uniform(low 0, high 0.9)"
    assert str(study.parameters["n"].prior) == "normal(mean 1, sd 0.3)"
    with pytest.raises(bf.InputError, match="give a unit to each prior of V0 and n"):
        build_study(table, "V", formulas, priors | {"V0": "0:900"})


@pytest.mark.parametrize(
    ("text", "numbers", "unit"),
    [
        ("-2.5 +/- 1e-1", {"mean": -2.5, "sd": 0.1}, ""),
        ("1 m ± 5 cm", {"mean": 1, "sd": 0.05}, "m"),
        ("−5 : 5", {"low": -5, "high": 5}, ""),
        ("500 ms:2 s", {"low": 0.5, "high": 2}, "s"),
    ],
)
def test_parse_prior_reads_numbers_and_unit(text, numbers, unit):
    prior = parse_prior(text)
    assert (prior.numbers, prior.unit) == (pytest.approx(numbers), unit)


@pytest.mark.usefixtures("command_line_flags")
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"priors": {}}, "no prior for a and b.*--prior a=MEAN±SD --prior b=MEAN±SD"),
        ({"priors": {"a": "0±1", "b": "0±1", "B": "0±1"}}, "no formula uses B"),
        ({"priors": {"a": "0±1", "b": "3"}}, "--prior b: can't read '3': write MEAN±SD"),
        ({"priors": {"a": "0±1", "b": "5:-5"}}, "low must be less than high"),
        ({"priors": {"a": "0±0", "b": "0±1"}}, "sd must be positive"),
        ({"formulas": {"m": "a + b * X"}}, "no prior for X.*give the names x, y"),
        ({"formulas": {"m": "a + b * y"}}, "it predicts y"),
        ({"formulas": {"m": "a * exp(-lambda * x) + b"}}, "lambda is a reserved word"),
        ({"formulas": {}}, "--observed needs a model"),
        ({"observed": "z"}, "--observed z: no column.*--column z=NUMBER:UNIT"),
        ({"study": "pendulum"}, "leave out either it or --study"),
        ({"observed": None}, "--observed NAME"),
        ({"observed": None, "formulas": {"exact": "a + b"}}, "has this model"),
        ({"observed": None, "formulas": {"m": "a + b * L"}}, "write length for L"),
    ],
)
def test_invalid_options_raise(changes, message):
    options = {"observed": "y", "formulas": {"m": "a + b * x"}, "priors": {"a": "0±1", "b": "0±1"}}
    with pytest.raises(bf.InputError, match=message):
        build_study(TABLE, **options | changes)


@pytest.mark.parametrize("name", list_built_in_studies())
def test_saved_study_equals_its_table(name):
    study = bf.load_study(name)
    saved = tomllib.loads(format_study_file(study.table, study.directory))
    assert saved.pop("example")["file"] == str(study.example.file.resolve())
    assert saved == {key: value for key, value in study.table.items() if key != "example"}


def test_saved_study_keeps_quotes_and_symbols_in_names():
    formulas = {'my "λ" \\ model': "λ · x"}
    study = build_study(TABLE, "y", formulas, {"λ": "0±1"})[0]
    assert tomllib.loads(study.saved_text)["models"] == formulas
