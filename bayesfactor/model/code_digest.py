"""A digest of a Python model's code, which tells cached results of other code from its own."""

import hashlib
import inspect
import sysconfig
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

# Installed packages are not the user's code, and following their references would have no end.
LIBRARY_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def compute_code_digest(function: object, source: str = "") -> str:
    """Hash `source`, and the code and constants of the user's that `function` can reach."""
    digest, stack = hashlib.sha256(source.encode()), [function]
    # The references keep a temporary object's id from being reused.
    visited: dict[int, object] = {}
    while stack:
        value = stack.pop()
        # Only values are hashed, never addresses, so that every process gets the same digest.
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            digest.update(f"{value!r},".encode())
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            digest.update(repr(value.shape).encode() + value.tobytes())
        elif id(value) not in visited:
            visited[id(value)] = value
            stack += _list_children(value)
    return digest.hexdigest()


def _list_children(value: object) -> list[object]:
    match value:
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case FunctionType() if not value.__code__.co_filename.startswith(LIBRARY_DIRECTORIES):
            code = value.__code__
            referenced = [value.__globals__.get(name) for name in _list_global_names(code)]
            closure = inspect.getclosurevars(value).nonlocals
            return [code, value.__defaults__, value.__kwdefaults__, referenced, closure]
        case ModuleType():
            path = vars(value).get("__file__") or ""
            is_user_file = Path(path).is_file() and not path.startswith(LIBRARY_DIRECTORIES)
            return [Path(path).read_bytes() if is_user_file else value.__name__]
        case MethodType():
            return [value.__func__, value.__self__]
        case partial():
            return [value.func, value.args, value.keywords]
        case Mapping():
            return list(value.items())
        case list() | tuple():
            return list(value)
    # A library's function or wrapper, a class, or an instance of one.
    attributes = getattr(value, "__dict__", {})
    public = {name: item for name, item in attributes.items() if not name.startswith("_")}
    call = vars(type(value)).get("__call__")
    return [str(getattr(value, "__name__", "")), attributes.get("__wrapped__"), public, call]


def _list_global_names(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for child in nested for name in _list_global_names(child))]
