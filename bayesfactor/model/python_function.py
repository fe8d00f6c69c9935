"""Models written as Python functions, whose arguments are named like quantities and parameters."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion
from bayesfactor.model.code_digest import compute_code_digest
from bayesfactor.model.formula import NamedArrays


@dataclass(frozen=True)
class PythonFunction:
    text: str
    names: tuple[str, ...]
    function: Callable[..., Any]

    @cached_property
    def code_digest(self) -> str:
        if not isinstance(self.function, _FileFunction):
            return compute_code_digest(self.function)
        return compute_code_digest(self.function.load_function(), self.function.source)

    def __call__(self, values: NamedArrays) -> Any:
        try:
            result = self.function(**{name: values[name] for name in self.names})
        except Exception as error:  # The user's own code may raise anything.
            raise InputError(
                f"{self.text} raised {type(error).__name__}: {error}. Its arguments are arrays "
                "that broadcast, so use numpy and not math, and numpy.where in place of if"
            ) from error
        if (array := np.asarray(result)).dtype.kind not in "fiu":
            raise InputError(f"{self.text} must return real numbers, not {str(result)[:40]!r}")
        shape = np.broadcast_shapes(*(np.shape(values[name]) for name in self.names))
        try:
            return np.broadcast_to(array, shape)
        except ValueError:
            raise InputError(
                f"{self.text} returned shape {array.shape} where its arguments broadcast to "
                f"{shape}. It must work element by element"
            ) from None


@dataclass(frozen=True)
class _FileFunction:
    """Carries the file's text, so that a worker needs no copy of the file."""

    source: str
    path: str
    name: str

    def __call__(self, **arguments: Any) -> Any:
        return self.load_function()(**arguments)

    def load_function(self) -> Callable[..., Any]:
        return _run_module(self.source, self.path)[self.name]


def build_python_function(
    given: str | Callable[..., Any], directory: Path, known: Collection[str]
) -> PythonFunction:
    """`given` is a function, or "FILE.py:NAME" with the file relative to `directory`."""
    if callable(given):
        text, function, original = getattr(given, "__name__", "function"), given, given
    else:
        text, function = given, _load_file_function(given, directory)
        original = function.load_function()
    names = []
    for name, argument in inspect.signature(original).parameters.items():
        if name in known:
            names.append(name)
        elif argument.default is argument.empty:
            raise InputError(
                f"the argument {name!r} of {text} is not a quantity or a parameter."
                + format_suggestion(name, known)
            )
    return PythonFunction(text, tuple(names), function)


def _load_file_function(reference: str, directory: Path) -> _FileFunction:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f'write a function as "FILE.py:NAME", not {reference!r}')
    try:
        source = (directory / file).read_text(encoding="utf-8-sig")
        namespace = _run_module(source, str(directory / file))
    except Exception as error:  # The user's own code may raise anything.
        raise InputError(f"can't load {file}: {type(error).__name__}: {error}") from error
    if not callable(namespace.get(name)):
        raise InputError(f"{file} has no function {name!r}.{format_suggestion(name, namespace)}")
    return _FileFunction(source, str(directory / file), name)


@lru_cache(maxsize=32)
def _run_module(source: str, path: str) -> dict[str, Any]:
    namespace = {"__name__": __name__, "__file__": path}
    exec(compile(source, path, "exec"), namespace)
    return namespace
