"""The simulator as a Gymnasium environment. Importing this registers `affordwire/Libero-v0`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from jaxtyping import UInt8
from numpy.typing import ArrayLike

from affordwire.conventions import ACTION_DIM, CONTROL_HZ, STATE_DIM, VIEWS, Rendering
from affordwire.errors import AffordwireError
from affordwire.sim.episode import Episode
from affordwire.sim.init_states import init_states
from affordwire.sim.world import World
from affordwire.suites.libero_plus import refuse_its_tasks
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import DEFAULT_LEVEL, find_variations

ENV_ID = "affordwire/Libero-v0"
STATE_BOUND = 2 * np.pi
FRESH_TRIALS = 1 << 30, 1 << 31
"""Where random fresh scenes are drawn from, far from those that `eval` and `demos` use."""


class LiberoEnv(gymnasium.Env):
    """One task, with the scenes, physics and pixels of `affordwire eval`.

    An action is 7 numbers from -1 to 1. An observation has `state`, and with `pixels` also
    `images`, both as in `affordwire.interface.Observation`. Success gives a reward of 1 and
    terminates the episode, and the step limit truncates it.

    Args:
        suite: A suite of LIBERO, LIBERO-PRO or LIBERO-plus, a folder of BDDL files, or one file.
        task: The task's index in the suite.
        pixels: Put both views into every observation. Otherwise only `images` and `render` draw.
        size: The side of each view, in pixels. None leaves out the cameras, and builds faster.
        draft: Draw faster, but not the benchmark's pixels.
        fresh_scenes: Sample new scenes in place of the task's init states.
        vary: Variations, such as "layout".
        vary_level: Their strength, from 1 to 5.
        scene_seed: With the trial, decides the scene. It is `eval`'s `--seed`.
        max_steps: The step limit. The default is the suite's.
        modules: Modules or `.py` files that register your own classes with LIBERO.
        render_mode: "rgb_array", for `render`.
        rank: Which entry to take when `reset` is given a list of trials.
        benchmark_dir: A copy of LIBERO-PRO or LIBERO-plus, for its suites.

    Raises:
        AffordwireError: For an unknown task or variation, or a faulty BDDL file.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": CONTROL_HZ}  # noqa: RUF012

    def __init__(
        self,
        suite: str | Path,
        task: int = 0,
        *,
        pixels: bool = False,
        size: int | None = 256,
        draft: bool = False,
        fresh_scenes: bool = False,
        vary: str | Sequence[str] = (),
        vary_level: int = DEFAULT_LEVEL,
        scene_seed: int = 7,
        max_steps: int | None = None,
        modules: str | Sequence[str] = (),
        render_mode: str | None = None,
        rank: int = 0,
        benchmark_dir: str | Path | None = None,
    ) -> None:
        (found,) = find_tasks(
            [str(suite)], [_whole("task", task, 0)], _several(modules), benchmark_dir
        )
        if found.index != task:
            raise AffordwireError(f"{suite} is a single task, so task must be 0, not {task}.")
        if size is None and (pixels or render_mode):
            raise AffordwireError("size=None leaves out the cameras. Give a size, such as 256.")
        if render_mode not in (None, "rgb_array"):
            raise AffordwireError(f"render_mode is 'rgb_array' or None, not {render_mode!r}.")
        limit = found.max_steps if max_steps is None else _whole("max_steps", max_steps, 1)
        self.task = replace(found, max_steps=limit)
        self.render_mode, self._pixels, self._rank = render_mode, pixels, rank
        self._rendering = None if size is None else Rendering(_whole("size", size, 1), draft)
        variations = find_variations(_several(vary), vary_level)
        if variations:
            refuse_its_tasks([found], "`vary`")
        seed = _whole("scene_seed", scene_seed, 0)
        self._episode = Episode(self.task, 0, seed, fresh_scenes, variations)
        self._trials = FRESH_TRIALS if fresh_scenes else (0, len(init_states(self.task)))
        self._steps: int | None = None

        self.action_space = spaces.Box(-1, 1, (ACTION_DIM,), np.float32)
        self.observation_space = spaces.Dict(
            state=spaces.Box(-STATE_BOUND, STATE_BOUND, (STATE_DIM,), np.float64)
        )
        if pixels and size:
            self.observation_space["images"] = spaces.Box(
                0, 255, (len(VIEWS), size, size, 3), np.uint8
            )

    @cached_property
    def world(self) -> World:
        """The simulator, whose `model` and `data` are MuJoCo's. It is built at the first reset."""
        return World(self.task, self._rendering)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Seeds the choice of trials, from this reset on.
            options: `{"trial": k}` starts the episode that `eval` calls trial k. Without it, the
                trial is drawn at random.

        Returns:
            The observation, and `instruction`, `trial` and `success`.
        """
        super().reset(seed=seed)
        if unknown := set(options or ()) - {"trial"}:
            raise AffordwireError(f"reset has the option 'trial', but no {unknown.pop()!r}.")
        trial = (options or {}).get("trial")
        if trial is None:
            trial = self.np_random.integers(*self._trials)
        elif np.ndim(trial) == 1 and self._rank < len(trial):
            trial = trial[self._rank]
        self._steps, self._episode = None, replace(self._episode, trial=_whole("trial", trial, 0))
        self.world.start(self._episode)
        self._steps = 0
        return self._observation(), self._info(False)

    def step(
        self, action: ArrayLike
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Make one control step of 0.05 s. Numbers beyond -1 and 1 are clipped."""
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        success = self.world.step(action)
        self._steps += 1
        truncated = not success and self._steps >= self.task.max_steps
        return self._observation(), float(success), success, truncated, self._info(success)

    def images(self) -> UInt8[np.ndarray, "view size size 3"]:
        """Draw both views now, as `eval` would give them to a policy."""
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("Call reset before asking for images.")
        return self.world.images()

    def render(self) -> Any:
        """Both views side by side, as RGB. None without a `render_mode`."""
        return np.hstack(tuple(self.images())) if self.render_mode else None

    def close(self) -> None:
        self._steps = None
        if world := vars(self).pop("world", None):
            world.close()

    def _observation(self) -> dict[str, np.ndarray]:
        return {"state": self.world.state()} | ({"images": self.images()} if self._pixels else {})

    def _info(self, success: bool) -> dict[str, Any]:
        trial = self._episode.trial
        return {"instruction": self.world.instruction, "trial": trial, "success": success}


class _Vector(gymnasium.vector.AsyncVectorEnv):
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        trials = (options or {}).get("trial", 0)
        if np.ndim(trials) and len(trials) != self.num_envs:
            raise AffordwireError(
                f"There are {len(trials)} trials for {self.num_envs} environments."
            )
        return super().reset(seed=seed, options=options)


def make_vector(
    num_envs: int, task: int | Sequence[int] = 0, **arguments: Any
) -> gymnasium.vector.AsyncVectorEnv:
    """What `gymnasium.make_vec` calls: `num_envs` environments, each in a process of its own.

    Args:
        num_envs: How many.
        task: One index for all, or one for each. `reset` takes its `trial` in the same way.
        **arguments: The other arguments of `LiberoEnv`.
    """
    tasks = np.full(num_envs, task) if np.ndim(task) == 0 else np.asarray(task)
    if len(tasks) != num_envs:
        raise AffordwireError(f"There are {len(tasks)} tasks for {num_envs} environments.")
    return _Vector(
        [
            partial(LiberoEnv, task=one, rank=rank, **arguments)
            for rank, one in enumerate(tasks.tolist())
        ]
    )


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise AffordwireError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def _several(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


gymnasium.register(ENV_ID, f"{__name__}:LiberoEnv", vector_entry_point=f"{__name__}:make_vector")
