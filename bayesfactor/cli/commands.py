"""The commands. Each runs the function of the same name in the `bayesfactor` package."""

from bayesfactor.cli import command_options as options
from bayesfactor.cli.options import Parser, add_json_option
from bayesfactor.version import VERSION

COMMANDS = {
    "reproduce": ("rebuild Tables 2 to 4 of the pendulum paper", options.add_reproduce_options),
    "sweep": ("find how good your own experiment must be", options.add_sweep_options),
    "compare": ("find which model your data prefer", options.add_compare_options),
    "fit": ("estimate the parameters of one model", options.add_fit_options),
    "workflow": (
        "run the five steps, from prior to predictive check",
        options.add_workflow_options,
    ),
    "inspect": ("summarise and diagnose stored chains", options.add_inspect_options),
    "studies": ("list the built-in studies", add_json_option),
    "new": ("write a commented study file to start from", options.add_new_options),
}


def build_parser() -> Parser:
    parser = Parser(
        prog="bayesfactor",
        description="Which model do the data support, and how good must an experiment be to tell?",
    )
    parser.add_argument("--version", action="version", version=f"bayesfactor {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, add_options) in COMMANDS.items():
        add_options(
            commands.add_parser(
                name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
            )
        )
    return parser
