"""The simulator: tasks, scenes, stepping and cameras. The only importer of LIBERO."""

import os
import sys
from ctypes.util import find_library

# MuJoCo reads this once, on import, and crashes if the library is missing. Labels need none.
if sys.platform == "linux" and os.environ.get("MUJOCO_GL", "") in ("", "egl"):
    os.environ["MUJOCO_GL"] = "egl" if find_library("EGL") else "disable"
