"""`affordwire play`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import tyro

from affordwire.cli.arguments import parse_arguments
from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import EvalSettings


@dataclass(frozen=True)
class Options:
    """Run one episode, and film it with the policy's heatmaps."""

    policy: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="POLICY")]
    """nano-libero, a checkpoint's folder or Hub id, or a server's ws:// address."""
    instruction: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="INSTRUCTION")]
    """What the robot should do, in quotes. The task that is most like it gives the scene."""
    out: Path
    """The MP4 file to write."""
    suite: tuple[str, ...] = ()
    """Take the scene from these suites or BDDL files. By default from all of LIBERO's."""
    tasks: tuple[int, ...] = ()
    """Take the scene from the tasks at these indices."""
    trial: int = 0
    """The number of the init state, or of the fresh scene."""
    seed: int = EvalSettings.seed
    """Decides the scene and a checkpoint's noise."""
    fresh_scenes: bool = False
    """Sample a new scene in place of an init state."""
    vary: tuple[str, ...] = ()
    """Variations of the episode: layout, camera, light, texture, robot, noise or language."""
    vary_level: int = EvalSettings.vary_level
    """The strength of the variations, from 1 to 5."""
    max_steps: int | None = None
    """Steps after which the episode ends. By default the suite's limit."""
    ensemble: bool = False
    """Use temporal ensembling."""
    device: str = "auto"
    """Where a checkpoint runs: cpu, cuda or cuda:N."""
    modules: tuple[str, ...] = ()
    """As for `eval`."""
    api_key_env: str | None = None
    """As for `eval`."""
    unnorm_key: str | None = None
    """As for `eval`."""


def main(arguments: list[str]) -> None:
    options = parse_arguments(Options, arguments, "affordwire play", negations=False)
    from affordwire.evaluation.film import nearest_task, play
    from affordwire.suites.tasks import SUITES, find_tasks

    if not 0 <= options.trial < 10_000:
        raise AffordwireError(f"--trial is {options.trial}. Give a value from 0 to 9999.")
    shared = (vars(options).keys() & vars(EvalSettings()).keys()) - {"suite", "tasks"}
    settings = EvalSettings(
        trials=options.trial + 1, **{name: vars(options)[name] for name in shared}
    )
    candidates = find_tasks(options.suite or list(SUITES), options.tasks, options.modules)
    task, same = nearest_task(options.instruction, candidates)
    print(f"Scene: {task.suite} task {task.index}, '{task.instruction}'.", flush=True)
    asked = task if same else replace(task, instruction=options.instruction)
    outcome = play(options.policy, asked, options.trial, options.out, settings)
    if same:
        ending = "Success" if outcome.success else f"Failure ({outcome.failure})"
    else:  # No goal stands for the user's own words.
        ending = f"That task's goal {'held' if outcome.success else 'did not hold'}"
    touched = ", ".join(outcome.touched or ["nothing"])
    print(f"{ending} after {outcome.steps} steps. Touched: {touched}. Video: {options.out}")
