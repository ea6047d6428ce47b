"""Checks scenes of `--vary layout`, with nothing from its sampler, and says how far objects move.

python -m benchmarks.layouts --suite libero_spatial --scenes 50 --sheet layouts.png
"""

from pathlib import Path

import numpy as np
import tyro
from PIL import Image

from affordwire.conventions import Rendering
from affordwire.sim.episode import Episode
from affordwire.sim.world import REST, World
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations

PAPER_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
BOWL, OTHER, THIRD = (f"akita_black_bowl_{n}" for n in (1, 2, 3))
RAMEKIN = "glazed_rim_porcelain_ramekin_1"
X, Y = 0, 1  # In LIBERO's instructions the front is +x and the right is +y.


def ordered(axis, *names):
    return lambda at: min(np.diff([at(name)[axis] for name in names])) > 0.02


def next_to(landmark):
    def holds(at):
        near, far = (np.linalg.norm(at(bowl) - at(landmark)) for bowl in (BOWL, OTHER))
        return near < 0.19 and far > near + 0.08

    return holds


def between(at):
    start, span = at("plate_1"), at(RAMEKIN) - at("plate_1")
    shares = [np.clip((at(bowl) - start) @ span / (span @ span), 0, 1) for bowl in (BOWL, OTHER)]
    off = [
        np.linalg.norm(at(b) - start - s * span) for b, s in zip((BOWL, OTHER), shares, strict=True)
    ]
    return 0.3 < shares[0] < 0.7 and off[0] < 0.04 and off[1] > 0.08


def central(at):
    near, far = (np.linalg.norm(at(bowl)) for bowl in (BOWL, OTHER))
    return near < 0.14 and far > near


def region_at(region, landmark, offset):
    return lambda at: np.linalg.norm(at(region) - at(landmark) - offset) < 0.05


def plate_side(side, y):
    def holds(at):
        table = "kitchen_table" if "white_bowl_1" in at.names else "living_room_table"
        return region_at(f"{table}_plate_{side}_region", "plate_1", (0, y))(at)

    return holds


MEANINGS = {
    "between the plate and the ramekin": between,
    "next to the ramekin": next_to(RAMEKIN),
    "next to the cookie box": next_to("cookies_1"),
    "next to the plate": next_to("plate_1"),
    "table center": central,
    "left plate": ordered(Y, "plate_1", "plate_2"),
    "right plate": ordered(Y, "plate_1", "plate_2"),
    "right of the plate": plate_side("right", 0.1),
    "left of the plate": plate_side("left", -0.1),
    "front of the white mug": region_at(
        "kitchen_table_porcelain_mug_front_region", "porcelain_mug_1", (0.1, 0)
    ),
    "butter at the": ordered(X, "butter_2", "butter_1"),
    "black bowl at the": ordered(X, THIRD, OTHER, BOWL),
    "middle black bowl": ordered(X, THIRD, OTHER, BOWL),
    "right moka pot": ordered(Y, "moka_pot_2", "moka_pot_1"),
    "bowl on the left": ordered(Y, BOWL, OTHER),
    "left bowl": ordered(Y, BOWL, OTHER),
    "book in the middle": ordered(Y, "yellow_book_2", "black_book_1", "yellow_book_1"),
    "book on the": ordered(Y, "yellow_book_2", "black_book_1", "yellow_book_1"),
}
"""What each phrase of the 130 instructions means, given a function from a name to its (x, y)."""


def places(world):
    environment = world.environment
    return {name: environment.position(name) for name in environment.stock.objects_dict}


def faults(world, usual):
    """What is wrong with the scene that `world` has just started in. It runs for half a second.

    `usual` has the objects' places in the same trial without the variation.
    """
    environment, found = world.environment, []
    before = places(world)

    def at(name):
        return environment.position(name)[:2]

    at.names = before
    instruction = world.task.instruction if world.task.stock else ""
    found += [f"not {p}" for p, holds in MEANINGS.items() if p in instruction and not holds(at)]
    for verb, name, *place in environment.stock.parsed_problem["initial_state"]:
        if name not in before or not place:
            continue
        owner = environment.problem.owner(place[0])
        if abs(before[name][2] - usual[name][2]) > 0.015:
            found.append(f"{name} is at another height")
        if owner in environment.stock.obj_body_id:
            if np.linalg.norm(at(name) - at(place[0])) > (0.03 if owner in before else 0.1):
                found.append(f"{name} is not {verb} {place[0]}")
        elif np.linalg.norm(at(name) - world.data.body("robot0_base").xpos[:2]) > 0.8:
            found.append(f"{name} is out of reach")
        if not (abs(world.project(before[name])[0] - 0.5) < 0.5).all():
            found.append(f"{name} is out of the picture")
    if any([world.step(REST) for _ in range(10)]):  # noqa: C419 (every step must run)
        found.append("solved")
    moved = {name: np.linalg.norm(place - before[name]) for name, place in places(world).items()}
    return found + [f"{name} is not at rest" for name, metres in moved.items() if metres > 0.001]


def episode(task, trial, variations=()):
    return Episode(task, trial, fresh_scene=not task.stock, variations=variations)


def check(world, task, scenes, level):
    """The faults in a task's first scenes, and how far each object on the table moved in each."""
    found, distances, layout = [], [], find_variations(["layout"], level)
    for trial in range(scenes):
        world.start(episode(task, trial))
        problem, usual = world.environment.problem, places(world)
        world.start(episode(task, trial, layout))
        distances += [
            np.linalg.norm(place - usual[name])
            for name, place in places(world).items()
            if problem.owner(problem.places[name]) not in world.environment.stock.fixtures_dict
        ]
        found += [f"trial {trial}: {fault}" for fault in faults(world, usual)]
    return found, distances


def contact_sheet(tasks, level, path, columns=8):
    """A row for each task: its usual scene, and then layouts, as the policy sees them."""
    world, rows = World(tasks[0], Rendering(192)), []
    for task in tasks:
        rows.append([])
        for trial in range(columns):
            layout = find_variations(["layout"] if trial else [], level)
            world.start(episode(task, trial, layout))
            rows[-1].append(world.images()[0])
    Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(path)


def main(
    suite: tuple[str, ...] = PAPER_SUITES,
    tasks: tuple[int, ...] = (),
    scenes: int = 50,
    level: int = 3,
    sheet: Path | None = None,
):
    for name in suite:
        chosen = find_tasks([name], tasks)
        world, count, distances = World(chosen[0], None), 0, []
        for task in chosen:
            found, moved = check(world, task, scenes, level)
            count, distances = count + len(found), distances + moved
            for fault in found:
                print(f"{name} task {task.index}, {fault}")
        low, median, high = 100 * np.percentile(distances, [5, 50, 95])
        print(
            f"{name}: {scenes * len(chosen)} scenes, {count} faults. Objects moved by "
            f"{median:.0f} cm (5th to 95th percentile: {low:.0f} to {high:.0f})"
        )
    if sheet:
        contact_sheet(find_tasks(suite, tasks), level, sheet)


if __name__ == "__main__":
    tyro.cli(main)
