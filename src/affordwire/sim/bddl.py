"""The text and the brackets of a BDDL file. `problem.py` gives them their meaning."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from affordwire.errors import AffordwireError

MAX_BDDL_BYTES = 1 << 20
MAX_DEPTH = 20
SECTIONS = (
    *("problem", ":domain", ":requirements", ":language", ":regions", ":fixtures", ":objects"),
    *(":obj_of_interest", ":scene_properties", ":init", ":goal"),
)
LANGUAGE = r"\(\s*:language(\s(?:[^()]++|\((?!\s*:)[^()]*+\))*+)\)"
"""The instruction's section, which may hold words in brackets."""
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff\x1a"))
DASHES = dict.fromkeys(map(ord, "\u2010\u2011\u2013\u2014\u2212"), "-")


class Word(str):
    """A name or a number, in lower case."""

    where: str
    """Its file and line."""


class Group(list):
    """The words and groups between a pair of brackets."""

    where: str


def read_bddl(bddl: Path) -> str:
    """The text of a task file, less its comments.

    Raises:
        AffordwireError: If the file cannot be read, or is over 1 MiB.
    """
    try:
        if bddl.stat().st_size > MAX_BDDL_BYTES:
            raise AffordwireError(f"{bddl} is over the limit of 1 MiB for a BDDL file.")
        text = bddl.read_text(json.detect_encoding(bddl.read_bytes()), errors="replace")
    except OSError as error:
        raise AffordwireError(f"{bddl} cannot be read ({error.strerror}).") from error
    plain = re.sub(r";.*", "", text)
    punctuates = re.search(r"\(\s*:language\s[^();]*\w; *\w[^\n()]*\n\s*\w", text, re.IGNORECASE)
    if plain.count("(") == plain.count(")") and not punctuates:
        return plain
    # As a comment, a semicolon in the instruction takes words or the closing bracket with it.
    return re.sub(rf"({LANGUAGE})|;.*", r"\1", text, flags=re.IGNORECASE)


def read_instruction(bddl: Path) -> str:
    """A file's `:language` text, in lower case. The rest of the file is not checked."""
    text = read_bddl(bddl).translate(INVISIBLE)
    start = re.search(r"\(\s*:language\b", text, re.IGNORECASE)
    line = text.count("\n", 0, start.start() if start else 0) + 1
    language = re.search(LANGUAGE, text, re.IGNORECASE)
    if start and not language:
        fault = "the instruction is empty, or its brackets do not match"
    elif not language or not language[1].split():
        fault = "the task gives no instruction. Add a line (:language ...) to it"
    elif "\ufffd" in language[1]:
        fault = "the instruction is not valid UTF-8. Save the file as UTF-8"
    else:
        return " ".join(language[1].lower().split())
    raise AffordwireError(f"{bddl}, line {line}: {fault}.")


def read_sections(bddl: Path) -> dict[str, Group]:
    """What each section of a file holds, by keyword, with the whole file under `define`."""
    definition = _parse(bddl)
    sections = {"define": definition}
    for section in definition[1:]:
        keyword, content = split_group(section, "a section such as (:init ...)")
        if keyword not in SECTIONS:
            raise unknown(keyword, "section", SECTIONS)
        if keyword in sections:
            raise refusal(keyword, f"this is a second ({keyword} ...). Merge the two")
        sections[keyword] = content
    return sections


def split_group(node: Word | Group, expected: str) -> tuple[Word, Group]:
    """A group's first word, and the rest of it. Anything else is refused as not the `expected`."""
    if isinstance(node, Word):
        raise refusal(node, f"expected {expected}, not {node[:40]!r}")
    if not node or not isinstance(node[0], Word):
        raise refusal(node, f"expected {expected}")
    rest = Group(node[1:])
    rest.where = node.where
    return node[0], rest


def names_in(group: Group) -> list[Word]:
    """The content of a group that must hold only names."""
    for item in group:
        if isinstance(item, Group):
            raise refusal(item, "expected a name, not brackets")
        if not re.fullmatch(r"[\w.-]+", item, re.ASCII):
            raise refusal(item, f"{item!r} is not a name. Use a to z, 0 to 9 and _")
    return list(group)


def refusal(node: Word | Group, fault: str) -> AffordwireError:
    return AffordwireError(f"{node.where}: {fault}.")


def unknown(word: Word, kind: str, known: Iterable[str], remedy: str = "") -> AffordwireError:
    """The error for a `word` that is not among the `known` ones of its `kind`."""
    choices = sorted(known)
    nearest = get_close_matches(word[:100], choices, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"There are {', '.join(choices[:60])}."
    return AffordwireError(f"{word.where}: there is no {kind} {word[:100]}. {hint}{remedy}")


def _parse(bddl: Path) -> Group:
    text = read_bddl(bddl).translate(INVISIBLE | DASHES).lower()
    text = re.sub(LANGUAGE, lambda found: "(:language)" + "\n" * found[0].count("\n"), text)
    top = Group()
    top.where = closed = f"{bddl}, line 1"
    stack = [top]
    for number, line in enumerate(text.split("\n"), start=1):
        where = f"{bddl}, line {number}"
        for token in re.findall(r"[()]|[^\s()]+", line):
            if top and len(stack) == 1:
                raise AffordwireError(
                    f"{closed}: this ) ends the task, but {token[:20]!r} follows on line {number}."
                )
            if token == ")" and len(stack) > 1:
                stack.pop()
                closed = where
                continue
            node = Group() if token == "(" else Word(token)
            node.where = where
            if token in SECTIONS[1:] and len(stack) > 3:
                raise refusal(stack[-2], f"this ( is not closed before the {token} that follows")
            stack[-1].append(node)
            if isinstance(node, Group):
                stack.append(node)
            if len(stack) > MAX_DEPTH:
                raise refusal(node, f"brackets are nested over the limit of {MAX_DEPTH} deep")
            if isinstance(top[0], Word):
                raise refusal(node, "a BDDL file starts with (define (problem ...)")
    if len(stack) > 1:
        raise refusal(stack[-1], "this ( is never closed")
    if not top or top[0][:1] != ["define"]:
        raise refusal(top[0] if top else top, "a BDDL file starts with (define (problem ...)")
    return top[0]
