"""The options that define models on the command line."""

from bayesfactor.cli.options import KeyValueAction, Parser


def add_formula_options(parser: Parser) -> None:
    parser.add_argument(
        "--formula",
        dest="formulas",
        action=KeyValueAction,
        metavar='"NAME=FORMULA"',
        help='a model, such as "line=a+b*x", added to those of the study; repeatable',
    )
    parser.add_argument(
        "--prior",
        dest="priors",
        action=KeyValueAction,
        metavar='"NAME=MEAN±SD" or "NAME=LOW:HIGH"',
        help="a parameter's normal or uniform prior, with an optional unit; repeatable",
    )
    parser.add_argument(
        "--observed",
        metavar="NAME",
        help="the column that the formulas predict, in place of --study; the headings then define "
        "the quantities",
    )
