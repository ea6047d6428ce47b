"""`affordwire demos`."""

from pathlib import Path

from affordwire.cli.arguments import parse_arguments


def demos(
    suite: tuple[str, ...],
    out: Path,
    tasks: tuple[int, ...] = (),
    per_task: int = 50,
    seed: int = 0,
    workers: int | None = None,
) -> None:
    """Record scripted demonstrations in freshly sampled scenes, in LIBERO's layout.

    Args:
        suite: Stock suites, or BDDL files of your own.
        out: The folder that gets a folder for each suite.
        tasks: LIBERO's task indices. The default is all.
        per_task: Successful demos for each task.
        seed: Decides the scenes and the paths.
        workers: Processes. The default is one for each core.
    """
    from affordwire.scripted.record import record_demos
    from affordwire.suites.tasks import find_tasks

    files = record_demos(find_tasks(suite, tasks), per_task, out, seed, workers)
    print(f"{per_task * len(files)} demos of {len(files)} tasks are in {out}")


def main(arguments: list[str]) -> None:
    parse_arguments(demos, arguments, "affordwire demos")
