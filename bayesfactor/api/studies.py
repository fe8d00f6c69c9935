"""`studies`: list the built-in studies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayesfactor.api.result import CommandResult, format_command
from bayesfactor.report.document import Report, Section
from bayesfactor.report.table import Table
from bayesfactor.study.definition import Study
from bayesfactor.study.loader import list_built_in_studies, load_study


@dataclass(frozen=True, repr=False, eq=False)
class StudiesResult(CommandResult):
    studies: Mapping[str, Study]

    @property
    def trusted(self) -> bool:
        return True

    def to_dict(self) -> dict[str, Any]:
        return {
            name: {
                "title": study.title,
                "observed": study.observed,
                "quantities": {key: quantity.unit for key, quantity in study.quantities.items()},
                "models": list(study.models),
                "default_models": list(study.default_models),
            }
            for name, study in self.studies.items()
        }


def studies() -> StudiesResult:
    """List the built-in studies, whose names every command accepts as `study`.

    Returns:
        A `StudiesResult`, with the `studies` by name.
    """
    by_name = {name: load_study(name) for name in list_built_in_studies()}
    rows = [
        (name, study.title, f"{study.observed}, {study.sweeps[next(iter(study.sweeps))].design}")
        for name, study in by_name.items()
    ]
    table = Table("Built-in studies", ("study", "experiment", "columns"), rows)
    advice = [
        "To analyse a file, or without FILE the study's example:",
        "bayesfactor compare FILE --study NAME",
        "To copy a study and edit its models or priors:",
        "bayesfactor new --study NAME",
    ]
    report = Report(table.caption, advice, [Section("Studies", [table])], format_command("studies"))
    return StudiesResult(report, by_name)
