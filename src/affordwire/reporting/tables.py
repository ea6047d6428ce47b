"""A table of results, and its forms as text, Markdown and CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from affordwire.study.statistics import Estimate

MARK = "\N{DAGGER}"


@dataclass(frozen=True)
class Figure:
    """One of the paper's numbers. It is marked if it comes from a preliminary configuration."""

    value: float | None
    preliminary: bool = False


Value = str | int | float | Estimate | Figure | None


def text(value: Value, signed: bool = False) -> str:
    form = "+z.1f" if signed else "z.1f"
    match value:
        case None | Figure(None):
            return ""
        case Figure(number, preliminary):
            return f"{number:{form}}{MARK * preliminary}"
        case Estimate(mean, (low, high)):
            return f"{mean:{form}} ({low:{form}} to {high:{form}})"
        case Estimate(mean):
            return f"{mean:{form}}"
        case float():
            return (
                f"{value:.3g}"
                if abs(value) < 1
                else f"{value:.2f}"
                if value < 10
                else f"{value:.1f}"
            )
    return str(value)


@dataclass(frozen=True)
class Table:
    name: str
    """Of its files."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    note: str = ""

    def texts(self) -> list[list[str]]:
        return [[text(value) for value in row] for row in self.rows]

    def markdown(self) -> str:
        rows = [[_escape(cell) for cell in row] for row in [self.header, *self.texts()]]
        rows.insert(1, ["---"] * len(self.header))
        lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        return f"## {_escape(self.title)}\n\n{lines}" + f"\n{_escape(self.note)}\n" * bool(
            self.note
        )

    def csv(self) -> str:
        """Numbers stay numbers: an interval's ends and a figure's mark get columns of their own."""
        columns: list[list[object]] = []
        for index, name in enumerate(self.header):
            values = [row[index] for row in self.rows]
            parts = [_parts(value) for value in values]
            for suffix in dict.fromkeys(["", *(suffix for some in parts for suffix in some)]):
                columns.append([_inert(name + suffix), *(some.get(suffix) for some in parts)])
        written = io.StringIO()
        csv.writer(written).writerows(zip(*columns, strict=True))
        return written.getvalue()


def _parts(value: Value) -> dict[str, object]:
    match value:
        case Estimate(mean, (low, high)):
            return {"": round(mean, 3), " low": round(low, 3), " high": round(high, 3)}
        case Figure(number, True) if number is not None:
            return {"": round(number, 3), " preliminary": "yes"}
        case Estimate(number) | Figure(number):
            return {"": None if number is None else round(number, 3)}
        case float():
            return {"": round(value, 4)}
    return {"": _inert(value) if isinstance(value, str) else value}


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _escape(cell: str) -> str:
    """Keep Markdown from reading the text as markup. An underscore within a word is none."""
    markup = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, r"\\\g<0>", " ".join(cell.split()))
