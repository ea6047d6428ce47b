import csv
import io
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from affordwire.evaluation.estimate import Estimate
from affordwire.reporting.latex import escape, latex
from affordwire.reporting.tables import Table
from affordwire.study.paper import PaperValue

WORDS = st.text(st.sampled_from("ab1 ._*`[]()<>|&;#!~\\=+-@\"',\n\t"))


@given(WORDS)
def test_text_stays_text_in_markdown_and_csv(words):
    table = Table(
        "name", f"a {words}", ["a", "b"], [[words, -1.5]], cautions=[f"{words} has a fault"]
    )
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(table.markdown())
    title, _, _, cell, _, caution = [token.children for token in tokens if token.type == "inline"]
    for parts, text in (title, table.title), (cell, words), (caution, table.cautions[0]):
        assert {part.type for part in parts} <= {"text"}
        assert "".join(part.content for part in parts) == " ".join(text.split())
    _, (written, number, cautions) = csv.reader(io.StringIO(table.csv(), newline=""))
    assert written in (words, f"'{words}") and number == "-1.5"
    assert not any(text.lstrip().startswith(tuple("=+-@")) for text in (written, cautions))


def test_a_small_p_value_is_not_rounded_to_zero():
    table = Table("name", "title", ["p"], [[3.21e-12]])
    assert all("3.21e-12" in form for form in (table.csv(), table.markdown(), latex(table)))


def test_latex_commands_become_text():
    assert escape("\\input{a_b} 5%\n--x") == r"\textbackslash{}input\{a\_b\} 5\% -{}-x"


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and Poppler"
)
@pytest.mark.parametrize("copies", [1, 12])
def test_latex_compiles_and_prints_users_text_as_it_is(tmp_path, copies):
    texts = ["[1cm]", "*x", r"\input{no}", "50%&#$", "<a|b>", '"q"', "--flag", "!`a", "x\0y"]
    rows = [[text, Estimate(-1, (-2, 3)), PaperValue(1, True)] for text in texts] * copies
    table = Table("name", "a_b ^~ é", ["[h]", "b", "c"], rows, cautions=["100% }"])
    (tmp_path / "table.tex").write_text(latex(table), encoding="utf-8")
    preamble = latex(table).splitlines()[0].removeprefix("% Needs")
    document = rf"\documentclass{{article}}{preamble}\begin{{document}}\input{{table}}"
    (tmp_path / "paper.tex").write_text(document + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"], cwd=tmp_path)
    printed = subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=tmp_path)
    printed = printed.decode().replace(" ", "")
    assert "100%}" in printed
    assert [printed.count(text.replace("\0", "")) for text in texts] == [copies] * len(texts)
