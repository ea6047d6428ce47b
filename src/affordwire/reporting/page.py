"""The parts of a report, and how they become one page that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2

from affordwire.evaluation.estimate import Estimate
from affordwire.files import atomic
from affordwire.reporting.latex import latex
from affordwire.reporting.tables import Table, as_text

PAGE = "report.html"
MAX_ROWS = 200
"""The page shows this many rows of a table. The table's own files have them all."""


@dataclass(frozen=True)
class Picture:
    caption: str
    content: bytes
    type: str = "image/svg+xml"
    name: str | None = None
    """The stem of its file among the tables, if a chart is to have one."""


@dataclass(frozen=True)
class Film:
    """An episode as a video, a filmstrip or both."""

    result: str
    """`success`, `failure` or a cause of failure."""
    instruction: str
    details: str
    video: bytes | None
    filmstrip: bytes | None


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    charts: Sequence[Picture] = ()
    tables: Sequence[Table] = ()
    gallery: Sequence[Picture] = ()
    films: Sequence[Film] = ()


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    cautions: Sequence[str] = ()
    """What a reader must know before comparing these results with published ones."""
    sections: Sequence[Section] = ()

    def files(self) -> dict[str, str]:
        """The page and, under tables/, each table as Markdown, CSV and LaTeX, by relative path."""
        files = {PAGE: self._html()}
        for section in self.sections:
            files |= {
                f"tables/{one.name}.svg": one.content.decode() for one in section.charts if one.name
            }
            for table in section.tables:
                table = replace(table, cautions=self.cautions)
                files[f"tables/{table.name}.md"] = table.markdown()
                files[f"tables/{table.name}.csv"] = table.csv()
                files[f"tables/{table.name}.tex"] = latex(table)
        return files

    def _html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("affordwire.reporting", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {"embedded": _embedded, "text": as_text, "reach": _reach}
        templates.tests["estimate"] = lambda value: isinstance(value, Estimate)
        return templates.get_template("page.html").render(page=self, max_rows=MAX_ROWS)


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, content in files.items():
        with atomic(folder / name) as scratch:
            scratch.write_bytes(content.encode(errors="replace"))


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested settings as text, by dotted name. The tasks are left to tables of their own."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, dict) and key != "tasks":
            flat |= flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            flat[prefix + key] = ", ".join(map(str, value)) or "None"
        elif key != "tasks":
            flat[prefix + key] = str(value)
    return flat


def protocol_section(settings: Mapping[str, Any]) -> Section:
    table = Table("protocol", "Settings", ["Setting", "Value"], list(flatten(settings).items()))
    return Section("Protocol", tables=[table])


def _embedded(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _reach(table: Table) -> float:
    """How far from zero the intervals of the plotted column go."""
    values = [row[table.header.index(table.plotted)] for row in table.rows]
    intervals = [value.interval or () for value in values if isinstance(value, Estimate)]
    return max((abs(end) for interval in intervals for end in interval), default=1)
