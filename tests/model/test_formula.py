"""Formulas and priors."""

import math
import random

import numpy as np
import pytest
from scipy import stats

from bayesfactor.errors import InputError
from bayesfactor.model.formula import MAX_DEPTH, MAX_LENGTH, parse_formula
from bayesfactor.model.priors import QUANTILE_FAMILIES, build_prior

VALUES = {"x": np.float64(0.7), "y": np.float64(-1.3)}
BINARY = {"+": lambda a, b: a + b, "-": lambda a, b: a - b, "*": lambda a, b: a * b}
UNARY = {"sin": math.sin, "atan": math.atan, "erf": math.erf, "abs": abs, "-": lambda a: -a}


def draw_formula(rng, depth):
    """Its text, and its value worked out without the parser."""
    if depth == 0 or rng.random() < 0.15:
        number = round(rng.uniform(0, 3), 2)
        return rng.choice([*VALUES.items(), ("pi", math.pi), (str(number), number)])
    text, value = draw_formula(rng, depth - 1)
    other, other_value = draw_formula(rng, depth - 1)
    sign, name = rng.choice([*BINARY]), rng.choice([*UNARY])
    return rng.choice(
        [
            (f"({text}) {sign} ({other})", BINARY[sign](value, other_value)),
            (f"{name}({text})", UNARY[name](value)),
            (f"({text}) / (1 + ({other})^2)", value / (1 + other_value**2)),
        ]
    )


def test_parse_formula_evaluates_random_formulas():
    rng = random.Random(0)
    for _ in range(300):
        text, value = draw_formula(rng, 5)
        assert parse_formula(text, VALUES)(VALUES) == pytest.approx(value, rel=1e-9, abs=1e-9)


def test_parse_formula_raises_only_input_error():
    rng = random.Random(0)
    pieces = [*"xy19.()+-*/^,[]'_ e²π\\\0", "sin(", "max(", "**", "if ", "lambda", "1e999", "1j"]
    accepted = 0
    for _ in range(5000):
        try:
            formula = parse_formula("".join(rng.choices(pieces, k=rng.randint(0, 6))), VALUES)
        except InputError as error:
            assert "\n" not in str(error)
            continue
        with np.errstate(all="ignore"):
            assert isinstance(formula(VALUES), float)
        accepted += 1
    assert accepted > 100


@pytest.mark.parametrize(("text", "value"), [("-2^2", -4), ("2^3^2", 512), ("2·3² − 1", 17)])
def test_parse_formula_follows_operator_precedence(text, value):
    assert parse_formula(text, ())({}) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9**9**9", "not a finite number"),
        ("9" * 400, "not a finite number"),
        ("x+" * MAX_LENGTH + "x", "at most"),
        ("-" * (MAX_DEPTH + 1) + "x", "nest"),
        ("(" * 900 + "x" + ")" * 900, "nested"),
        ("open('notes.txt')", "not an allowed function"),
        ("x.real", "not allowed"),
        ("[x][0]", "not allowed"),
        ("sqr(x)", "Did you mean sqrt"),
        ("xx", "Did you mean x"),
        ("2 x", "every product"),
    ],
)
def test_parse_formula_invalid_text_raises(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text, VALUES)


def test_build_prior_matches_paper_inverse_gamma():
    prior = build_prior("inverse-gamma", low=1.625, high=24.79).distribution
    assert (prior.args[0], prior.kwds["scale"]) == pytest.approx((3.449853, 14.877566), abs=1e-6)


@pytest.mark.parametrize("family", QUANTILE_FAMILIES)
def test_build_prior_matches_tail_probabilities(family):
    prior = build_prior(family, low=2, high=50, tail=0.05)
    assert prior.distribution.cdf([2, 50]) == pytest.approx([0.05, 0.95])
    doubled = [-22, 74] if family == "normal" else [0.4, 250]
    assert prior.scale_width(2).distribution.cdf(doubled) == pytest.approx([0.05, 0.95])


def test_scale_width_keeps_physical_limits():
    assert build_prior("uniform", low=0, high=2).scale_width(3).distribution.support() == (0, 6)
    assert build_prior("uniform", low=1, high=3).scale_width(3).distribution.support() == (0, 5)
    assert (
        build_prior("normal", mean=1, sd=1, above=0).scale_width(3).distribution.support()[0] == 0
    )


@pytest.mark.parametrize(
    ("family", "numbers", "message"),
    [
        ("lognormal", {}, "Did you mean log-normal"),
        ("normal", {"mean": 0}, "takes mean and sd"),
        ("normal", {"mean": 0, "sd": -1}, "sd must be positive"),
        ("uniform", {"low": 2, "high": 1}, "less than"),
        ("gamma", {"low": 1, "high": 2, "tail": 1}, "between 0 and 0.5"),
    ],
)
def test_build_prior_invalid_numbers_raise(family, numbers, message):
    with pytest.raises(InputError, match=message):
        build_prior(family, **numbers)


@pytest.mark.parametrize(
    ("family", "numbers", "expected"),
    [
        ("half-normal", {"sd": 2}, stats.halfnorm(0, 6)),
        ("log-uniform", {"low": 1, "high": 100}, stats.loguniform(0.01, 10_000)),
        ("log-normal", {"median": 5, "log_sd": 0.2}, stats.lognorm(0.6, scale=5)),
    ],
)
def test_scale_width_matches_distribution_three_times_as_wide(family, numbers, expected):
    quantiles = [0.01, 0.5, 0.99]
    actual = build_prior(family, **numbers).scale_width(3).distribution
    assert actual.ppf(quantiles) == pytest.approx(expected.ppf(quantiles))
