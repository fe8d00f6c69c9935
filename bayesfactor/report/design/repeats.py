"""How many repeats each instrument needs, and when the step limits the points."""

from collections.abc import Sequence

from bayesfactor.design.grid import SweepConfig
from bayesfactor.design.repeats import RequiredRepeats, get_search_limit
from bayesfactor.formatting import join_names
from bayesfactor.option_names import format_option


def describe_required_repeats(requirements: Sequence[RequiredRepeats]) -> str:
    config, clauses = requirements[0].config, []
    for requirement in requirements:
        count = requirement.repeat_count or f"more than {get_search_limit(config.widest_cell):,}"
        count = "unknown (see the warnings)" if requirement.problems else count
        clauses.append(f"{count} with “{requirement.instrument}”")
    return (
        f"Repeats of each value that give strong evidence, without noise and with the "
        f"{config.design.name} up to {config.design.format_value(config.settings.last)}: "
        f"{join_names(clauses)}."
    )


def describe_point_cap(config: SweepConfig) -> list[str]:
    """Return a sentence if the step leaves any experiment fewer points than the settings allow."""
    settings, design = config.settings, config.design
    capped = [x for x in config.design_values.tolist() if config.count_points(x) < settings.points]
    if not capped:
        return []
    step = f"{format_option('step')} ({design.format_value(settings.step)})"
    return [
        f"{step} caps {format_option('points')} ({settings.points}): an experiment up to "
        f"{design.format_value(capped[-1])} measures only {config.count_points(capped[-1])} "
        f"values{', and a smaller one fewer' * (len(capped) > 1)}."
    ]
