"""The simulator: tasks, scenes, stepping and cameras. The only importer of LIBERO."""

import os
import sys

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo reads this once, when it is imported.
