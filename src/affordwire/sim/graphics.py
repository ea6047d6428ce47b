"""The OpenGL context that MuJoCo draws in, and what its driver is like."""

import ctypes
import os
from contextlib import suppress
from importlib import import_module
from typing import Any

import mujoco

from affordwire.errors import AffordwireError
from affordwire.sim.installation import INSTALL_EGL

DEVICE_VARIABLE = "MUJOCO_EGL_DEVICE_ID"
EGL_CUDA_DEVICE_NV = 0x323A


def open_context(size: int) -> Any:
    """A new `mujoco.GLContext`, made current.

    With EGL it is on this rank's GPU, unless MUJOCO_EGL_DEVICE_ID names another device.
    """
    load_triton_first()
    try:
        egl = os.environ.get("MUJOCO_GL") == "egl"
        context = _open_egl(size) if egl else mujoco.GLContext(size, size)
        context.make_current()
    except Exception as error:  # Each backend has its own errors.
        raise AffordwireError(
            f"OpenGL does not start with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')} "
            f"({' '.join(str(error).split())}). {INSTALL_EGL}"
        ) from error
    return context


def choose_egl_device(cuda_numbers: list[int | None], local_rank: int) -> int | None:
    """Which EGL device a rank draws on. Ranks share the GPUs in turn if there are too few.

    Args:
        cuda_numbers: Each EGL device's number in CUDA, or None if CUDA does not see it.
        local_rank: The rank's number on this machine.
    """
    gpus = sorted(number for number in cuda_numbers if number is not None)
    return cuda_numbers.index(gpus[local_rank % len(gpus)]) if gpus else None


def _open_egl(size: int) -> Any:
    # By name, as `mujoco.GLContext` is another backend's if MuJoCo was imported before us.
    egl = import_module("mujoco.egl")
    if DEVICE_VARIABLE in os.environ:
        return egl.GLContext(size, size)
    device = choose_egl_device(_cuda_numbers(egl.EGL), int(os.environ.get("LOCAL_RANK", 0)))
    if device is not None:
        os.environ[DEVICE_VARIABLE] = str(device)
    try:
        return egl.GLContext(size, size)
    finally:
        os.environ.pop(DEVICE_VARIABLE, None)  # robosuite would take it for a CUDA number.


def _cuda_numbers(egl: Any) -> list[int | None]:
    """EGL lists all devices in an order of its own, whatever CUDA_VISIBLE_DEVICES says.

    NVIDIA's driver gives the number that each has in this process's CUDA, which does follow it.
    """
    number = ctypes.c_ssize_t()
    signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    query = signature(egl.eglGetProcAddress("eglQueryDeviceAttribEXT"))
    numbers = [
        number.value if query(device, EGL_CUDA_DEVICE_NV, ctypes.byref(number)) else None
        for device in egl.eglQueryDevicesEXT()
    ]
    egl.eglGetError()  # Clears the error that a device without a number leaves.
    return numbers


def load_triton_first() -> None:
    """Every torch optimiser imports Triton, whose LLVM crashes the process if Mesa's came first."""
    if not hasattr(ctypes.pythonapi, "LLVMContextCreate"):
        with suppress(ImportError):
            import_module("triton")


def renderer_name() -> str:
    from OpenGL import GL

    return GL.glGetString(GL.GL_RENDERER).decode()
