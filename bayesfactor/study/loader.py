"""Read and check study files. docs/study-files.md describes the format."""

import keyword
import os
import tomllib
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from bayesfactor.arguments import require_choice
from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion
from bayesfactor.model.data import Quantity
from bayesfactor.model.formula import CONSTANTS, parse_formula
from bayesfactor.model.mean_function import Expression
from bayesfactor.model.noise import NoiseKind
from bayesfactor.model.priors import build_prior
from bayesfactor.model.python_function import build_python_function
from bayesfactor.model.unit_spellings import normalize_unit
from bayesfactor.study.definition import Example, Model, Parameter, Study, SweepSettings
from bayesfactor.study.schema import build_dataclass, prefix_errors, require_keys, validate_type
from bayesfactor.study.unit_check import check_units
from bayesfactor.study.writer import SAVED_STUDY_HEADER

FORMAT_VERSION = 1
MAX_BYTES = 1_000_000
MAX_DEFINITIONS = 20
EXPERIMENTS = Path(__file__).parent.parent / "experiments"
# The file format. Listed, so that a change to a dataclass cannot alter it unnoticed.
STUDY_KEYS = (
    *("observed", "quantities", "parameters", "models", "format", "title", "default_models"),
    *("noise", "scatter", "definitions", "example", "sweep", "alternatives"),
)
QUANTITY_KEYS = (
    *("unit", "label", "aliases", "above", "below", "timed", "value", "error"),
    *("any_unit", "zero_at_start"),
)
PARAMETER_KEYS = ("unit", "label", "truth", "expected", "switch", "fixed_width")
SWEEP_KEYS = (
    *("design", "first", "last", "step", "precisions", "instrument", "points", "periods", "set"),
    *("per_row", "precision_factors", "inflate_errors", "ignored_errors", "first_order", "note"),
)

Declared = TypeVar("Declared", Quantity, Parameter)
StudySource = Study | str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class _Sections:
    observed: str
    quantities: Mapping[str, Any]
    parameters: Mapping[str, Any]
    models: Mapping[str, Any]
    format: int = FORMAT_VERSION
    title: str = ""
    default_models: tuple[str, ...] = ()
    noise: str | None = None
    scatter: str = "scatter"
    definitions: Mapping[str, str] = field(default_factory=dict)
    example: Mapping[str, Any] | None = None
    sweep: Mapping[str, Any] | None = None
    alternatives: Mapping[str, str] = field(default_factory=dict)


def list_built_in_studies() -> list[str]:
    return sorted(path.stem for path in EXPERIMENTS.glob("*.toml"))


def find_built_in_name(source: StudySource) -> str | None:
    """Return the name of the built-in study that `source` names or equals, if there is one."""
    name = source.name if isinstance(source, Study) else source
    is_built_in = name in list_built_in_studies() and source in (name, _load_built_in(str(name)))
    return str(name) if is_built_in else None


def load_study(source: StudySource) -> Study:
    """Load and validate a study.

    Args:
        source: A built-in study's name, a TOML file, a dict laid out like one, or a `Study`.

    Returns:
        The `Study`, which every command accepts as `study`.

    Raises:
        InputError: There is no such study, or a key, formula, prior or unit in it is invalid.
    """
    if isinstance(source, Study):
        return source
    if isinstance(source, Mapping):
        return check_units(parse_study(source, "study", Path()))
    known = list_built_in_studies()
    if source in known:
        return _load_built_in(str(source))
    if not Path(source).is_file():
        raise InputError(
            f"there is no study {str(source)!r}.{format_suggestion(str(source), known)} Give a "
            f"TOML file, or one of {', '.join(known)}"
        )
    study = _load_file(Path(source))
    with prefix_errors(Path(source).name):
        return check_units(study)


@cache
def _load_built_in(name: str) -> Study:
    return _load_file(EXPERIMENTS / f"{name}.toml")


def _load_file(path: Path) -> Study:
    with prefix_errors(path.name):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a study file may hold at most {MAX_BYTES:,} bytes")
        try:
            text = path.read_text(encoding="utf-8-sig")
            table = tomllib.loads(text)
        except UnicodeDecodeError:
            raise InputError("TOML files are UTF-8 text; save it with that encoding") from None
        except (tomllib.TOMLDecodeError, OSError, RecursionError) as error:
            raise InputError(f"can't read it as TOML: {error}") from None
        study = parse_study(table, path.stem, path.parent)
    return replace(study, saved_text=text) if text.startswith(SAVED_STUDY_HEADER) else study


def parse_study(table: Mapping[str, Any], name: str, directory: Path) -> Study:
    """Validate everything but the units. `directory` is the base of relative paths."""
    with prefix_errors("format"):
        version = validate_type(table.get("format", FORMAT_VERSION), int)
    if version > FORMAT_VERSION:
        raise InputError(f"it has format {version}, which needs a newer bayesfactor")
    sections = build_dataclass(_Sections, table, STUDY_KEYS)
    quantities, parameters, models = {}, {}, {}
    for key, entry in sections.quantities.items():
        with prefix_errors(f"quantities.{key}"):
            quantities[key] = _standardize_unit(
                build_dataclass(Quantity, entry, QUANTITY_KEYS, name=_validate_name(key))
            )
    for key, entry in sections.parameters.items():
        with prefix_errors(f"parameters.{key}"):
            parameters[key] = _standardize_unit(_parse_parameter(_validate_name(key), entry))
    require_choice("observed quantity", sections.observed, quantities)
    known = [key for key in (*quantities, *parameters) if key != sections.observed]
    definitions = _parse_definitions(sections.definitions, known, sections.observed)
    for key, entry in sections.models.items():
        with prefix_errors(f"models.{key}"):
            models[key] = _parse_model(key, entry, directory, dict.fromkeys([*known, *definitions]))
    if not models:
        raise InputError("a study needs at least one model")
    for key in sections.default_models:
        require_choice("default model", key, models)
    for key, alternative in sections.alternatives.items():
        with prefix_errors("alternatives"):
            require_choice("quantity", key, quantities)
            require_choice("study", alternative, list_built_in_studies())
    if sections.noise is not None:
        require_choice("noise", sections.noise, list(NoiseKind))
    with prefix_errors("example"):
        example = None if sections.example is None else _parse_example(sections.example, directory)
    with prefix_errors("sweep"):
        sweeps = {} if sections.sweep is None else _parse_sweeps(sections.sweep)
    return Study(
        name=name,
        title=sections.title or name,
        observed=sections.observed,
        quantities=quantities,
        parameters=parameters,
        definitions=definitions,
        models=models,
        default_models=sections.default_models or tuple(models),
        noise=sections.noise,
        scatter=sections.scatter,
        example=example,
        sweeps=sweeps,
        alternatives=sections.alternatives,
        table=table,
        directory=directory,
    )


def _standardize_unit(declared: Declared) -> Declared:
    return replace(declared, unit=normalize_unit(declared.unit))


def _validate_name(name: str) -> str:
    if keyword.iskeyword(name) or name in CONSTANTS:
        raise InputError(f"{name} is a reserved word; choose another name, such as {name}_")
    if not name.isidentifier() or unicodedata.normalize("NFKC", name) != name:
        raise InputError("a name has only letters, plain digits and _, and starts with a letter")
    return name


def _parse_parameter(name: str, entry: Any) -> Parameter:
    require_keys(entry, ("prior", *PARAMETER_KEYS), ["prior"])
    with prefix_errors("prior"):
        numbers = validate_type(entry["prior"], Mapping[str, Any])
        family = validate_type(numbers.pop("family", "normal"), str)
        prior = build_prior(family, **validate_type(numbers, Mapping[str, float]))
    rest = {key: value for key, value in entry.items() if key != "prior"}
    return build_dataclass(Parameter, rest, PARAMETER_KEYS, name=name, prior=prior)


def _parse_definitions(
    texts: Mapping[str, str], known: list[str], observed: str
) -> dict[str, Expression]:
    if len(texts) > MAX_DEFINITIONS:
        raise InputError(f"a study may have at most {MAX_DEFINITIONS} definitions")
    definitions: dict[str, Expression] = {}
    for name, text in texts.items():
        with prefix_errors(f"definitions.{name}"):
            if _validate_name(name) == observed:
                raise InputError("the observed quantity has this name already")
            earlier = [*(key for key in known if key not in texts), *definitions]
            definitions[name] = parse_formula(text, earlier)
    return definitions


def _parse_model(name: str, entry: Any, directory: Path, known: Collection[str]) -> Model:
    if "," in name or not name.strip():
        raise InputError("a model's name can't be empty or hold a comma")
    if isinstance(entry, str) or callable(entry):
        entry = {"formula" if isinstance(entry, str) else "function": entry}
    require_keys(entry, ("formula", "function", "label"))
    if ("formula" in entry) == ("function" in entry):
        raise InputError("give either a formula or a function")
    label = validate_type(entry.get("label", ""), str)
    if "formula" in entry:
        return Model(name, parse_formula(validate_type(entry["formula"], str), known), label)
    given = (
        entry["function"] if callable(entry["function"]) else validate_type(entry["function"], str)
    )
    return Model(name, build_python_function(given, directory, known), label)


def _parse_example(entry: Mapping[str, Any], directory: Path) -> Example:
    require_keys(entry, ("file", "set", "credit"), ["file"])
    return Example(
        directory / validate_type(entry["file"], str),
        validate_type(entry.get("set", {}), Mapping[str, str | float]),
        validate_type(entry.get("credit", ""), str),
    )


def _parse_sweeps(entry: Mapping[str, Any]) -> dict[str, SweepSettings]:
    common = dict(entry)
    conventions = common.pop("conventions", None) or {"default": {}}
    sweeps = {}
    for name, changes in validate_type(conventions, Mapping[str, Mapping[str, Any]]).items():
        sweeps[name] = build_dataclass(SweepSettings, common | changes, SWEEP_KEYS)
    return sweeps
