"""Checking labels on scripted demos of the suites that no threshold was chosen on.

    python -m benchmarks.labels --out DIR

The demonstrator acts out a task's goal, so the goal says what each stage's target should be. The
labelling rules never read the goal.
"""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import tyro

from affordwire.data.demos import list_demos, read_demo
from affordwire.data.labels import label
from affordwire.data.overlays import write_overlays
from affordwire.errors import AffordwireError
from affordwire.scripted.record import demo_path, record_demos
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import plan
from affordwire.sim.scene import Scene
from affordwire.suites.tasks import find_tasks

TABLE = "table"
"""Stands for the table or the floor, whose body has another name in each scene."""


def expected_targets(environment: Environment) -> list[str]:
    """What the demonstrator touches in turn, from the scene that `environment` holds."""
    scene = Scene(environment.model)
    return [
        scene.instance(environment.body(name)) or TABLE
        for condition in plan(environment)
        if not environment.holds(condition)
        for name in condition[1:]
    ]


def read_targets(labels: Path) -> dict[tuple[str, str], list[str]]:
    """The object of each stage, by file and demo."""
    stages: dict[tuple[str, str], dict[int, str]] = {}
    for row in pq.read_table(labels, columns=["source", "demo", "stage", "object"]).to_pylist():
        stages.setdefault((Path(row["source"]).name, row["demo"]), {})[row["stage"]] = row["object"]
    return {demo: list(targets.values()) for demo, targets in stages.items()}


def main(
    out: Path,
    suite: tuple[str, ...] = ("libero_spatial", "libero_10", "libero_90"),
    per_task: int = 3,
    seed: int = 0,
    baseline: Path | None = None,
    overlays: bool = False,
    workers: int | None = None,
) -> None:
    """Count the demos whose whole sequence of targets is the one that the goal implies.

    Args:
        out: The folder for the demos and their labels. Demos that it holds are reused.
        suite: The suites. Tasks that the demonstrator cannot do are left out.
        per_task: Demos of each task.
        seed: Decides the scenes.
        baseline: Labels of the same demos by another version, which are counted too.
        overlays: Draw the first demo of each task, in OUT/overlays.
        workers: Processes.
    """
    tasks = find_tasks(suite)
    with suppress(AffordwireError):
        record_demos(tasks, per_task, out, seed, workers)
    paths = {task: path for task in tasks if (path := demo_path(out, task)).exists()}
    files = list_demos(list(paths.values()))
    label(list(paths.values()), out / "labels.parquet", workers)
    versions = {"labels": read_targets(out / "labels.parquet")}
    versions |= {"baseline": read_targets(baseline)} if baseline else {}

    counts = {name: Counter[str]() for name in suite}
    for task, file in zip(paths, files, strict=True):
        environment = Environment(task, visuals=False)
        counts[task.suite]["tasks"] += 1
        for name in file.names:
            demo = read_demo(file, name)
            demo.scene.restore(demo.states[0])
            environment.mirror(demo.scene)
            expected = expected_targets(environment)
            instances = set(map(demo.scene.instance, range(demo.scene.model.nbody)))
            counts[task.suite]["demos"] += 1
            for version, targets in versions.items():
                found = [
                    one if one in instances else TABLE for one in targets[file.path.name, name]
                ]
                counts[task.suite][f"right in {version}"] += found == expected
                if found != expected:
                    print(f"{version}: {task.suite} {task.index} {name}: {found}, not {expected}")
    for name, count in counts.items():
        print(f"{name}:", ", ".join(f"{number} {what}" for what, number in count.items()))
    if overlays:
        write_overlays(files, out / "overlays", workers=workers)


if __name__ == "__main__":
    tyro.cli(main)
