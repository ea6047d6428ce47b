"""Choosing a device, a precision and whether to compile, and tuning the CPU's allocator."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
import sysconfig
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from affordwire.errors import AffordwireError
from affordwire.model.config import Precision

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From glibc's malloc.h.
LARGE_NETWORK = 50_000_000  # With fewer parameters, compiling takes longer than it saves.
TRITON_CAPABILITY = (8, 0)


def choose_device(name: str) -> torch.device:
    """The device that a name means. Under torchrun, `auto` and `cuda` mean the process's own GPU.

    Args:
        name: `cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for the GPU if the machine has one.

    Raises:
        AffordwireError: If that device cannot be used. `auto` does not fall back to the CPU on a
            machine with an NVIDIA GPU, unless CUDA_VISIBLE_DEVICES hides it.
    """
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    if not re.fullmatch(r"auto|cuda(:\d{1,2})?", name):
        raise AffordwireError(f"There is no device {name!r}. Give auto, cpu, cuda or cuda:N.")
    # PyTorch says why CUDA does not start in a warning, and says nothing if there is no driver.
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if available:
        return _start_gpu(name)
    if not _gpus_hidden() and (complaints or torch.cuda.device_count() or _driver_has_gpu()):
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU only"
        reason = complaints[0].message if complaints else f"It was built for {build}."
        raise _unusable(str(reason))
    if name != "auto":
        raise AffordwireError(
            "PyTorch finds no CUDA GPU. Use --device cpu, or check the driver and "
            "CUDA_VISIBLE_DEVICES."
        )
    return torch.device("cpu")


def describe_device(device: torch.device) -> str:
    """For people: `NVIDIA H100 80GB HBM3 (cuda:0, 79 GiB)`, or `CPU (8 threads)`."""
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return f"{card.name} ({device}, {card.total_memory / 2**30:.0f} GiB)"
    threads = torch.get_num_threads()
    return f"CPU ({threads} thread{'s' * (threads > 1)})" if device.type == "cpu" else str(device)


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    """Emulated bf16 is many times slower than fp32, so `auto` asks for the instructions."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def worth_compiling(network: nn.Module, device: torch.device) -> bool:
    """Whether this is a large network, on a GPU, with all that Triton needs to build kernels."""
    return (
        device.type == "cuda"
        and sum(parameter.numel() for parameter in network.parameters()) >= LARGE_NETWORK
        and torch.cuda.get_device_capability(device) >= TRITON_CAPABILITY
        and find_spec("triton") is not None
        and any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"]))
        and Path(sysconfig.get_path("include"), "Python.h").is_file()
    )


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks, which it would unmap, and each step would fault in anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)


def _start_gpu(name: str) -> torch.device:
    """Run one kernel, since PyTorch also calls a GPU available that it has no kernels for."""
    own = name.partition(":")[2] or os.environ.get("LOCAL_RANK")
    index, count = int(own) if own else torch.cuda.current_device(), torch.cuda.device_count()
    if index >= count:
        raise AffordwireError(
            f"There is no GPU {index}: PyTorch sees {count}. Name another, start fewer processes "
            "on this machine, or check CUDA_VISIBLE_DEVICES."
        )
    device = torch.device("cuda", index)
    try:
        if ":" not in name:
            torch.cuda.set_device(device)
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        raise _unusable(str(error)) from error
    return device


def _unusable(reason: str) -> AffordwireError:
    reason = reason.splitlines()[0].partition(" (Triggered internally")[0].rstrip(".")
    return AffordwireError(
        f"This machine has an NVIDIA GPU, but PyTorch {torch.__version__} cannot use it. {reason}. "
        "Update the driver, or install a PyTorch built for this driver and GPU (see nvidia-smi). "
        "To use the CPU all the same, give --device cpu."
    )


def _gpus_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")  # The last: Slurm.


def _driver_has_gpu() -> bool:
    """Ask nvidia-smi. After an update without a reboot, it reports only a version mismatch."""
    if shutil.which("nvidia-smi") is None:
        return False
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return listing.startswith("GPU ") or "version mismatch" in listing
