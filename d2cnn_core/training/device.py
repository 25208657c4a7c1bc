"""Choosing the device and the precision, and setting up the process for speed."""

import ctypes
import os
import platform
from functools import cache

import torch

from d2cnn_core.errors import InputError


def pick_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    kind, _, number = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not available.get(kind) or number not in ("", *map(str, range(count))):
        present = ", ".join(kind for kind, present in available.items() if present)
        raise InputError(f'This computer has no device "{name}". Use auto, or one of: {present}.')
    return torch.device(name)


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """Only where the hardware has instructions for it: emulated, it is far slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"CPU, {torch.get_num_threads()} threads"


@cache
def keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, and every step then pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)
        mallopt(top_pad, 64 << 20)
