"""Options that several commands share. Each is stored under its Python argument's name."""

import argparse
from typing import Any, NoReturn

from bayesfactor.errors import InputError
from bayesfactor.option_names import OptionValue

DEFAULT_OUT = "bayesfactor-results"
# Where a flag is not named after its Python keyword.
FLAGS = {"columns": "--column", "settings": "--set", "timers": "--timer"}
FLAGS |= {"formulas": "--formula", "priors": "--prior"}


def format_flag(keyword: str, value: OptionValue) -> str:
    """Format the Python argument `keyword` as a flag, which is repeated for each key of a dict."""
    flag = FLAGS.get(keyword, f"--{keyword}")
    if value is None:
        return flag
    if isinstance(value, str):
        return f'{flag} "{value}"' if " " in value or keyword == "sheet" else f"{flag} {value}"
    entries = (key if item is None else f"{key}={item}" for key, item in value.items())
    return " ".join(format_flag(keyword, entry) for entry in entries)


class Parser(argparse.ArgumentParser):
    """Leaves defaults to the Python functions, and reports a mistake in one line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


class KeyValueAction(argparse.Action):
    """Gathers a repeated NAME=VALUE option into a dict."""

    def __call__(self, parser: Any, namespace: Any, text: Any, flag: str | None = None) -> None:
        name, equals, value = (part.strip() for part in text.partition("="))
        pairs = vars(namespace).setdefault(self.dest, {})
        if not (name and equals and value):
            raise InputError(f"{flag} takes {self.metavar}, not {text!r}")
        if name in pairs:
            raise InputError(f"{flag} gives {name} twice")
        pairs[name] = value


def add_study_options(parser: Parser) -> None:
    parser.add_argument(
        "--study",
        metavar="NAME_OR_FILE",
        help="pendulum (the default), another that `bayesfactor studies` lists, or a TOML file",
    )
    parser.add_argument(
        "--set",
        dest="settings",
        action=KeyValueAction,
        metavar='"NAME=VALUE±SIGMA UNIT"',
        help="a quantity measured once, or NAME_err=SIGMA; +- also works; repeatable",
    )
    parser.add_argument("--models", metavar="A,B", help="the study's models to use")
    parser.add_argument("--periods", type=float, metavar="N", help="swings in one timing")


def add_output_options(parser: Parser) -> None:
    parser.add_argument(
        "--out", default=DEFAULT_OUT, metavar="DIR", help="where files go (default: %(default)s)"
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", help="the same seed gives the same numbers"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="processes to use")
    add_json_option(parser)


def add_json_option(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def add_tol_option(parser: Parser) -> None:
    parser.add_argument("--tol", type=float, metavar="ERROR", help="standard error of each ln Z")


def add_data_options(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--column",
        dest="columns",
        action=KeyValueAction,
        metavar="NAME=HEADER_OR_NUMBER[:UNIT]",
        help="where a quantity, or NAME_err, is in the file; repeatable",
    )
    add("--rows", metavar="WINDOW", help="use only lines FIRST:LAST, or NAME=LOW:HIGH")
    add("--sheet", metavar="NAME", help="which sheet of a workbook")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1250, latin2 or gbk")
    add(
        "--noise",
        metavar="KIND",
        help="stated, inferred, student-t, lognormal, poisson or negative-binomial "
        "(default: chosen from the data)",
    )
