"""The parts of a report, and how they become one page that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from affordwire.evaluation.records import Outcome
from affordwire.files import atomic
from affordwire.reporting.tables import Table

MAX_FILMS = 80


@dataclass(frozen=True)
class Picture:
    caption: str
    content: bytes
    type: str = "image/svg+xml"


@dataclass(frozen=True)
class Film:
    instruction: str
    outcome: Outcome
    video: bytes
    strip: bytes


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
    sections: Sequence[Section] = ()

    def write(self, folder: Path) -> Path:
        """Write report.html and, under tables/, each table as Markdown and as CSV."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("affordwire.reporting", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["embedded"] = _embedded
        files = {"report.html": templates.get_template("page.html").render(page=self)}
        for table in (table for section in self.sections for table in section.tables):
            files[f"tables/{table.name}.md"] = table.markdown()
            files[f"tables/{table.name}.csv"] = table.csv()
        for name, content in files.items():
            with atomic(folder / name) as scratch:
                scratch.write_bytes(content.encode(errors="replace"))
        return folder / "report.html"


def rollouts(folder: Path, outcomes: Sequence[Outcome], tasks: Mapping[str, Any]) -> list[Section]:
    """The section that shows the filmed episodes, if there are any."""
    filmed = [outcome for outcome in outcomes if outcome.video(folder).exists()]
    films = [
        Film(
            tasks[f"{outcome.suite}/{outcome.task_index}"]["instruction"],
            outcome,
            outcome.video(folder).read_bytes(),
            outcome.video(folder).with_suffix(".jpg").read_bytes(),
        )
        for outcome in filmed[:MAX_FILMS]
    ]
    text = (
        "The frames that the policy saw, in the third-person and the wrist view, at twice life "
        "speed. Where the policy has a head, its heatmap is in red."
    )
    if len(filmed) > len(films):
        text += f" These are the first {len(films)} of {len(filmed)}; the rest are under videos/."
    return [Section("Rollouts", text, films=films)] if films else []


def settings_table(name: str, title: str, settings: Mapping[str, Any]) -> Table:
    """Nested settings as rows of names and values. The tasks have tables of their own."""

    def flatten(values: Mapping[str, Any], prefix: str) -> list[list[str]]:
        rows = []
        for key, value in values.items():
            if not isinstance(value, dict):
                rows.append([prefix + key, str(value)])
            elif key != "tasks":
                rows += flatten(value, f"{prefix}{key}.")
        return rows

    return Table(name, title, ["Setting", "Value"], flatten(settings, ""))


def departures(draft: bool, fresh_scenes: bool) -> list[str]:
    """What a reader must know before comparing these rates with published ones."""
    return ["Draft rendering: these are not the benchmark's pixels."] * draft + [
        "Freshly sampled scenes: these are not the benchmark's init states."
    ] * fresh_scenes


def _embedded(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
