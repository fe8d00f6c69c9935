"""Bulk ESS per second on the water clock: `bayesfactor fit`'s sampler beside CmdStan.

    CMDSTAN=/path/to/cmdstan python scripts/benchmarks/stan_speed.py

With conda-forge's CmdStan, activate its environment, which sets CMDSTAN and the compiler.

Both sides use one core, count their exploration or warm-up, and are scored by ArviZ on their worst
parameter. Stan is charged only the seconds that it reports, so not for compiling or starting. Our
time includes the convergence checks. Stan runs at its default length, and at our number of draws.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import arviz
import numpy as np
from publishing import build_benchmark_parser, publish_section
from threadpoolctl import threadpool_limits

from bayesfactor.arrays import Array
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.fitting.problem import InferenceProblem, build_problem
from bayesfactor.inference.emcee_sampler import CHAIN_COUNT, DRAW_COUNT
from bayesfactor.report.table import Table
from bayesfactor.study.loader import load_study

PARAMETERS = ("g", "sigma")
STAN_CHAINS = 4
STAN_DEFAULT_DRAWS = 1000

# From a seed to draws, shaped (parameter, chain, draw), and the seconds that they took.
Sampler = Callable[[int], tuple[Array, float]]


def build_water_clock_problem() -> InferenceProblem:
    study = load_study("water-clock")
    return build_problem(study, "t-squared", load_dataset(study, None), "inferred")


def run_emcee(seed: int) -> tuple[Array, float]:
    problem = build_water_clock_problem()
    start = time.perf_counter()
    posterior = problem.sample_posterior(seed).posterior
    seconds = time.perf_counter() - start
    return np.array([posterior[name].reshape(CHAIN_COUNT, -1) for name in PARAMETERS]), seconds


def compile_stan(cmdstan: str, directory: Path) -> Path:
    data = build_water_clock_problem().data
    columns = {name: data[name].tolist() for name in ("distance", "water")}
    (directory / "data.json").write_text(json.dumps({"rolls": len(data["water"]), **columns}))
    program = Path(
        shutil.copy(Path(__file__).with_name("water_clock.stan"), directory)
    ).with_suffix("")
    subprocess.run(["make", "-C", cmdstan, program], check=True, stdout=subprocess.DEVNULL)
    return program


def run_stan(program: Path, draws: int, seed: int) -> tuple[Array, float]:
    chains, seconds = [], 0.0
    for chain in range(1, STAN_CHAINS + 1):
        options = f"id={chain} sample num_samples={draws} random seed={seed} data file=data.json"
        command = [str(program), *options.split(), "output", "refresh=0"]
        subprocess.run(command, cwd=program.parent, check=True, capture_output=True)
        text = (program.parent / "output.csv").read_text()
        rows = [line for line in text.splitlines() if not line.startswith("#")]
        table = np.genfromtxt(rows, delimiter=",", names=True)
        chains.append([table[name] for name in PARAMETERS])
        seconds += float(re.findall(r"([\d.]+) seconds \(Total\)", text)[0])
    return np.swapaxes(chains, 0, 1), seconds


def measure_sampler(sampler: Sampler, seed: int) -> list[float]:
    draws, seconds = sampler(seed)
    ess = min(float(arviz.ess(chains, method="bulk")) for chains in draws)
    return [ess, seconds, ess / seconds, draws[0].mean(), draws[0].std()]


def main() -> None:
    parser = build_benchmark_parser(__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    seeds = range(1, options.seeds + 1)
    samplers: dict[str, Sampler] = {f"bayesfactor, {CHAIN_COUNT} × {DRAW_COUNT}": run_emcee}
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        if cmdstan := os.environ.get("CMDSTAN"):
            program = compile_stan(cmdstan, Path(directory))
            for draws in (STAN_DEFAULT_DRAWS, CHAIN_COUNT * DRAW_COUNT // STAN_CHAINS):
                samplers[f"Stan, {STAN_CHAINS} × {draws}"] = partial(run_stan, program, draws)
        # Imports are start-up, which neither side is charged for.
        run_emcee(0)
        # The samplers take turns, so that a busy spell slows them alike.
        results = [
            [measure_sampler(sampler, seed) for sampler in samplers.values()] for seed in seeds
        ]

    medians = np.median(results, axis=0)
    header = ["chains × draws", "bulk ESS", "seconds", "ESS/s", "ours ÷ this", "g (m/s²)"]
    rows = [
        [
            name,
            f"{ess:,.0f}",
            f"{seconds:.3f}",
            f"{rate:,.0f}",
            f"{medians[0, 2] / rate:.1f}",
            f"{mean:.3f} ± {sd:.3f}",
        ]
        for name, (ess, seconds, rate, mean, sd) in zip(samplers, medians, strict=True)
    ]
    note = "" if cmdstan else "Set CMDSTAN to CmdStan's folder to run Stan as well."
    table = Table(f"The water clock: medians of {len(seeds)} seeds", header, rows, note)
    publish_section("stan", [table], options.publish)


if __name__ == "__main__":
    main()
