"""A table as LaTeX, for `\\input` in a paper."""

import re
from functools import lru_cache

from affordwire.reporting.tables import Table

ROWS_PER_PAGE = 42

_ESCAPES = str.maketrans(
    dict.fromkeys(map(chr, [*range(32), *range(127, 160)]))
    | {character: f"\\{character}" for character in "{}$&#_%"}
    # A row that began with one of these would give it to the line break before, as an argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "\N{DAGGER}": r"\dag{}",
    }
)
_LIGATURES = re.compile(r"([-',])(?=\1)")
_MINUS = re.compile(r"(?<![\w.])-(?=\d)")


def latex(table: Table) -> str:
    """The table with its caption and footnotes. Its first line names the packages it needs."""
    textual = [any(isinstance(row[i], str) for row in table.rows) for i in range(len(table.header))]
    header = _row(list(table.header), [True] * len(textual))
    rows = [_row(row, textual) for row in table.texts()]
    columns = "".join("l" if text else "r" for text in textual)
    caption = " ".join(map(escape, [f"{table.title}.", *table.footnotes]))
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    first = rf"\caption{{{caption}}}\label{{tab:{table.name}}}"
    lines += _float(first, columns, header, rows[:ROWS_PER_PAGE])
    for start in range(ROWS_PER_PAGE, len(rows), ROWS_PER_PAGE):
        continued = rf"\addtocounter{{table}}{{-1}}\caption{{(Continued.) {caption}}}"
        lines.append(r"\clearpage")  # LaTeX can hold back only so many floats.
        lines += _float(continued, columns, header, rows[start : start + ROWS_PER_PAGE])
    return "\n".join(lines) + "\n"


@lru_cache(maxsize=1024)  # A long table repeats its instructions.
def escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    return _LIGATURES.sub(r"\1{}", " ".join(text.split()).translate(_ESCAPES))


def _row(cells: list[str], textual: list[bool]) -> str:
    written = (
        escape(cell) if text else _MINUS.sub("$-$", escape(cell))
        for cell, text in zip(cells, textual, strict=True)
    )
    return " & ".join(written) + r" \\"


def _float(caption: str, columns: str, header: str, rows: list[str]) -> list[str]:
    """A table that shrinks to the width of the line, if it is wider."""
    return [
        r"\begin{table}",
        r"\centering\footnotesize",
        caption,
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
