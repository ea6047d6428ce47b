"""`--vary language`: the instruction is reworded by rule. The wordings are model-written."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from affordwire.sim.environment import Environment


class Rewording(NamedTuple):
    """What replaces a pattern. Training and evaluation have no wording in common."""

    pattern: str
    training: tuple[str, ...]
    evaluation: tuple[str, ...]


def _verb(words: str) -> str:
    """At the start of a clause only, so that "the open drawer" stays."""
    return rf"(?:^|(?<=\band )|(?<=\bthen ))(?:{words})\b"


REQUESTS = [
    Rewording(
        "^(.+)$",
        (r"please \1", r"can you \1", r"i want you to \1"),
        (r"could you \1", r"your job is to \1", r"\1, thank you"),
    )
]
VERBS = [
    Rewording(_verb("pick up|pick"), ("grab", "lift"), ("take", "grasp")),
    Rewording(_verb("put|place"), ("set", "deposit"), ("position", "leave")),
    Rewording(_verb("turn on"), ("switch on",), ("power on", "start")),
    Rewording(_verb("turn off"), ("switch off",), ("power off", "stop")),
    Rewording(_verb("open"), ("pull open",), ("open up",)),
    Rewording(_verb("close"), ("shut",), ("seal",)),
    Rewording(_verb("push"), ("slide",), ("nudge", "shove")),
]
PREPOSITIONS = [
    Rewording(r"\bnext to\b", ("beside",), ("adjacent to", "alongside")),
    Rewording(r"\bbetween\b", ("in between",), ("midway between",)),
    Rewording(
        r"(?<!turn )(?<!switch )(?<!power )\bon(?: top of)?(?= the\b| it\b)", ("atop",), ("upon",)
    ),
    Rewording(r"\bin(?= the (?!middle\b|center\b))", ("inside",), ("within",)),
]
NOUNS = [
    Rewording(r"\bblack bowl\b", ("dark bowl",), ("black dish",)),
    Rewording(r"\bplate\b", ("platter",), ("dinner plate",)),
    Rewording(r"\bbasket\b", ("bin",), ("hamper",)),
    Rewording(r"\bstove\b", ("cooker",), ("hob", "burner")),
    Rewording(r"\bcabinet\b", ("cupboard",), ("dresser",)),
    Rewording(r"\bmug\b", ("cup",), ("coffee cup",)),
    Rewording(r"\bmoka pot", ("coffee pot",), ("espresso maker",)),
    Rewording(r"\bwine bottle\b", ("bottle",), ("bottle of wine",)),
]
ASIDES = [
    Rewording(
        "^(.+)$",
        (r"it is getting late, so \1", r"\1 while i make a call"),
        (r"guests are coming, so \1", r"\1 before the film starts"),
    )
]
BY_LEVEL = {2: VERBS, 3: PREPOSITIONS, 4: NOUNS, 1: REQUESTS, 5: ASIDES}
"""The level from which each kind applies, in the order in which they are applied."""


@dataclass(frozen=True)
class Language:
    level: int = 3
    name: str = "language"
    training: bool = False
    """Take the wordings for training, as `demos` does."""

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        environment.appearance.instruction = self.reword(environment.task.instruction, random)

    def reword(self, text: str, random: np.random.Generator) -> str:
        for rule in (
            one for level, rules in BY_LEVEL.items() if level <= self.level for one in rules
        ):
            wordings = rule.training if self.training else rule.evaluation
            text = re.sub(rule.pattern, wordings[random.integers(len(wordings))], text)
        return text
