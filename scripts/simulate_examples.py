"""Rewrite the simulated example data of the ready-made studies.

Each file is drawn from its study's first default model, at the `truth` of each parameter.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.study.loader import EXPERIMENTS, load_study


class ExampleDesign(NamedTuple):
    input_name: str
    input_values: Array
    # The error of one reading, in `unit`. None for Poisson counts.
    error: float | None
    # Of the observed quantity, if the study takes it from the file.
    unit: str = ""


DESIGNS = {
    "cooling": ExampleDesign("time", np.arange(0, 3601, 120), 0.1),
    "damping": ExampleDesign("time", np.arange(0, 151, 10), 0.1, "cm"),
    "decay": ExampleDesign("time", np.arange(0, 901, 20), None),
    "fall": ExampleDesign("time", np.linspace(0, 0.9, 28), 0.003),
    "malus": ExampleDesign("angle", np.arange(0, 181, 10), 3, "lx"),
    "oscillation": ExampleDesign("time", np.linspace(0, 15, 151), 0.1, "cm"),
    "pendulum-length": ExampleDesign("length", np.linspace(0.1, 1.5, 15), 0.002),
    "rc-discharge": ExampleDesign("time", np.arange(0, 61, 3), 0.01, "V"),
    "resonance": ExampleDesign("frequency", np.arange(500, 1601, 50), 0.02, "V"),
    "spring": ExampleDesign("mass", np.linspace(0, 1, 11), 0.001),
    "terminal-speed": ExampleDesign("mass", np.arange(1, 9), 0.04),
}


def simulate_example(name: str, design: ExampleDesign) -> str:
    """Return the CSV text of the study's example."""
    study, rng = load_study(name), np.random.default_rng(list(name.encode()))
    inputs: dict[str, Any] = {
        n: q.value for n, q in study.quantities.items() if q.value is not None
    }
    inputs |= {design.input_name: design.input_values}
    truth: dict[str, Any] = {key: parameter.truth for key, parameter in study.parameters.items()}
    mean = study.build_mean_function(study.default_models[0], inputs)(truth | inputs)
    header = [f"{design.input_name} ({study.get_unit(design.input_name)})"]
    if design.error is None:
        header += [study.observed]
        cells = [str(count) for count in rng.poisson(mean)]
    else:
        unit = design.unit or study.get_unit(study.observed)
        header += [f"{study.observed} ({unit})", f"{study.observed} error ({unit})"]
        decimals = 1 - math.floor(math.log10(design.error))
        cells = [f"{value:.{decimals}f},{design.error}" for value in rng.normal(mean, design.error)]
    rows = [f"{value:.6g},{cell}" for value, cell in zip(design.input_values, cells, strict=True)]
    return "\n".join([",".join(header), *rows]) + "\n"


def main() -> None:
    for name, design in DESIGNS.items():
        (EXPERIMENTS / f"{name}.csv").write_text(simulate_example(name, design), encoding="utf-8")


if __name__ == "__main__":
    main()
