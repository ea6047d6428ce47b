"""The OpenGL context that MuJoCo draws in, and what its driver is like."""

import ctypes
import os
from contextlib import suppress
from importlib import import_module
from typing import Any

import mujoco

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
