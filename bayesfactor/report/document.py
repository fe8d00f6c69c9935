"""A command's report: as terminal text, as one self-contained HTML page, and as files."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from bayesfactor.progress import report_stage
from bayesfactor.report.mathml import Equations
from bayesfactor.report.plot import Plot
from bayesfactor.report.table import Table, format_one_line, wrap_text
from bayesfactor.storage.output_directory import OutputDirectory
from bayesfactor.version import VERSION

PAGE = "report.html"
# A paragraph that starts with this is a command to copy, so it is not wrapped.
COMMAND_PREFIX = "bayesfactor "
REPORT_LIBRARIES = (
    "matplotlib.figure",
    "matplotlib.style",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "jinja2",
)


@dataclass(frozen=True)
class Section:
    title: str
    # A string is a paragraph.
    items: Sequence[str | Table | Plot | Equations]
    in_terminal: bool = True


@dataclass(frozen=True)
class Report:
    title: str
    # Sentences that a student could put in a lab report.
    conclusion: Sequence[str]
    sections: Sequence[Section]
    # The command that makes it again, seed included.
    command: str
    warnings: Sequence[str] = ()
    # Further files, such as CSV tables, by name.
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    # The best model fails a fit check, so the page shows the conclusion as a warning.
    has_misfit: bool = False
    # False leaves the figures in the page alone, which saves drawing each again as PDF.
    has_figure_files: bool = True

    @property
    def plots(self) -> dict[str, Plot]:
        items = (item for section in self.sections for item in section.items)
        return {item.name: item for item in items if isinstance(item, Plot)}

    def text(self) -> str:
        """The conclusion comes last, where a terminal leaves it in view."""
        items = [item for section in self.sections if section.in_terminal for item in section.items]
        items += [*(f"Warning: {warning}" for warning in self.warnings), *self.conclusion]
        blocks = []
        for item in items:
            if isinstance(item, str):
                blocks.append(
                    format_one_line(item) if item.startswith(COMMAND_PREFIX) else wrap_text(item)
                )
            elif isinstance(item, Table) and item.in_terminal:
                blocks.append(item.text())
        return "\n\n".join(blocks)

    def html(self, whole_page: bool = True) -> str:
        return _load_template().render(
            report=self, version=VERSION, whole_page=whole_page, command_prefix=COMMAND_PREFIX
        )

    def write(self, directory: OutputDirectory, input_digest: str | None = None) -> None:
        """Commit the report's files. Without `input_digest`, its text identifies the result."""
        files = dict(self.files)
        report_stage("writing the report")
        for item in (item for section in self.sections for item in section.items):
            if isinstance(item, Plot) and self.has_figure_files:
                files |= {f"{item.name}.png": item.png, f"{item.name}.pdf": item.pdf}
            elif isinstance(item, Table) and item.name:
                files |= {
                    f"{item.name}.md": item.markdown(),
                    f"{item.name}.tex": item.latex(),
                }
        files[PAGE] = self.html()
        input_digest = (
            input_digest or hashlib.sha256(repr((self.command, self.text())).encode()).hexdigest()
        )
        report_stage(None)
        directory.commit_result(input_digest, files)


def import_report_libraries() -> None:
    """Import ahead of time what writing a report would import."""
    for name in REPORT_LIBRARIES:
        import_module(name)


@cache
def _load_template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("page.html")
