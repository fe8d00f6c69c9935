"""The forms that likelihoods and priors come in, bad ones, and checkpoints."""

import math

import numpy as np
import pytest
from problems import log_normal
from scipy import integrate, special, stats

import bayesfactor as bf
from bayesfactor.inference.quantiles import QuantileStack, build_quantile_function

BOX = {"x": stats.uniform(-10, 20)}


def scalar(x):
    return -0.5 * x[0] ** 2


def run(log_likelihood, priors=BOX, **options):
    return bf.evidence(log_likelihood, priors, **({"seed": 0, "progress": False} | options))


class Ramp(stats.rv_continuous):
    def _pdf(self, x, height):
        return height * x


PRIORS = [
    stats.invgamma(3.4, scale=15),
    stats.cauchy(1, 0.1),
    stats.truncnorm(-2, 3, 10, 5),
    stats.loguniform(1e-9, 1e3),
    stats.beta(0.4, 0.6),
    stats.gamma(0.1),
    stats.triang(0.3),
    stats.laplace(),
    stats.pareto(0.5),
]


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: prior.dist.name)
def test_tabulated_quantiles_match_scipy(prior):
    u = np.random.default_rng(0).uniform(-4, 3, 3000)
    assert np.allclose(
        special.ndtri(prior.cdf(QuantileStack([build_quantile_function(prior)])(u[:, None])[:, 0])),
        u,
        atol=2e-6,
        rtol=0,
    )


@pytest.mark.parametrize(
    "prior", [*PRIORS[1:2], *PRIORS[4:], Ramp(a=0, b=1)(2)], ids=lambda prior: prior.dist.name
)
def test_any_continuous_prior(prior):
    result = run(lambda x: log_normal(x[:, 0], 1, 0.3), {"x": prior}, vectorized=True)
    truth, _ = integrate.quad(lambda p: stats.norm.pdf(prior.ppf(p), 1, 0.3), 0, 1, limit=200)
    assert abs(result.log_z - math.log(truth)) < 4 * result.log_z_err


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
def test_scipys_newer_distributions():
    result = run(scalar, {"x": stats.Normal(mu=0, sigma=2)})
    assert abs(result.log_z + math.log(5) / 2) < 4 * result.log_z_err


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (stats.uniform(0, np.inf), "improper"),
        (stats.norm(0, -1), "invalid"),
        (stats.loguniform(0, 1), "invalid"),
        (Ramp(a=0, b=1)(1), "integrates to 0.5"),
        (Ramp(a=0, b=1)(6), "integrates to 3"),
        (stats.poisson(3), "continuous"),
        (stats.norm, "give the distribution its parameters"),
        (stats.norm([0, 1], [1, -1]), "invalid"),
        (np.nan, "not a float"),
        ((0, 1), "not a tuple"),
        ([0, 1], "SciPy distribution"),
    ],
)
def test_bad_priors_are_refused(prior, cause):
    with pytest.raises(bf.InputError, match=f"prior of x.*{cause}"):
        run(scalar, {"x": prior})


def test_dependent_priors_from_the_unit_cube():
    def transform(cube):
        cube[0] = stats.norm.ppf(cube[0])
        cube[1] = cube[0] + special.ndtri(cube[1])
        return cube

    result = run(lambda x: log_normal(x[1], 1, 1), bf.UnitCube(transform, ["a", "b"]), tol=0.05)
    assert abs(result.log_z - log_normal(1, 0, math.sqrt(3))) < 4 * result.log_z_err


@pytest.mark.parametrize(
    ("log_likelihood", "vectorized", "cause"),
    [
        (lambda x: np.log(x[0]), False, "NaN.* at x=-"),
        (lambda x: np.inf if x[0] > 9 else 0, False, r"\+inf at x=9"),
        (lambda x: -np.inf, False, "-inf at all"),
        (lambda x: None, False, "real numbers"),
        (lambda x: np.zeros(3), False, "one number for one point"),
        (lambda x: x.sum(), True, "must return shape"),
        (lambda x: np.hstack([x, x]), True, "must return shape"),
    ],
)
def test_bad_likelihoods_are_named(log_likelihood, vectorized, cause):
    with pytest.raises(bf.InputError, match=cause):
        run(log_likelihood, vectorized=vectorized)


@pytest.mark.parametrize(
    "option",
    [{"tol": 0}, {"tol": np.nan}, {"seed": -1}, {"max_evals": 3}, {"path": "x"}, {"n_jobs": 0}],
)
def test_bad_options_are_named(option):
    with pytest.raises(bf.InputError, match=next(iter(option))):
        run(scalar, **option)


def test_every_form_of_one_likelihood_gives_the_same_numbers():
    def in_place(x):
        x *= x
        return -0.5 * x[0]

    expected = run(scalar).log_z
    assert run(in_place).log_z == pytest.approx(expected, abs=1e-9)
    assert run(lambda x: -0.5 * x**2, vectorized=True).log_z == pytest.approx(expected, abs=1e-9)
    assert run(lambda x: -0.5 * x[0] ** 2, n_jobs=2).log_z == expected


def test_an_unseeded_run_can_be_repeated():
    first = run(scalar, seed=None)
    assert run(scalar, seed=first.origin.seed).log_z == first.log_z


class Interruptible:
    def __init__(self, limit=math.inf, centre=0.0):
        self.calls, self.limit, self.centre = 0, limit, centre

    def __call__(self, x):
        self.calls += 1
        if self.calls > self.limit:
            raise KeyboardInterrupt
        return -0.5 * (x[0] - self.centre) ** 2


@pytest.mark.parametrize("limit", [700, 4000, 8000])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, limit):
    with pytest.raises(KeyboardInterrupt):
        run(Interruptible(limit), checkpoint=tmp_path / "run.db", seed=None)
    likelihood = Interruptible()
    resumed = run(likelihood, checkpoint=tmp_path / "run.db", seed=None)
    assert resumed.log_z == run(Interruptible(), seed=resumed.origin.seed).log_z
    assert likelihood.calls < resumed.n_evals - limit + 400


@pytest.mark.parametrize(
    "change",
    [
        {"log_likelihood": Interruptible(centre=0.01)},
        {"priors": {"x": stats.uniform(-10, 21)}},
        {"seed": 1},
        {"search_effort": 0.5},
        {"max_evals": 100_000},
    ],
)
def test_a_changed_problem_is_not_resumed(tmp_path, change):
    options = {"log_likelihood": Interruptible(), "checkpoint": tmp_path / "run.db"}
    run(**options)
    with pytest.raises(bf.InputError, match="start afresh"):
        run(**(options | change))


def test_a_foreign_checkpoint_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes " * 50)
    with pytest.raises(bf.InputError, match="as a checkpoint"):
        run(scalar, checkpoint=path)
    assert path.read_text() == "my notes " * 50


def compute_base(x):
    return log_normal(x[..., 0], 0, 1)


@pytest.mark.parametrize("floor", [-1e10, -1e3, -np.inf])
def test_evidence_finds_small_region_above_plateau(floor):
    result = run(
        lambda x: np.where(np.abs(x[:, 0] - 3) < 1, np.log(0.5), floor),
        {"x": stats.uniform(-1e5, 2e5)},
        vectorized=True,
    )
    assert abs(result.log_z + math.log(2e5)) < 4 * result.log_z_err


@pytest.mark.parametrize("vectorized", [False, True])
def test_evidence_treats_masked_value_as_forbidden(vectorized):
    result = run(lambda x: np.ma.log(1 - np.abs(x[..., 0])), vectorized=vectorized)
    assert abs(result.log_z + math.log(20)) < 4 * result.log_z_err


def test_evidence_copies_reused_result_arrays():
    value, parameters = np.zeros((2, 1))

    def compute_into_buffer(x):
        value[0] = compute_base(x)
        return value

    def transform_into_buffer(cube):
        parameters[0] = 20 * cube[0] - 10
        return parameters

    row = run(compute_into_buffer, bf.UnitCube(transform_into_buffer, ["x"])).posterior.summary["x"]
    assert row.sd == pytest.approx(1, rel=4 / math.sqrt(2 * row.ess_bulk))


@pytest.mark.parametrize(
    ("log_likelihood", "priors", "cause"),
    [
        (lambda x: (compute_base(x) - 1e8).astype(np.float32), BOX, "precision: its values are 8"),
        (lambda x: compute_base(x) - 1e17, BOX, "precision: its values are 16"),
        (lambda x: compute_base(x - 3), {"x": stats.uniform(-1e16, 2e16)}, "resolve .* of x"),
        (
            lambda x: stats.beta(2, 0.1).logpdf(x).sum(axis=1),
            dict.fromkeys("xy", stats.uniform()),
            "does not resolve the posterior",
        ),
    ],
    ids=["float32", "float64", "wide-prior", "pole"],
)
def test_evidence_reports_insufficient_precision(log_likelihood, priors, cause):
    with pytest.warns(bf.ConvergenceWarning, match=cause):
        assert not run(log_likelihood, priors, vectorized=True, max_evals=500_000).converged


def test_evidence_accepts_single_precision_of_moderate_values():
    result = run(lambda x: (compute_base(x) - 300).astype(np.float32), vectorized=True)
    assert abs(result.log_z + 300 + math.log(20)) < 4 * result.log_z_err


def test_evidence_reports_noisy_likelihood():
    rng = np.random.default_rng(0)
    with pytest.warns(bf.ConvergenceWarning, match="log-likelihood is noisy"):
        run(lambda x: compute_base(x) + rng.standard_normal(len(x)), vectorized=True, tol=0.1)


def raise_shape_error(x):
    raise ValueError("expected a 1-D array")


@pytest.mark.parametrize(
    ("log_likelihood", "error_type", "message"),
    [
        (raise_shape_error, ValueError, "expected a 1-D array"),
        (lambda x: math.log(x[0]), ValueError, "math domain error|positive input"),
        (lambda x: 1 / int(x[0]), ZeroDivisionError, "division by zero"),
    ],
)
def test_evidence_raises_original_exception_with_its_point(log_likelihood, error_type, message):
    with pytest.raises(error_type, match=message) as raised:
        run(log_likelihood)
    assert raised.type is error_type
    assert "raised this at x=" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    ("prior", "bounds"), [(stats.vonmises(2), (-math.pi, math.pi)), (stats.ncf(5, 10, 2), (0, 12))]
)
def test_evidence_accepts_prior_with_irregular_quantile_function(prior, bounds):
    result = run(compute_base, {"x": prior}, vectorized=True)
    expected, _ = integrate.quad(lambda x: stats.norm.pdf(x) * prior.pdf(x), *bounds)
    assert abs(result.log_z - math.log(expected)) < 4 * result.log_z_err


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
def test_evidence_rejects_distribution_class():
    with pytest.raises(bf.InputError, match=r"class Normal\. Call it"):
        run(scalar, {"x": stats.Normal})
