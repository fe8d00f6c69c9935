"""Digests of a result's inputs. Two runs with the same digest are one result, not two.

The package's version and computed numbers are left out, since they differ between releases and
machines for the same request.
"""

import hashlib
import json
from collections.abc import Iterable

from bayesfactor.model.python_function import PythonFunction
from bayesfactor.study.definition import Study


def list_code_digests(study: Study, models: Iterable[str]) -> list[str]:
    """Return a digest for each of `models` that is a Python function."""
    expressions = (study.models[model].expression for model in models)
    return [e.code_digest for e in expressions if isinstance(e, PythonFunction)]


def describe_study(study: Study, models: list[str]) -> list[object]:
    return [
        study.observed,
        study.noise,
        [[q.name, q.unit, q.timed, q.value, q.error] for q in study.quantities.values()],
        [[p.name, p.unit, vars(p.prior), p.truth] for p in study.parameters.values()],
        {name: expression.text for name, expression in study.definitions.items()},
        {model: study.models[model].expression.text for model in models},
        list_code_digests(study, models),
    ]


def hash_json(description: object) -> str:
    # 17 from Python and 17.0 from the command line are the same option.
    normalized = json.loads(json.dumps(description, default=str), parse_int=float)
    return hashlib.sha256(json.dumps(normalized).encode()).hexdigest()
