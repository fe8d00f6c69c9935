"""The options of each command."""

from bayesfactor.cli.formula_options import add_formula_options
from bayesfactor.cli.options import (
    DEFAULT_OUT,
    KeyValueAction,
    Parser,
    add_data_options,
    add_json_option,
    add_output_options,
    add_study_options,
    add_tol_option,
)
from bayesfactor.cli.wildcards import FileAction, FileListAction

FILE_HELP = "CSV, text, XLSX or ODS; without it, the study's own example"


def _add_analysis_options(parser: Parser) -> None:
    add_data_options(parser)
    add_study_options(parser)
    add_formula_options(parser)
    parser.add_argument(
        "--infer",
        action="append",
        metavar="NAME",
        help="make a quantity a parameter, with its measurement or readings as the prior",
    )
    parser.add_argument(
        "--expect",
        action=KeyValueAction,
        metavar="NAME=VALUE",
        help="roughly what a parameter should be, or none; a fit far from it is questioned",
    )
    add_output_options(parser)


def add_fit_options(parser: Parser) -> None:
    parser.add_argument("data", nargs="?", action=FileAction, metavar="FILE", help=FILE_HELP)
    _add_analysis_options(parser)


def add_compare_options(parser: Parser) -> None:
    parser.add_argument(
        "data",
        nargs="*",
        action=FileListAction,
        metavar="FILE",
        help=f"{FILE_HELP}; several files are compared one by one, and summarised",
    )
    parser.add_argument(
        "--manifest",
        metavar="TABLE",
        help="a table with a column 'file', and one for each setting that differs between files",
    )
    _add_analysis_options(parser)
    add_tol_option(parser)


def add_new_options(parser: Parser) -> None:
    add = parser.add_argument
    add("path", nargs="?", metavar="FILE.toml", help="the study file to write (default: NAME.toml)")
    add("--study", metavar="NAME", help="copy this built-in study, with its example data")


def add_workflow_options(parser: Parser) -> None:
    add_fit_options(parser)
    add_tol_option(parser)
    parser.add_argument(
        "--simulations",
        type=int,
        metavar="N",
        help="simulated data sets that each model is validated on",
    )


def add_inspect_options(parser: Parser) -> None:
    add = parser.add_argument
    add("run", action=FileAction, metavar="FILE.h5", help="stored chains")
    add("--parameters", metavar="A,B", help="the parameters to plot")
    # A directory of its own, so that it doesn't replace the report of the command that made the
    # file.
    add(
        "--out",
        default=f"{DEFAULT_OUT}/inspect",
        metavar="DIR",
        help="where the plots go (default: %(default)s)",
    )
    add_json_option(parser)


def add_reproduce_options(parser: Parser) -> None:
    add_tol_option(parser)
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler"
    )
    add_output_options(parser)


def add_sweep_options(parser: Parser) -> None:
    add_study_options(parser)
    add = parser.add_argument
    add(
        "--timer",
        "--instrument",
        dest="timers",
        action=KeyValueAction,
        metavar="NAME=ERROR",
        help="the error of one reading, such as one timed interval in seconds; repeatable; "
        "replaces the study's instruments",
    )
    add(
        "--min-angle",
        "--min",
        dest="smallest",
        type=float,
        metavar="VALUE",
        help="first angle, or first value of whatever the study varies",
    )
    add("--max-angle", "--max", dest="largest", type=float, metavar="VALUE", help="last one to try")
    add("--step", type=float, metavar="VALUE", help="between the largest values that are tried")
    add("--points", type=int, metavar="N", help="most values that one experiment measures")
    add("--repeats", type=int, metavar="N", help="times that each value is measured")
    add(
        "--convention",
        metavar="NAME",
        help="pendulum: shared-length (the default), as-written or published",
    )
    add(
        "--replicates",
        type=int,
        metavar="N",
        help="also simulate N noisy experiments at each design, for the chance of each verdict",
    )
    add(
        "--no-map",
        dest="precision_map",
        action="store_false",
        help="skip the map of thresholds against precision",
    )
    add_reproduce_options(parser)
