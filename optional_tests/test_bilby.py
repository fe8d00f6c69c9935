"""The bilby sampler: each kind of prior against a closed form, pools, signals and resuming."""

import math
import signal
from concurrent.futures import ThreadPoolExecutor

import bilby
import numpy as np
import pytest
from bilby.core import prior
from scipy import special, stats

import bayesfactor as bf


class FunctionLikelihood(bilby.Likelihood):
    def __init__(self, function, signal_at=None):
        super().__init__()
        self.function, self.signal_at, self.call_count = function, signal_at, 0

    def log_likelihood(self, parameters):
        self.call_count += 1
        if self.call_count == self.signal_at:
            signal.raise_signal(signal.SIGTERM)
        return self.function(parameters)

    def noise_log_likelihood(self):
        return -100.0


def compute_normal(p):
    return -0.5 * (p["b"] - 1) ** 2 - 0.5 * math.log(2 * math.pi)


def run_sampler(likelihood, priors, directory, **options):
    defaults = {"sampler": "bayesfactor", "outdir": str(directory), "seed": 0, "tol": 0.03}
    return bilby.run_sampler(likelihood, priors, **(defaults | options))


def assert_log_z(result, expected):
    assert abs(result.log_evidence - expected) < 4 * result.log_evidence_err


def test_fixed_and_periodic_priors(tmp_path):
    priors = {"phase": prior.Uniform(0, 2 * np.pi, boundary="periodic"), "kappa": 20.0}
    likelihood = FunctionLikelihood(lambda p: p["kappa"] * math.cos(p["phase"]))
    result = run_sampler(likelihood, priors, tmp_path)
    assert_log_z(result, math.log(special.i0(20)))
    assert result.log_bayes_factor == pytest.approx(result.log_evidence + 100)
    assert (result.posterior["kappa"] == 20).all()
    assert list(bf.load(tmp_path / "label_bayesfactor.h5").posterior.periods) == ["phase"]
    assert bilby.read_in_result(tmp_path / "label_result.json").log_evidence == result.log_evidence


def follow_mean(reference_params, a):
    return {"mu": a, "sigma": reference_params["sigma"]}


def follow_scalar_mean(reference_params, a):
    return follow_mean(reference_params, np.asarray(a).item())


@pytest.mark.parametrize("condition", [follow_mean, follow_scalar_mean])
def test_conditional_prior(condition, tmp_path):
    conditional = prior.ConditionalGaussian(condition, mu=0, sigma=2)
    priors = prior.ConditionalPriorDict({"b": conditional, "a": prior.Gaussian(0, 3)})
    # bilby can't evaluate the scalar condition on the columns of a posterior.
    sampler = bilby.core.sampler.get_sampler_class("bayesfactor")(
        FunctionLikelihood(compute_normal), priors, str(tmp_path), meta_data={}, seed=0, tol=0.03
    )
    assert_log_z(sampler.run_sampler(), stats.norm.logpdf(1, 0, math.sqrt(14)))


def test_joint_prior(tmp_path):
    joint = prior.MultivariateGaussianDist(["a", "b"], mus=[0, 2], covs=np.array([[4, 3], [3, 9]]))
    priors = {name: prior.MultivariateGaussian(joint, name) for name in "ab"}
    result = run_sampler(FunctionLikelihood(compute_normal), priors, tmp_path)
    assert_log_z(result, stats.norm.logpdf(1, 2, math.sqrt(10)))


def add_gap(parameters):
    return parameters | {"gap": parameters["b"] - parameters["a"] - 0.5}


def test_constrained_prior_is_normalised(tmp_path):
    priors = {"a": prior.Uniform(0, 1), "b": prior.Uniform(0, 1), "gap": prior.Constraint(0, 1)}
    priors = prior.PriorDict(priors | {"unused": 0.5}, conversion_function=add_gap)
    result = run_sampler(FunctionLikelihood(lambda p: math.log(p["b"])), priors, tmp_path)
    # The mean of b over the triangle b > a + 1/2.
    assert_log_z(result, math.log(5 / 6))
    assert (result.posterior["b"] > result.posterior["a"] + 0.5).all()


def test_pools_and_resuming_give_same_numbers(tmp_path):
    def run_normal(label, likelihood=None, **options):
        likelihood = likelihood or FunctionLikelihood(compute_normal)
        return run_sampler(
            likelihood, {"b": prior.Gaussian(0, 3)}, tmp_path, label=label, **options
        )

    expected = run_normal("serial")
    assert run_normal("processes", npool=2).log_evidence == expected.log_evidence
    with ThreadPoolExecutor(2) as pool:
        assert run_normal("threads", pool=pool).log_evidence == expected.log_evidence
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="77"):
        run_normal("resumed", FunctionLikelihood(compute_normal, signal_at=3000), exit_code=77)
    signal.signal(signal.SIGTERM, handler)
    likelihood = FunctionLikelihood(compute_normal)
    assert run_normal("resumed", likelihood).log_evidence == expected.log_evidence
    assert likelihood.call_count < expected.num_likelihood_evaluations - 2500
