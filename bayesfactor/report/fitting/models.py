"""The models' formulas, typeset."""

import unicodedata

from bayesfactor.fitting.model_fit import FitSet
from bayesfactor.formatting import format_unit
from bayesfactor.model.formula import Formula
from bayesfactor.model.mean_function import Expression
from bayesfactor.report.document import Section
from bayesfactor.report.mathml import Equations, typeset_equation
from bayesfactor.study.definition import Study

# The last word of a label such as "amplitude θ₀" is its symbol if it is no longer than this.
MAX_SYMBOL_LENGTH = 2
_FUNCTION_NOTES = {
    "ellipk": "K(m) is the complete elliptic integral of the first kind.",
    "ellipe": "E(m) is the complete elliptic integral of the second kind.",
}


def build_models_section(fits: FitSet) -> Section:
    study = fits.best.problem.study
    curves = {model: fit.problem.likelihood.curve for model, fit in fits.models.items()}
    definitions = {name: part for curve in curves.values() for name, part in curve.steps[:-1]}
    symbols = _choose_symbols(study)

    def build_row(description: str, name: str, expression: Expression) -> tuple[str, str]:
        if isinstance(expression, Formula):
            return description, typeset_equation(name, expression.text, symbols)
        return f"{description}: {name} from the Python function {expression.text}", ""

    rows = [
        build_row(
            ": ".join(filter(None, [model, study.models[model].label])),
            study.observed,
            study.models[model].expression,
        )
        for model in curves
    ]
    rows += [build_row("where", name, expression) for name, expression in definitions.items()]
    inputs = dict.fromkeys(name for curve in curves.values() for name in curve.inputs)
    notes = [_describe_quantity(study, name, symbols) for name in (study.observed, *inputs)]
    if any(curve.in_degrees for curve in curves.values()):
        notes.append("Within the formulas, angles are in radians.")
    text = " ".join(step.text for curve in curves.values() for _, step in curve.steps)
    notes += [note for function, note in _FUNCTION_NOTES.items() if function in text]
    equations = Equations(tuple(rows), " ".join(filter(None, notes)))
    return Section("Models" if len(curves) > 1 else "Model", [equations], in_terminal=False)


def _choose_symbols(study: Study) -> dict[str, str]:
    """Return the quantities' symbols, leaving out any that would have two meanings."""
    symbols = {
        name: words[-1]
        for name, quantity in study.quantities.items()
        if len(words := quantity.label.split()) > 1
        and len(words[-1]) <= MAX_SYMBOL_LENGTH
        and words[-1][0].isalpha()
    }
    taken = [*symbols.values(), *study.quantities, *study.parameters, *study.definitions]
    normalized = [unicodedata.normalize("NFKC", name) for name in taken]
    return {
        name: symbol
        for name, symbol in symbols.items()
        if normalized.count(unicodedata.normalize("NFKC", symbol)) == 1
    }


def _describe_quantity(study: Study, name: str, symbols: dict[str, str]) -> str:
    quantity = study.quantities[name]
    meaning = quantity.label.rpartition(" ")[0] if name in symbols else quantity.label
    unit = f" ({format_unit(quantity.unit)})" if quantity.unit else ""
    return f"{symbols.get(name, name)}: {meaning}{unit}." if meaning else ""
