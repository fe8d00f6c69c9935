"""Decide whether a mode that matters may still be unknown. docs/method.md derives the rule."""

from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.mode_set import ModeSet


@dataclass(frozen=True)
class Resolution:
    """Whether the draws are dense enough for the landscape that they have shown."""

    # The fewest redraws for each local maximum along any coordinate, and that coordinate's name.
    draws_per_maximum: float
    parameter: str
    # The fraction of the highest modes that need a joint redraw and that only one search found.
    singleton_fraction: float

    def compute_shortfall(self, config: ExplorationConfig) -> float:
        """Return the draws that the line scans still call for, as a multiple of those so far."""
        required = config.draws_per_maximum * config.search_effort
        return max(0.0, required / max(self.draws_per_maximum, 1e-3) - 1)

    def is_sufficient(self, config: ExplorationConfig) -> bool:
        return (
            self.draws_per_maximum >= config.draws_per_maximum * config.search_effort
            and self.singleton_fraction <= config.max_singleton_fraction
        )


@dataclass(frozen=True)
class Overlap:
    """How far the independent searches agree about the modes that hold the mass."""

    # How many of the searches found the mode with the most mass.
    dominant_find_count: int
    # The estimated fraction of Z in modes that no search found.
    missing_mass: float

    def is_sufficient(self, config: ExplorationConfig) -> bool:
        is_unanimous = self.dominant_find_count == config.search_count
        return is_unanimous and self.missing_mass <= config.max_missing_mass


def measure_overlap(masses: Array, found_by: Array) -> Overlap:
    """`masses` are fractions of Z. `found_by` is shaped (mode, search).

    A mode that a fraction p of k searches found stands for (1 − p)ᵏ / (1 − (1 − p)ᵏ) like it that
    none found (Horvitz and Thompson 1952). Modes that no search is credited with are left out.
    """
    find_counts, search_count = found_by.sum(axis=1), found_by.shape[1]
    miss_probabilities = (1 - find_counts[find_counts > 0] / search_count) ** search_count
    missing_mass = masses[find_counts > 0] @ (miss_probabilities / (1 - miss_probabilities))
    return Overlap(int(find_counts[masses.argmax()]), float(missing_mass))


def compute_singleton_fraction(
    modes: ModeSet, multimodal: Array, draw_count: int, config: ExplorationConfig
) -> float:
    """Return the fraction of the highest modes that only one search found, for lack of draws.

    Line scans can't tell how many draws a block such as (period, epoch) needs, but its minor modes
    are many and show it. Modes of equal height count once: they may be points of one flat ridge.
    """
    if multimodal.sum() < 2 or not len(modes):
        return 0.0
    is_first = np.diff(modes.maxima.log_densities, prepend=np.inf) < -config.level_tolerance
    find_counts = np.logical_or.reduceat(modes.found_by, np.flatnonzero(is_first)).sum(axis=1)
    leading = modes[is_first][: config.leading_mode_count]
    # A low mode that many draws hit is rarely optimised from, but a high one would have been.
    hit_counts = draw_count * _estimate_joint_hit_rates(leading, multimodal, config)
    is_unresolved = (find_counts[: len(leading)] == 1) & (hit_counts < config.resolved_hit_count)
    return float(is_unresolved.sum() / config.leading_mode_count)


def _estimate_joint_hit_rates(
    modes: ModeSet, multimodal: Array, config: ExplorationConfig
) -> Array:
    """Return the probability that a redraw from the first of `modes` lands on each of them.

    It follows from the mode's prior mass in the `multimodal` coordinates in which the two differ.
    It is 1 if that is a single coordinate, whose resolution the line scans measure.
    """
    symmetries, maxima = modes.space.symmetries, modes.maxima
    widths = np.linalg.norm(maxima.covariance_factors, axis=2)
    distances = np.abs(symmetries.wrap_points(maxima.points - maxima.points[0]))
    differs = multimodal & (distances > config.distinct_widths * np.minimum(widths, widths[0]))
    log_densities = symmetries.compute_log_prior(maxima.points * differs)
    rates = np.exp(log_densities - symmetries.compute_log_prior(np.zeros(len(multimodal))))
    for index, redrawn in enumerate(differs):
        volume = np.linalg.svd(maxima.covariance_factors[index, redrawn], compute_uv=False).prod()
        rates[index] *= volume * config.joint_redraw_rate ** (redrawn.sum() - 1)
    return np.where(differs.sum(axis=1) > 1, rates, 1)
