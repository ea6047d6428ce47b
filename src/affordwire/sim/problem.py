"""What a BDDL file says, checked as far as that is possible without LIBERO."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from affordwire.sim.bddl import (
    Group,
    Word,
    names_in,
    read_instruction,
    read_sections,
    refusal,
    split_group,
    unknown,
)
from affordwire.sim.regions import Region, bracket, read_regions

Condition = tuple[Word, ...]
"""A predicate and its arguments, such as ("on", "akita_black_bowl_1", "plate_1")."""

PLACING = ("on", "in")
JOINT_STATES = ("open", "close", "turnon", "turnoff")
CONNECTIVES = ("or", "not", "imply", "exists", "forall")
MAX_INSTANCES = 200


@dataclass(frozen=True)
class Problem:
    """A task file's content. Two are equal if they differ only in how they are written."""

    name: Word
    """LIBERO's class for the room."""
    instruction: str
    regions: dict[str, Region]
    fixtures: tuple[tuple[Word, Word], ...]
    """The name and type of each thing that cannot be moved, the table or floor among them."""
    objects: tuple[tuple[Word, Word], ...]
    init: tuple[Condition, ...]
    goal: tuple[Condition, ...]
    of_interest: tuple[str, ...] = field(compare=False)

    @property
    def scene(self) -> tuple:
        """All that the compiled model depends on."""
        return self.name, self.fixtures, self.objects, tuple(self.regions.values())

    @property
    def places(self) -> dict[str, Word]:
        """The region or object that each object and fixture starts on or in."""
        return {subject: place[0] for verb, subject, *place in self.init if verb in PLACING}

    def owner(self, name: str) -> str:
        """The object or fixture that a region lies on. Any other name is its own owner."""
        return self.regions[name].target if name in self.regions else name

    def __str__(self) -> str:
        """The file in the plain form that LIBERO's own parser reads rightly."""
        sections = {
            "problem": [self.name],
            ":regions": self.regions.values(),
            ":fixtures": _declarations(self.fixtures),
            ":objects": _declarations(self.objects),
            ":obj_of_interest": self.of_interest,
            ":init": map(bracket, self.init),
            ":goal": [bracket(("and", *map(bracket, self.goal)))],
        }
        return bracket(("define", *(bracket((key, *items)) for key, items in sections.items())))


def read_problem(bddl: Path) -> Problem:
    """Read a task file.

    Raises:
        AffordwireError: With the file and the line, if LIBERO would fail on it or misread it.
    """
    sections = read_sections(bddl)
    for needed in "problem", ":fixtures", ":init", ":goal":
        if not sections.get(needed):
            where = sections.get(needed, sections["define"])
            raise refusal(where, f"the task's ({needed} ...) is missing or empty")
    if sections.get(":domain", ["robosuite"]) != ["robosuite"]:
        raise refusal(sections[":domain"], "LIBERO's tasks have (:domain robosuite)")
    if sections.get(":scene_properties"):
        raise refusal(sections[":scene_properties"], "LIBERO cannot read :scene_properties")
    if len(sections[":goal"]) > 1:
        raise refusal(sections[":goal"][1], "put the goal's conditions inside one (And ...)")
    problem = Problem(
        names_in(sections["problem"])[-1],
        read_instruction(bddl),
        read_regions(sections.get(":regions", Group())),
        _instances(sections[":fixtures"]),
        _instances(sections.get(":objects", Group())),
        init=tuple(one for node in sections[":init"] for one in _conditions(node)),
        goal=tuple(_conditions(sections[":goal"][0])),
        of_interest=tuple(names_in(sections.get(":obj_of_interest", Group()))),
    )
    _check_names(problem)
    _check_init(problem)
    if set(problem.goal) <= set(problem.init):
        raise refusal(problem.goal[0][0], "the goal already holds at the start, as :init says")
    return problem


def same_task(first: Path, second: Path) -> bool:
    """Whether two BDDL files have the same instruction, scene and goal, however written."""
    return read_problem(first) == read_problem(second)


def _instances(section: Group) -> tuple[tuple[Word, Word], ...]:
    """The names and types in `a b - bowl c - plate`, with those of one type together."""
    by_type: dict[Word, list[Word]] = {}
    waiting: list[Word] = []
    words = iter(names_in(section))
    for word in words:
        if word != "-":
            waiting.append(word)
        elif kind := next(words, None):
            by_type.setdefault(kind, []).extend(waiting)
            waiting = []
    if waiting:
        raise refusal(waiting[0], f"{waiting[0]} has no type. Write NAME - TYPE")
    if sum(map(len, by_type.values())) > MAX_INSTANCES:
        raise refusal(section, f"this is over the limit of {MAX_INSTANCES} objects")
    return tuple((name, kind) for kind, names in by_type.items() for name in names)


def _declarations(instances: tuple[tuple[Word, Word], ...]) -> list[str]:
    kinds = dict.fromkeys(kind for _, kind in instances)
    return [f"{' '.join(n for n, k in instances if k == kind)} - {kind}" for kind in kinds]


def _conditions(node: Word | Group) -> list[Condition]:
    verb, arguments = split_group(node, "a condition such as (On bowl_1 plate_1)")
    if verb == "and":
        if not arguments:
            raise refusal(node, "(And) is empty, so it would always hold")
        return [one for argument in arguments for one in _conditions(argument)]
    if verb in CONNECTIVES:
        raise refusal(verb, f"LIBERO cannot evaluate {verb.title()}. Only And joins conditions")
    counts = (2,) if verb in PLACING else (1,) if verb in (*JOINT_STATES, "up") else (1, 2)
    if len(names_in(arguments)) not in counts:
        wanted = " or ".join(map(str, counts))
        raise refusal(node, f"{verb.title()} takes {wanted} name(s), not {len(arguments)}")
    return [(verb, *arguments)]


def _check_names(problem: Problem) -> None:
    instances: set[str] = set()
    for name, _ in problem.fixtures + problem.objects:
        if name in instances:
            raise refusal(name, f"{name} is declared a second time")
        instances.add(name)
    for verb, *names in problem.init + problem.goal:
        for name in names:
            if name not in instances and name not in problem.regions:
                raise unknown(name, "object or region", {*instances, *problem.regions})
            # Stock files keep unused regions on things that they do not have.
            if problem.owner(name) not in instances:
                raise unknown(problem.regions[name].target, "object or fixture", instances)
        if verb in PLACING and (names[0] not in instances or names[0] == problem.owner(names[1])):
            raise refusal(verb, f"{names[0]} cannot be put {verb} {names[1]}")


def _check_init(problem: Problem) -> None:
    """Refuse what LIBERO would pass over in silence."""
    objects, placed = dict(problem.objects), set()
    for verb, subject, *place in problem.init:
        if verb not in PLACING + JOINT_STATES:
            raise unknown(verb, "predicate for :init called", PLACING + JOINT_STATES)
        if verb not in PLACING:
            continue
        if place[0] not in problem.regions and (verb == "in" or place[0] not in objects):
            raise refusal(verb, f"LIBERO cannot start things {verb} {place[0]}. Name a region")
        if subject in placed:
            raise refusal(verb, f"{subject} is placed a second time")
        placed.add(subject)
    for _, *names in problem.init + problem.goal:
        for name in names:
            if (owner := problem.owner(name)) in objects and owner not in placed:
                raise refusal(name, f"{owner} has no place at the start. Give it one in :init")
