"""ln B against the width of the priors: a sentence, a table and a figure."""

import math
from typing import TYPE_CHECKING

import numpy as np

from bayesfactor.fitting.checks.prior_sensitivity import WIDTHS, Sensitivity
from bayesfactor.report.document import Section
from bayesfactor.report.plot import GREY, Plot, get_line_style
from bayesfactor.report.table import Table
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DECADES = range(1, 10)


def build_sensitivity_section(sensitivity: Sensitivity) -> Section:
    best = next(iter(sensitivity.log_z))
    values = ["not known" if math.isnan(value) else f"{value:z.2f}" for value in sensitivity.log_b]
    table = Table(
        f"ln B of {best} over its strongest rival",
        ["prior width", *(f"×{width:g}" for width in WIDTHS)],
        [["ln B", *values]],
        note="Not known: the priors would rule out the fit, or a run did not converge."
        * ("not known" in values),
        in_terminal=False,
    )
    sentence = describe_sensitivity(sensitivity)
    return Section("Prior sensitivity", [sentence, build_sensitivity_plot(sensitivity), table])


def describe_sensitivity(sensitivity: Sensitivity) -> str:
    verdicts, names = sensitivity.verdicts, ", ".join(sensitivity.parameters)
    if not names:
        return (
            "No prior is varied: the formulas have no free parameters, or only ones whose priors "
            "are of fixed width."
        )
    if len(verdicts) == 1:
        return "The effect of the priors' widths on the verdict could not be worked out."
    changes = []
    for side in ([w for w in reversed(verdicts) if w < 1], [w for w in verdicts if w > 1]):
        previous = verdicts[1]
        for width in side:
            if verdicts[width] != previous:
                level_name, model = previous = verdicts[width]
                outcome = f"{level_name} for {model}" if model else level_name
                changes.append(f"{outcome} at {width:g} times the width")
    span = (
        f"With the priors on {names} from {min(verdicts):g} to {max(verdicts):g} times as wide, "
        f"ln B stays between {np.nanmin(sensitivity.log_b):z.1f} and "
        f"{np.nanmax(sensitivity.log_b):z.1f}"
    )
    if not changes:
        return f"{span}, and the verdict does not change."
    return f"{span}. The verdict would change: to {'; to '.join(changes)}."


def build_sensitivity_plot(sensitivity: Sensitivity) -> Plot:
    (best, top), *rivals = sensitivity.log_z.items()

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for index, (model, log_z) in enumerate(rivals, 1):
            label = f"{best} over {model}"
            axes.plot(WIDTHS, top - log_z, marker="o", label=label, **get_line_style(index))
        low, high = np.nanmin(sensitivity.log_b), np.nanmax([top - z for _, z in rivals])
        levels = {0.0: ""} | {
            level: level_name for level_name, level in JEFFREYS_THRESHOLDS.items()
        }
        levels |= {
            -level: level_name for level_name, level in JEFFREYS_THRESHOLDS.items() if low < -0.5
        }
        for level in levels:
            axes.axhline(level, color=GREY, linewidth=0.6, linestyle=":" if level else "-")
        axes.axvline(1, color=GREY, linewidth=0.6)
        axes.set(xscale="log", xlabel="width of the priors / stated width", ylabel="ln B")
        if high > 20 or low < -20:
            axes.set_yscale("symlog", linthresh=JEFFREYS_THRESHOLDS["strong"])
            steps = (1, 2, 5) if max(high, -low) < 1000 else (1,)
            ticks = [
                *levels,
                *(sign * n * 10**k for sign in (1, -1) for n in steps for k in DECADES),
            ]
            axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.set_ylim(min(-0.5, 1.5 * low, *levels), 1.5 * max(high, 5))
        axes.set_xticks(WIDTHS, [f"{width:g}" for width in WIDTHS])
        axes.minorticks_off()
        for level, level_name in levels.items():
            axes.text(
                1.01, level, level_name, size=8, va="center", transform=axes.get_yaxis_transform()
            )
        figure.legend(loc="outside upper center", ncols=min(len(rivals), 3))

    caption = (
        f"ln B when the priors on {', '.join(sensitivity.parameters) or 'the formulas'} are all "
        "made narrower or wider by one factor. Dotted lines mark the Jeffreys scale."
    )
    return Plot("sensitivity", caption, draw, (7.0, 3.8))
