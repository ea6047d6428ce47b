"""The OpenGL context that MuJoCo draws in, and what its driver is like."""

import ctypes
import os
from contextlib import suppress
from importlib import import_module
from typing import Any

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.sim.installation import INSTALL_EGL


def open_context(size: int) -> Any:
    """A new `mujoco.GLContext`, made current."""
    load_triton_first()
    try:
        # By name, as `mujoco.GLContext` is another backend's if MuJoCo was imported before us.
        backend = import_module("mujoco.egl") if os.environ.get("MUJOCO_GL") == "egl" else mujoco
        context = backend.GLContext(size, size)
        context.make_current()
    except (
        Exception
    ) as error:  # Each backend has its own errors, and without one there is no class.
        raise AffordwireError(
            f"OpenGL does not start with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')} "
            f"({' '.join(str(error).split())}). {INSTALL_EGL}"
        ) from error
    return context


def load_triton_first() -> None:
    """Every torch optimiser imports Triton, whose LLVM crashes the process if Mesa's came first."""
    if not hasattr(ctypes.pythonapi, "LLVMContextCreate"):
        with suppress(ImportError):
            import_module("triton")


def renderer_name() -> str:
    from OpenGL import GL

    return GL.glGetString(GL.GL_RENDERER).decode()


def sample_points() -> Float[np.ndarray, "sample 2"]:
    """Where in a pixel the bound buffer takes its samples."""
    from OpenGL import GL

    count = int(GL.glGetIntegerv(GL.GL_SAMPLES))
    points = np.full((max(count, 1), 2), 0.5, np.float32)
    for index in range(count):
        GL.glGetMultisamplefv(GL.GL_SAMPLE_POSITION, index, points[index])
    return points
