"""`affordwire demos`."""

from pathlib import Path

from affordwire.cli.arguments import parse_arguments
from affordwire.errors import AffordwireError
from affordwire.suites.variations import DEFAULT_LEVEL, find_variations


def demos(
    suite: tuple[str, ...],
    out: Path,
    tasks: tuple[int, ...] = (),
    per_task: int = 50,
    seed: int = 0,
    vary: tuple[str, ...] = (),
    vary_level: int = DEFAULT_LEVEL,
    mistakes: bool = False,
    correct: str | None = None,
    modules: tuple[str, ...] = (),
    workers: int | None = None,
) -> None:
    """Record scripted demonstrations in freshly sampled scenes, in LIBERO's layout.

    Args:
        suite: Stock suites, or your own BDDL files or folders of them.
        out: The folder that gets a folder for each suite.
        tasks: LIBERO's task indices. The default is all.
        per_task: Successful demos for each task. Raise it to add to the demos in --out.
        seed: Decides the scenes and the paths.
        vary: Variations of each demo: layout, camera, light, texture, robot, noise or language.
        vary_level: The strength of those changes.
        mistakes: Start each demo at a grasp or a release that goes wrong, to show the recovery.
        correct: Let this checkpoint act first, and start each demo where it grasps or releases.
        modules: Python modules or files that register your own object classes with LIBERO.
        workers: Processes. The default fits the cores and the memory.
    """
    from affordwire.scripted.record import record_demos
    from affordwire.scripted.takeover import Takeover
    from affordwire.suites.tasks import find_tasks

    if mistakes and correct:
        raise AffordwireError("give --mistakes or --correct, not both.")
    variations = find_variations(vary, vary_level)
    chosen, takeover = find_tasks(suite, tasks, modules), None
    if mistakes or correct:
        takeover = Takeover(correct)
    files = record_demos(chosen, per_task, out, seed, workers, variations, takeover=takeover)
    print(f"{per_task * len(files)} demos of {len(files)} tasks are in {out}")


def main(arguments: list[str]) -> None:
    parse_arguments(demos, arguments, "affordwire demos")
