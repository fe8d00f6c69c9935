"""The first sample of the prior, from which the searches and sequential Monte Carlo start."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesfactor.errors import InputError
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.particles import Particles, concatenate_particles
from bayesfactor.inference.prior_transform import draw_stratified_prior
from bayesfactor.inference.target import Target

# Draws off a plateau, per dimension + 1, that are enough for a first covariance.
MIN_INFORMATIVE_COUNT = 20
MAX_BATCH_SIZE = 1 << 15


@dataclass(frozen=True)
class PriorSample:
    # The draws at which ln L is finite.
    particles: Particles
    draw_count: int

    @property
    def allowed_fraction(self) -> float:
        return len(self.particles) / self.draw_count


def sample_prior(
    target: Target, rng: np.random.Generator, config: ExplorationConfig
) -> PriorSample:
    """Draw until enough points lie off the plateau, if ln L has one, such as −∞ or −1e10.

    A plateau far below the best point becomes the target's `log_l_floor`.
    """
    budget, batches = target.budget, []
    count = int(config.prior_draw_count * config.search_effort)
    count = min(max(count, MIN_INFORMATIVE_COUNT * (target.dim + 1)), budget.max_evals // 8)
    max_draw_count = config.max_prior_draw_count * (config.search_effort, *config.later_efforts)[-1]

    def fits_budget(draw_count: int) -> bool:
        return draw_count <= budget.max_evals // 2

    while True:
        points = draw_stratified_prior(rng, count, target.dim)
        batches.append(Particles(points, target.compute_log_likelihood(points)))
        log_l = np.concatenate([batch.log_l for batch in batches])
        floor = log_l[log_l > -np.inf].min(initial=np.inf)
        informative_count = (log_l > floor).sum() or (log_l == floor).sum() * (-np.inf in log_l)
        count = min(len(log_l), MAX_BATCH_SIZE)
        if (
            informative_count >= MIN_INFORMATIVE_COUNT * (target.dim + 1)
            or len(log_l) >= max_draw_count
            or not budget.raise_limit_until(partial(fits_budget, len(log_l) + count))
        ):
            break
    if (log_l == floor).mean() > 0.5 and floor < log_l.max() - config.plateau_depth:
        target.log_l_floor = floor
    particles = concatenate_particles(batches)[log_l > target.log_l_floor]
    if len(particles):
        return PriorSample(particles, len(log_l))
    raise InputError(
        f"the log-likelihood is -inf at all {len(log_l):,} points drawn from the prior. Check it, "
        "or narrow the priors to the region that it allows"
    )
