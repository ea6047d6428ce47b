"""`affordwire film`."""

from pathlib import Path

from affordwire.cli.arguments import parse_arguments


def film(
    results: Path,
    /,
    suite: tuple[str, ...] = (),
    tasks: tuple[int, ...] = (),
    trials: tuple[int, ...] = (),
    failures: bool = False,
    modules: tuple[str, ...] = (),
    workers: int | None = None,
    benchmark_dir: Path | None = None,
) -> None:
    """Film recorded episodes from their actions. This needs no policy, and draws no heatmaps.

    Args:
        results: The --out folder of `eval`.
        suite: Only these suites. Tasks of your own must be named, as they were for `eval`.
        tasks: Only the tasks at these indices.
        trials: Only the trials with these numbers, from 0.
        failures: Only the episodes that failed.
        modules: As for `eval`.
        workers: Processes. By default one for each core, as far as the memory allows.
        benchmark_dir: As for `eval`.
    """
    from affordwire.evaluation.film import film

    print(*film(results, suite, tasks, trials, failures, modules, workers, benchmark_dir), sep="\n")


def main(arguments: list[str]) -> None:
    parse_arguments(film, arguments, "affordwire film")
