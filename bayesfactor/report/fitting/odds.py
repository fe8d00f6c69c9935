"""The Bayes factor in everyday words."""

import math

from bayesfactor.runs.ranking import INCONCLUSIVE, JEFFREYS_THRESHOLDS, Ranking

# Nobody can picture larger odds, and they rest on the far tails of the noise.
MAX_QUOTED_ODDS = 1e6


def format_odds(log_b: float) -> str:
    if log_b > math.log(MAX_QUOTED_ODDS):
        return "more than a million to 1"
    return f"about {float(f'{math.exp(log_b):.2g}'):,.7g} to 1"


def describe_odds(ranking: Ranking) -> str:
    caution = ", which is too close to choose" if ranking.strength == INCONCLUSIVE else ""
    levels = ", ".join(f"{level} from {value:g}" for level, value in JEFFREYS_THRESHOLDS.items())
    return (
        f"If {ranking.best} and {ranking.runner_up} were equally plausible beforehand, the odds on "
        f"{ranking.best} are now {format_odds(ranking.log_b)}{caution}. ln B is the natural "
        f"logarithm of these odds, and the evidence counts as {levels}. Its ± is the numerical "
        "error of the computation, and not an error of the measurements."
    )
