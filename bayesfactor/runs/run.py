"""One model's run on one data set, as users hold, save and load it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayesfactor.errors import InputError
from bayesfactor.formatting import (
    adapt_to_stdout,
    format_numerical_estimate,
    format_unit,
    format_with_uncertainty,
)
from bayesfactor.inference.result import Ladder, SamplerResult
from bayesfactor.storage.atomic import write_atomically
from bayesfactor.storage.chains import RunMetadata, encode_chains, read_chains

# Lighter modes barely change a summary, so the text of a run leaves them out.
MIN_MENTIONED_MASS = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Run(SamplerResult):
    """`bayesfactor.inspect(run)` shows its traces, corner plot and diagnostics."""

    origin: RunMetadata

    @property
    def log_z(self) -> float:
        return self._require_ladder().estimates.log_z

    @property
    def log_z_err(self) -> float:
        return self._require_ladder().estimates.log_z_err

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def diagnostics(self) -> dict[str, float]:
        """The worst value over parameters or rungs of each figure that decides `converged`."""
        # A frozen chain has no autocorrelation time, and gets NaN.
        with np.errstate(invalid="ignore"):
            convergence, times = self.posterior.mixing, self.posterior.autocorrelation_time
        diagnostics = {
            "r_hat": convergence.r_hat.max(),
            "ess_bulk": convergence.ess_bulk.min(),
            "ess_tail": convergence.ess_tail.min(),
            "autocorrelation_time": times.max(),
        }
        if self.ladder:
            diagnostics |= {
                "r_hat_log_z": self.ladder.estimates.r_hat,
                "swap_rate": self.ladder.swap_rates.min(),
                "pareto_shape": self.ladder.pareto_shape,
                "log_z_stepping_stone": self.ladder.estimates.stepping_stone,
                "log_z_trapezoid": self.ladder.estimates.trapezoid,
            }
        return {name: float(value) for name, value in diagnostics.items()}

    def estimate(self, name: str) -> str:
        """Format the mean and sd of the parameter `name`, such as "g = 9.83 ± 0.09 m/s²".

        Raises:
            KeyError: The run has no parameter `name`.
        """
        row, unit = self.posterior.summary[name], self.origin.units.get(name, "")
        return f"{name} = {format_with_uncertainty(row.mean, row.sd)} {format_unit(unit)}".rstrip()

    def to_bytes(self) -> bytes:
        return encode_chains(self, self.origin)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to the HDF5 file `path`, replacing any earlier file atomically.

        Raises:
            InputError: `path` can't be written.
        """
        try:
            write_atomically(Path(path), self.to_bytes())
        except OSError as error:
            raise InputError(f"can't write {path}: {error.strerror}") from None

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        headline = (
            f"ln Z = {format_numerical_estimate(self.log_z, self.log_z_err)}"
            if self.ladder
            else "Posterior"
        )
        lines = [f"{headline} ({state}, {self.n_evals:,} evaluations)", *self.problems]
        lines += [f"  {self.estimate(name)}" for name in self.posterior]
        if (mode_count := sum(mode.mass >= MIN_MENTIONED_MASS for mode in self.modes)) > 1:
            lines.append(f"The posterior has {mode_count} modes; see run.modes")
        lines.append("For plots and diagnostics: bayesfactor.inspect(run)")
        return adapt_to_stdout("\n".join(lines))

    def _require_ladder(self) -> Ladder:
        if self.ladder is None:
            raise AttributeError("this run sampled only the posterior, so it has no evidence")
        return self.ladder


def load(path: str | os.PathLike[str]) -> Run:
    """Open stored chains. The code and data that made them are not needed.

    Args:
        path: An HDF5 file written by `Run.save` or by a command.

    Returns:
        The stored `Run`.

    Raises:
        InputError: The file is missing, corrupted, not a chain file, or of a newer format.
    """
    sampled, origin = read_chains(Path(path))
    return Run(**vars(sampled), origin=origin)
