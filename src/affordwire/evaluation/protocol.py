"""All that an evaluation's results depend on, and how that departs from the benchmark's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from affordwire.conventions import CONTROL_HZ, IMAGE_CONVENTION, Rendering
from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import EvalSettings
from affordwire.files import RESTORE, differences, read_json, validate
from affordwire.sim.installation import STOCK_ASSETS
from affordwire.suites import libero_plus
from affordwire.suites.tasks import STEP_LIMITS

FORMAT_VERSION = 2
PROTOCOL = "protocol.json"
SUITE_SIZES = dict.fromkeys(STEP_LIMITS, 10) | {"libero_90": 90} | libero_plus.SIZES
NOT_IN_FORMAT_1 = {
    "variations",
    "ensemble",
    "oracle",
    "renderer",
    "assets",
    "unrecorded_episodes",
    "published_prompts",
    "missing",
}


@dataclass(frozen=True)
class PolicyRecord:
    fingerprint: str | None
    """A hash of the weights. None if the policy gives none, and so cannot be identified."""
    name: str | None = None
    """A server's address or an object's class."""
    rendering: Rendering | None = None
    """How its training frames were drawn."""
    simulator: dict[str, str] | None = None
    device: str | None = None
    bf16: bool | None = None
    batch: int | None = None
    unnorm_key: str | None = None
    """The action statistics that a StarVLA server was asked to use."""


@dataclass(frozen=True)
class TaskRecord:
    name: str
    instruction: str
    max_steps: int
    digest: str
    """A hash of the BDDL file, the init states, and the user's modules and objects."""
    axis: str | None = None
    """Only LIBERO-plus has this and the next."""
    level: int | None = None


@dataclass(frozen=True)
class Protocol:
    """The content of `protocol.json`."""

    policy: PolicyRecord
    tasks: dict[str, TaskRecord]
    """By `suite/index`."""
    trials: int
    seed: int
    fresh_scenes: bool
    rendering: Rendering
    simulator: dict[str, str]
    variations: dict[str, int] = field(default_factory=dict)
    """The level of each variation."""
    sent_size: int | None = None
    """Side of the views that a server receives. None is as rendered."""
    execute: int | None = None
    """Actions executed from each chunk. None is all of them."""
    ensemble: float | None = None
    """The decay of temporal ensembling. None is no ensembling."""
    zero_bridge: bool = False
    oracle: bool = False
    """Whether observations hold the oracle's point."""
    renderer: str | None = None
    assets: str | None = None
    unrecorded_episodes: int = 0
    """Episodes of format 1, which recorded neither the renderer nor the assets."""
    control_hz: int = CONTROL_HZ
    image_convention: str = IMAGE_CONVENTION
    published_prompts: bool = False
    """Whether LIBERO-PRO's or LIBERO-plus's instructions came from the names of its files."""
    missing: dict[str, int] = field(default_factory=dict)
    """For each axis of LIBERO-plus, how many tasks were left out for lack of their assets."""

    @property
    def has_axes(self) -> bool:
        return any(task.axis for task in self.tasks.values())

    def group(self, suite: str, index: int) -> str:
        """What a task is reported and filmed under: its axis if it has one, or else its key."""
        return self.tasks[key := f"{suite}/{index}"].axis or key

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION} | asdict(self)


def read_protocol(folder: Path) -> Protocol:
    """Read an evaluation's `protocol.json`, of any format."""
    path, required = folder / PROTOCOL, {one.name for one in fields(Protocol)}
    record = read_versioned(path)
    if record.pop("format_version") == 1:
        required -= NOT_IN_FORMAT_1
        if isinstance(record.get("policy"), dict):
            record["policy"] = _policy_of_format_1(record["policy"])
    # A default in place of a lost key could pass a changed protocol off as the benchmark's.
    if missing := required - record.keys():
        raise AffordwireError(f"{path} is damaged (it lacks {min(missing)}). {RESTORE}")
    return validate(Protocol, record, path)


def _policy_of_format_1(policy: dict[str, Any]) -> dict[str, Any]:
    policy.pop("server_metadata", None)
    if "server" in policy:
        return {"fingerprint": None, "name": policy.pop("server")} | policy
    if policy.get("fingerprint") is not None:  # An object's was stored as it was, a number too.
        policy["fingerprint"] = str(policy["fingerprint"])
    return policy


def read_versioned(path: Path) -> dict[str, Any]:
    """A JSON record of results, unless a later affordwire wrote it."""
    record = read_json(path)
    version = record.get("format_version") if isinstance(record, dict) else None
    if version not in range(1, FORMAT_VERSION + 1):
        raise AffordwireError(
            f"{path} has results format {version}, and this affordwire reads up to "
            f"{FORMAT_VERSION}. If affordwire wrote it, upgrade affordwire."
        )
    return record


def departures(protocol: Protocol) -> list[str]:
    """A sentence for each way in which these results are not those of the benchmark's protocol."""
    benchmark, size = EvalSettings(), Rendering().size
    trials = 1 if protocol.has_axes else benchmark.trials
    varied = ", ".join(f"{name} at level {level}" for name, level in protocol.variations.items())
    sentences = {
        f"Trials a task: {protocol.trials}, not the benchmark's {trials}.": (
            protocol.trials != trials
        ),
        f"Seed {protocol.seed}, not {benchmark.seed}.": protocol.seed != benchmark.seed,
        "Freshly sampled scenes, not the benchmark's init states.": protocol.fresh_scenes,
        f"Varied scenes: {varied}.": bool(varied),
        f"Custom assets ({protocol.assets}), not LIBERO's own meshes and textures.": (
            protocol.assets not in (None, STOCK_ASSETS)
        ),
        f"{protocol.unrecorded_episodes} episodes had an unrecorded renderer and assets.": (
            protocol.unrecorded_episodes > 0
        ),
        "Draft rendering, not the benchmark's pixels.": protocol.rendering.draft,
        f"Frames rendered at {protocol.rendering.size} px, not {size}.": (
            protocol.rendering.size != size
        ),
        "LIBERO-PRO's prompts came from its file names, so `lan` and `task` gave the old ones.": (
            protocol.published_prompts and not protocol.has_axes
        ),
        "LIBERO-plus's prompts ended in the suffixes of its tasks' names.": (
            protocol.published_prompts and protocol.has_axes
        ),
        describe_missing(protocol.missing): bool(protocol.missing),
        "The policy's bridge was zeroed.": protocol.zero_bridge,
        "The policy was given the oracle's target.": protocol.oracle,
        "Actions were averaged by temporal ensembling.": protocol.ensemble is not None,
    }
    return [*_task_departures(protocol), *(one for one, holds in sentences.items() if holds)]


def describe_missing(missing: dict[str, int]) -> str:
    axes = ", ".join(f"{count} of {axis}" for axis, count in missing.items())
    return f"Tasks that lack their assets are in no figure: {axes}."


def suite_label(suite: str, tasks: int) -> str:
    """The suite's name, which says so if only `tasks` of its tasks were run."""
    size = SUITE_SIZES.get(suite, 0)
    return f"{suite} ({tasks} of {size} tasks)" if tasks < size else suite


def _task_departures(protocol: Protocol) -> Iterator[str]:
    suite_of = {key: key.rpartition("/")[0] for key in protocol.tasks}
    for suite, count in Counter(suite_of.values()).items():
        tasks = [task for key, task in protocol.tasks.items() if suite_of[key] == suite]
        limits = sorted({task.max_steps for task in tasks})
        shown = " and ".join(map(str, limits))
        if suite not in STEP_LIMITS:
            yield f"{suite} is not one of LIBERO's suites. Its step limit was {shown}."
            continue
        if count < SUITE_SIZES[suite]:
            yield f"Only {count} of the {SUITE_SIZES[suite]} tasks of {suite}."
        if limits != [STEP_LIMITS[suite]]:
            yield f"Step limit {shown} on {suite}, not the benchmark's {STEP_LIMITS[suite]}."


def scene_differences(first: Protocol, second: Protocol) -> list[str]:
    """Why the same task and trial would not be the same episode under both. Empty if it is."""
    shared = first.tasks.keys() & second.tasks.keys()
    both_recorded = first.assets is not None and second.assets is not None

    def scenes(protocol: Protocol) -> dict[str, Any]:
        return {
            "seed": protocol.seed,
            "fresh_scenes": protocol.fresh_scenes,
            "variations": protocol.variations,
            "simulator": protocol.simulator,
            "assets": protocol.assets if both_recorded else None,
            "control_hz": protocol.control_hz,
            "tasks": {key: asdict(protocol.tasks[key]) for key in shared},
        }

    return list(differences(scenes(first), scenes(second)))


def conflicts(found: Protocol, wanted: Protocol) -> list[str]:
    """Why episodes run under `found` do not count towards `wanted`, which may have more of them."""
    policy = replace(wanted.policy, name=found.policy.name)
    # Format 1 gave an object without a fingerprint its class's name as one.
    if policy.fingerprint is None and found.policy.fingerprint == wanted.policy.name:
        policy = replace(policy, fingerprint=found.policy.fingerprint)
    comparable = replace(
        wanted,
        policy=policy,
        trials=min(found.trials, wanted.trials),
        tasks={key: wanted.tasks.get(key, task) for key, task in found.tasks.items()},
        oracle=found.oracle,  # It follows from the policy.
        renderer=found.renderer,  # Only a worker knows it, so each new episode is checked.
        assets=found.assets and wanted.assets,
        missing=found.missing,
        unrecorded_episodes=found.unrecorded_episodes,
    )
    changes = list(differences(asdict(found), asdict(comparable)))
    if left_out := [key for key in found.tasks if key not in wanted.tasks]:
        changes.append(f"its tasks include {', '.join(left_out):.200}, now left out")
    return changes
