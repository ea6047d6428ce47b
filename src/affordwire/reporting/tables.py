"""A table of results, and its forms as text, Markdown and CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from affordwire.evaluation.estimate import Estimate
from affordwire.study.paper import PaperValue

Value = str | int | float | Estimate | PaperValue | None


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    note: str = ""
    cautions: Sequence[str] = ()
    """How the protocol departs from the benchmark's. Every form of the table carries them."""
    plotted: str | None = None
    """A column of differences, whose intervals the page also draws."""

    @property
    def footnotes(self) -> list[str]:
        return [text for text in (self.note, " ".join(self.cautions)) if text]

    def texts(self) -> list[list[str]]:
        return [[as_text(value) for value in row] for row in self.rows]

    def markdown(self) -> str:
        rows = [[_escape_markdown(cell) for cell in row] for row in [self.header, *self.texts()]]
        rows.insert(1, ["---"] * len(self.header))
        lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        title = f"## {_escape_markdown(self.title)}"
        return "\n\n".join([title, lines, *map(_escape_markdown, self.footnotes)]) + "\n"

    def csv(self) -> str:
        """Numbers stay numbers: an interval's ends and the cautions get columns of their own."""
        columns: list[list[object]] = []
        for index, name in enumerate(self.header):
            cells = [_csv_parts(row[index]) for row in self.rows]
            for suffix in dict.fromkeys(["", *(suffix for parts in cells for suffix in parts)]):
                title = _escape_formula(name + suffix)
                columns.append([title, *(parts.get(suffix) for parts in cells)])
        if self.cautions:
            cautions = _escape_formula(" ".join(self.cautions))
            columns.append(["Protocol notes", *[cautions] * len(self.rows)])
        written = io.StringIO()
        csv.writer(written).writerows(zip(*columns, strict=True))
        return written.getvalue()


def as_text(value: Value) -> str:
    """Percentages get one decimal, and other real numbers three significant digits."""
    match value:
        case None:
            return ""
        case Estimate() | PaperValue():
            return f"{value:z.1f}"
        case float() if abs(value) < 1:
            return f"{value:.3g}"
        case float():
            return f"{value:.2f}" if value < 10 else f"{value:.1f}"
    return str(value)


def _csv_parts(value: Value) -> dict[str, object]:
    """A value's cells, by the suffix of their column's name."""
    match value:
        case str():
            return {"": _escape_formula(value)}
        case Estimate(mean, (low, high)):
            return {"": round(mean, 3), " low": round(low, 3), " high": round(high, 3)}
        case PaperValue(number, True) if number is not None:
            return {"": round(number, 3), " preliminary": "yes"}
        case Estimate(number) | PaperValue(number):
            return {"": None if number is None else round(number, 3)}
        case float():
            return {"": float(f"{value:.6g}")}
    return {"": value}


def _escape_formula(cell: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


# An underscore within a word is not markup. The last two would start a block.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )|(?<=^\d)[.)](?= )")


@lru_cache(maxsize=1024)  # A long table repeats its instructions.
def _escape_markdown(cell: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(cell.split()))
