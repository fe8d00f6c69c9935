"""`inspect`, from Python and from the command line."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayesfactor as bf
from bayesfactor.cli import main
from bayesfactor.inference.posterior import Posterior

WIDTH = 0.01


def compute_narrow_log_likelihood(**options):
    return bf.evidence(
        lambda x: -0.5 * (x[:, 0] / WIDTH) ** 2, {"x": stats.norm()}, vectorized=True, **options
    )


def compute_true_mean_log_l(beta):
    return -0.5 / (WIDTH**2 + beta)


@pytest.fixture(scope="module")
def run():
    return compute_narrow_log_likelihood(seed=0, tol=0.003)


def replace_parameters(run, chains):
    names = tuple(f"p{index}" for index in range(len(chains)))
    posterior = Posterior(names, chains, chains[0])
    origin = replace(run.origin, priors=dict.fromkeys(names, "normal"))
    return replace(run, posterior=posterior, origin=origin, modes=())


def test_inspect_prior_path_plots_true_mean_log_likelihood():
    axes = (
        bf.inspect(compute_narrow_log_likelihood(seed=0, tol=0.03, path="prior"))
        .plots["integrand"]
        .figure.axes[0]
    )
    betas, curve = axes.lines[0].get_data()
    assert axes.get_ylabel() == "⟨ln L⟩"
    # ln L has an sd of √2 times its mean, and each rung has over 1,000 effective draws.
    np.testing.assert_allclose(curve, compute_true_mean_log_l(betas), rtol=4 * np.sqrt(2 / 1000))


def test_inspect_reference_path_does_not_label_integrand_log_l(run):
    inspection = bf.inspect(run)
    assert inspection.plots["integrand"].figure.axes[0].get_ylabel() == "⟨ℓ⟩"
    assert inspection.plots["log_l"].figure.axes[0].get_ylabel() == "⟨ln L⟩"
    assert "ℓ = ln L + ln prior − ln q" in " ".join(str(inspection).split())


def test_reference_path_records_power_posterior(run):
    betas, means = run.annealing.T
    assert (betas[0], betas[-1]) == (0, 1)
    # A stage has 1,000 draws, of which over half are distinct.
    np.testing.assert_allclose(means, compute_true_mean_log_l(betas), rtol=4 * np.sqrt(2 / 500))


def test_inspect_command_prints_run_and_writes_plots(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run.save("run.h5")
    assert main(["inspect", "run.h5", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["log_z"], printed["betas"]) == (run.log_z, run.ladder.betas.tolist())
    assert printed["parameters"]["x"]["mean"] == pytest.approx(run.posterior["x"].mean())
    written = {path.name for path in (tmp_path / "bayesfactor-results" / "inspect").iterdir()}
    assert {"report.html", "traces.png", "corner.pdf", "integrand.png", "swaps.png"} <= written


def test_inspect_withholds_conclusion_of_unconverged_run(run):
    inspection = bf.inspect(replace(run, problems=("It stuck.",)))
    assert not inspection.trusted
    assert "It stuck." in str(inspection)
    assert "ln Z =" not in inspection.report.conclusion[0]


def test_inspect_invalid_file_prints_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["inspect", "run.h5"]) == 2
    assert capsys.readouterr().err == "bayesfactor: error: run.h5 does not exist\n"
    assert not list(tmp_path.iterdir())


def test_inspect_selects_informative_parameters(run):
    chains = np.random.default_rng(0).normal(size=(50, 4, 60, 8))
    chains[41] += np.arange(4)[:, None, None]
    chains[33] += chains[17]
    inspection = bf.inspect(replace_parameters(run, chains))
    assert "p41" in {axes.get_ylabel() for axes in inspection.plots["traces"].figure.axes}
    assert {"p17", "p33"} <= {axes.get_xlabel() for axes in inspection.plots["corner"].figure.axes}
    assert all(f"p{index} " in str(inspection) for index in range(50))


def test_inspect_plots_requested_parameters(run):
    many = replace_parameters(run, np.random.default_rng(0).normal(size=(20, 4, 60, 8)))
    figure = bf.inspect(many, parameters="p19, p2").plots["traces"].figure
    assert [axes.get_ylabel() for axes in figure.axes[::2]] == ["p19", "p2"]
    for parameters, cause in (("p20", "no parameter 'p20'"), (many.posterior.names, "1 to 12")):
        with pytest.raises(bf.InputError, match=cause):
            bf.inspect(many, parameters=parameters)


def test_inspect_accepts_constant_chains(run):
    chains = np.ones((2, 4, 60, 8))
    chains[1] *= np.arange(4)[:, None, None]
    frozen = replace(replace_parameters(run, chains), problems=("It froze.",))
    assert bf.inspect(frozen)._repr_html_().count("<img") == 5
