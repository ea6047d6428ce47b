"""A table as LaTeX, for `\\input` in a paper."""

import re

from affordwire.reporting.tables import Table

MAX_FLOAT_ROWS = 45
"""A longer table would not fit on a page, and becomes a `longtable`."""
MAX_UNWRAPPED = 32
"""In a `longtable`, a column with more characters than this wraps."""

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
    texts = table.texts()
    rows = [_row(row, textual) for row in texts]
    head = [r"\toprule", _row(list(table.header), [True] * len(textual)), r"\midrule"]
    caption = " ".join(map(escape, [f"{table.title}.", *table.footnotes]))
    caption = rf"\caption{{{caption}}}\label{{tab:{table.name}}}"
    columns = ["l" if text else "r" for text in textual]
    if len(rows) <= MAX_FLOAT_ROWS:
        lines = _float(caption, "".join(columns), [*head, *rows])
    else:
        for index in range(len(columns)):
            if max(len(row[index]) for row in texts) > MAX_UNWRAPPED:
                columns[index] = r"p{0.3\linewidth}"
        lines = _longtable(caption, "".join(columns), head, rows)
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    return _LIGATURES.sub(r"\1{}", " ".join(text.split()).translate(_ESCAPES))


def _row(cells: list[str], textual: list[bool]) -> str:
    written = (
        escape(cell) if text else _MINUS.sub("$-$", escape(cell))
        for cell, text in zip(cells, textual, strict=True)
    )
    return " & ".join(written) + r" \\"


def _float(caption: str, columns: str, rows: list[str]) -> list[str]:
    return [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"\centering",
        caption,
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]


def _longtable(caption: str, columns: str, head: list[str], rows: list[str]) -> list[str]:
    return [
        r"% Needs \usepackage{booktabs,longtable}",
        r"{\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{columns}}}",
        caption + r" \\",
        *head,
        r"\endfirsthead",
        *head,
        r"\endhead",
        *rows,
        r"\bottomrule",
        r"\end{longtable}}",
    ]
