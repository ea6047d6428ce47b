"""Stock LIBERO, driven as openpi's evaluation drives it: the truth for tests and the baseline."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from affordwire.sim.init_states import init_states
from affordwire.sim.stock import libero_envs, suppress_output

REST = [0.0] * 6 + [-1.0]


class Stock:
    """An unmodified `OffScreenRenderEnv`, seeded once. Without a `size` it has no cameras."""

    def __init__(self, task, size=256, seed=7):
        self.task, self.size = task, size
        options = {"bddl_file_name": str(task.bddl)}
        with suppress_output():
            envs = libero_envs()
            if size:
                self.env = envs.OffScreenRenderEnv(
                    **options, camera_heights=size, camera_widths=size
                )
            else:
                control = envs.env_wrapper.ControlEnv
                self.env = control(**options, use_camera_obs=False, has_offscreen_renderer=False)
        self.env.seed(seed)
        self._random = np.random.get_state()

    def reset(self):
        """The next hard reset. Stock draws from NumPy's global generator, so this keeps its own."""
        np.random.set_state(self._random)
        with suppress_output(), self._drawing(False):
            self.env.reset()
        self._random = np.random.get_state()

    def start(self, trial, lazy=False):
        """Reset, load an init state and settle. `lazy` renders only the last settling step."""
        self.reset()
        with self._drawing(not lazy):
            self.observation = self.env.set_init_state(init_states(self.task)[trial])
        for step in range(10):
            self.step(REST, render=not lazy or step == 9)

    def step(self, action, render=True):
        with self._drawing(render):
            self.observation, _, done, _ = self.env.step(list(action))
        return bool(done)

    def show(self, state):
        """Observe a recorded state."""
        with self._drawing(True):
            self.observation = self.env.set_init_state(state)

    def images(self):
        names = "agentview_image", "robot0_eye_in_hand_image"
        return np.stack([self.observation[name][::-1, ::-1] for name in names])

    def state(self):
        from robosuite.utils.transform_utils import quat2axisangle

        seen = self.observation
        rotation = quat2axisangle(seen["robot0_eef_quat"].copy())
        return np.concatenate([seen["robot0_eef_pos"], rotation, seen["robot0_gripper_qpos"]])

    def place_fixtures(self, model):
        """Put the fixtures where another model of this scene has them."""
        ours = self.env.sim.model._model
        for name in self.env.env.fixtures_dict:
            body, theirs = ours.body(f"{name}_main"), model.body(f"{name}_main")
            body.pos, body.quat = theirs.pos, theirs.quat

    def close(self):
        with self._drawing(True):
            self.env.close()

    @contextmanager
    def _drawing(self, render):
        """Give stock its GL context back, and blank its cameras unless `render` is set."""
        from robosuite.utils.binding_utils import MjSim

        if self.size:
            self.env.sim._render_context_offscreen.gl_ctx.make_current()
        if render:
            yield
            return
        blank = np.zeros((self.size or 1, self.size or 1, 3), np.uint8)
        with mock.patch.object(MjSim, "render", lambda *_, **__: blank):
            yield
