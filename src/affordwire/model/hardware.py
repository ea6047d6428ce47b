"""Choosing a device and a precision, and tuning the CPU's allocator."""

import ctypes
import os
import platform

import torch

from affordwire.errors import AffordwireError
from affordwire.model.config import Precision

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def choose_device(name: str) -> torch.device:
    """Under torchrun, `auto` and `cuda` mean this process's own GPU, which becomes the current."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise AffordwireError("PyTorch finds no CUDA GPU. Use --device cpu, or check the driver.")
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    return torch.device(name, torch.cuda.current_device()) if name == "cuda" else torch.device(name)


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    """Emulated bf16 is many times slower than fp32, so `auto` asks for the instructions."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks, which it would unmap, and each step would fault in anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)
