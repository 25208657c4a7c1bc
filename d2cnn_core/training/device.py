"""Choosing the device and the precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def own_random_state(device: str) -> Iterator[None]:
    """Leave torch's generators as they were found."""
    chosen = pick_device(device)
    with torch.random.fork_rng([] if chosen.type == "cpu" else [chosen], device_type=chosen.type):
        yield


def seed_generators(seed: int, device: torch.device) -> None:
    """Only those in use. `torch.manual_seed` would also reach every other GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
