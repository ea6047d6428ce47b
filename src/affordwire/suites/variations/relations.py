"""What an instruction says about where things stand, as rules that a new layout must keep.

Words propose a relation, and the task's own scene decides which things it holds between. So no rule
depends on whose left is meant, and a phrase about the goal is not taken to describe the start.
"""

import re
from collections.abc import Iterator

import numpy as np

from affordwire.sim.environment import Environment
from affordwire.suites.variations import rules
from affordwire.suites.variations.floor_plan import FloorPlan, Rule

NEAR = r"next to|beside|near|by|close to|adjacent to|alongside"
RANKED = r"(?:closest|closer|nearest|nearer)(?: to)?|(?:far|f[au]rthe(?:st|r))(?: away)? from"
BESIDE = r"(?:left|right|front|back)(?: side)? of|behind"
SIDE = r"left|right|front|back|rear|middle|central|near|clos|far|furthe"
FIXED = r"table cent(?:er|re)|(?:cent(?:er|re)|middle) of the (?:table|floor)|corner|edge"
AXES = {"left": (1,), "right": (1,), "middle": (0, 1), "central": (0, 1)}
"""The world axes that a word can mean. Any other means x, which points away from the robot."""
PHRASE_END = r"\b(?:and|on|in|to|into|onto|at|from|with|then|of)\b"

NEAR_GAP = 0.15
"""Metres between the edges of two things, below which they count as near."""
FIXED_RADIUS = 0.04


class Relations:
    """The relations of one task's instruction.

    Attributes:
        rules: What must hold in a new layout.
        freedom: How far those objects may move that the instruction ties to their place.
        neighbours: The pairs that stand closer together than others may.
    """

    def __init__(self, environment: Environment, plan: FloorPlan) -> None:
        problem, self._plan = environment.problem, plan
        self._kinds: dict[str, str] = dict(problem.objects + problem.fixtures)
        self._text = " ".join(re.findall(r"[^\W_]+", environment.task.instruction.lower()))
        named = dict.fromkeys(problem.owner(name) for _, *names in problem.goal for name in names)
        self._named = [name for name in named if name in plan.objects]
        self._destinations: dict[str, np.ndarray] = {
            subject: environment.position(place[0])[:2]
            for _, subject, *place in problem.goal
            if place and problem.owner(place[0]) not in plan.starts
        }
        self.freedom: dict[str, float] = {}
        self.neighbours: set[frozenset[str]] = set()
        self.rules = [*self._between(), *self._pairs(), *self._fixed(), *self._sides()]
        # Where only words that are not understood tell look-alikes apart, keep their order.
        supports = {name: problem.owner(place) for name, place in problem.places.items()}
        for name in self._named if not self.rules else ():
            alike = [twin for twin in self._twins(name) if supports[twin] == supports[name]]
            if set(alike) - set(self._named):
                self.rules += rules.same_order(plan, [name, *alike], (0, 1))

    def _between(self) -> Iterator[Rule]:
        for found in re.finditer(r"\bbetween\b", self._text):
            first, _, second = self._text[found.end() :].partition(" and ")
            for subject in self._subjects(found):
                one = self._landmark(first, subject)
                other = self._landmark(second, subject, but=one) if self._match(second) else None
                other = other or self._landmark(first, subject, but=one)
                if one and other and not self._anchor(subject, one, other):
                    self.neighbours |= {frozenset((subject, one)), frozenset((subject, other))}
                    yield from rules.between(self._plan, subject, one, other, self._twins(subject))

    def _pairs(self) -> Iterator[Rule]:
        plan = self._plan
        for found in re.finditer(rf"\b(?:({RANKED})|({NEAR})|({BESIDE}))\b", self._text):
            for subject in self._subjects(found):
                landmark = self._landmark(self._text[found.end() :], subject)
                if not landmark or self._anchor(subject, landmark):
                    continue
                if found[3]:
                    axes = AXES.get(found[3].split()[0], (0,))
                    for name in subject, *self._twins(subject):
                        yield from rules.same_order(plan, [name, landmark], axes)
                if not found[1] and plan.gap(subject, landmark) < NEAR_GAP:
                    self.neighbours.add(frozenset((subject, landmark)))
                    yield rules.next_to(plan, subject, landmark)
                for twin in self._twins(subject):
                    lead = plan.distance(twin, landmark) - plan.distance(subject, landmark)
                    # A side tells the two apart, unless this one is also clearly the nearer.
                    if twin != landmark and (not found[3] or lead >= rules.CLEARLY):
                        yield rules.same_rank(plan, subject, twin, landmark)

    def _fixed(self) -> Iterator[Rule]:
        plan = self._plan
        for found in re.finditer(rf"\b(?:{FIXED})\b", self._text):
            for subject in self._subjects(found):
                if subject in self._destinations and found.end() > len(self._text) - len(" table"):
                    continue  # The sentence ends by saying where it should go.
                self.freedom.setdefault(subject, FIXED_RADIUS)
                for twin in self._twins(subject):
                    least = min(float(plan.distance(subject, twin)), 2 * rules.CLEARLY)
                    yield rules.apart(plan, subject, twin, least)

    def _sides(self) -> Iterator[Rule]:
        """For "the left plate" and "the book on the left"."""
        pattern = rf"\b({SIDE})(?:most|e?st|e?r)?\b(?! (?:side )?(?:of|to|from|the)\b)"
        for found in re.finditer(pattern, self._text):
            before = re.search(
                r"(\w+) (?:that is |which is )?(?:at|on|in|to) the $", self._text[: found.start()]
            )
            group = self._match(self._text[found.end() :], noun_only=True)
            group = group or (self._match(before[1]) if before else [])
            twins = [one for name in self._named for one in (name, *self._twins(name))]
            if not group:  # The word may belong to a drawer, or stand far from its noun.
                group = [name for name in twins if self._twins(name)]
            group = [name for name in dict.fromkeys(group) if name in self._plan.objects]
            axes = AXES.get(found[1], (0,))
            yield from rules.same_order(self._plan, group, axes)
            if len(group) == 1 and found[1] in ("left", "right"):
                yield rules.same_side(self._plan, group[0])

    def _subjects(self, relation: re.Match) -> list[str]:
        """The goal's objects that the words before a relation name. The last one named counts."""
        for word in reversed(self._text[: relation.start()].split()):
            if found := [name for name in self._match(word) if name in self._named]:
                return [name for name in found if name in self._destinations] or found
        return self._named[:1]

    def _landmark(self, phrase: str, subject: str, but: str | None = None) -> str | None:
        """The thing that `phrase` starts by naming. Of several, it is the nearest."""
        plan, matches = self._plan, self._match(phrase)
        if not matches and re.match(r"\s*(the )?(table|floor|robot|camera|you)", phrase):
            return None
        points = [plan.starts[subject], self._destinations.get(subject, plan.starts[subject])]
        others = [name for name in matches or plan.starts if name not in (subject, but)]
        away = {name: np.linalg.norm(points - plan.starts[name], axis=1).min() for name in others}
        return min(away, key=lambda name: away[name], default=None)

    def _match(self, phrase: str, noun_only: bool = False) -> list[str]:
        """The things whose type has a word of the noun phrase that `phrase` starts with."""
        for word in reversed(re.split(PHRASE_END, phrase)[0].split()[: 2 if noun_only else 5]):
            stem = word.removesuffix("s")
            kinds = {name: self._kinds[name].split("_") for name in self._plan.starts}
            if found := [name for name, kind in kinds.items() if {stem, f"{stem}s"} & set(kind)]:
                return found
        return []

    def _twins(self, name: str) -> list[str]:
        return [o for o in self._plan.objects if o != name and self._kinds[o] == self._kinds[name]]

    def _anchor(self, subject: str, *landmarks: str) -> bool:
        """Hold the landmarks still if they say where the goal is, as its region cannot move."""
        if subject not in self._destinations:
            return False
        centre = np.mean([self._plan.starts[name] for name in landmarks], axis=0)
        to_goal = np.linalg.norm(centre - self._destinations[subject])
        if to_goal > np.linalg.norm(centre - self._plan.starts[subject]):
            return False
        self.freedom.update(dict.fromkeys(landmarks, 0.0))
        return True
