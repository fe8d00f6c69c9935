"""Write the table of a study as a study file that is valid in any directory."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Marks a study that is saved with its results, and so again when it is reused from there.
SAVED_STUDY_HEADER = "# Saved by bayesfactor with its results."
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def format_study_file(table: Mapping[str, Any], directory: Path) -> str:
    """`directory` is the base of the relative paths in `table`.

    A model that is a Python object has no text form, so a comment replaces it.
    """
    models = {name: _resolve_function(entry, directory) for name, entry in table["models"].items()}
    omitted = [name for name, entry in models.items() if entry is None]
    table = {**table, "models": {name: e for name, e in models.items() if name not in omitted}}
    if "default_models" in table:
        table["default_models"] = [name for name in table["default_models"] if name not in omitted]
    if example := table.get("example"):
        table["example"] = {**example, "file": str((directory / example["file"]).resolve())}
    sections = {key: value for key, value in table.items() if isinstance(value, Mapping)}
    lines = [SAVED_STUDY_HEADER]
    lines += [f"# Omitted: the Python function {_format_value(name)}." for name in omitted]
    lines += _format_entries({key: value for key, value in table.items() if key not in sections})
    for name, section in sections.items():
        lines += ["", f"[{name}]", *_format_entries(section)]
    return "\n".join(lines) + "\n"


def _resolve_function(entry: Any, directory: Path) -> Any:
    """Return a model's `entry` with an absolute path, or None if it holds a Python object."""
    function = entry.get("function") if isinstance(entry, Mapping) else None
    if callable(entry) or callable(function):
        return None
    return {**entry, "function": str(directory.resolve() / function)} if function else entry


def _format_entries(table: Mapping[str, Any]) -> list[str]:
    return [
        f"{key if _BARE_KEY.fullmatch(key) else _format_value(key)} = {_format_value(value)}"
        for key, value in table.items()
        if value is not None
    ]


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_format_entries(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    # JSON's strings and booleans are valid TOML, and Python's numbers are.
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else repr(value)
