"""Print a benchmark's tables, and put them in their place on the performance page."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bayesfactor.report.table import Table

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "performance.md"


def build_benchmark_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--publish", action="store_true", help=f"rewrite its part of {PAGE.name}")
    return parser


def publish_section(section: str, tables: Sequence[Table], to_page: bool) -> None:
    print("\n\n".join(table.text() for table in tables))
    if to_page:
        start, end = f"<!-- {section} -->\n", f"<!-- end of {section} -->\n"
        before, rest = PAGE.read_text(encoding="utf-8").split(start)
        _, after = rest.split(end)
        body = "\n".join(table.markdown() for table in tables)
        PAGE.write_text(f"{before}{start}\n{body}\n{end}{after}", encoding="utf-8")
