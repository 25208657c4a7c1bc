"""Choosing the device and the precision."""

import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from d2cnn_core.errors import InputError
from d2cnn_core.wording import counted

_INSTALL = "Install the build for your card from https://pytorch.org/get-started/locally/."


@cache
def _fault(name: str) -> str:
    """Why a GPU that torch lists cannot compute, as when the build has no kernels for an older card."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device=name).add_(1).cpu()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return ""


def _listed() -> list[str]:
    """The best first. The processes of a team cannot share an Apple GPU, since gloo does not reach it."""
    in_team = int(os.environ.get("WORLD_SIZE", "1")) > 1
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available() and not in_team, "cpu": True}
    return [kind for kind, is_there in present.items() if is_there]


def _own(name: str) -> str:
    return f"cuda:{os.environ['LOCAL_RANK']}" if name == "cuda" and "LOCAL_RANK" in os.environ else name


def pick_device(name: str) -> torch.device:
    if name == "auto":
        # Each process of a team must come to the same kind, so none may fall back alone.
        name = next(kind for kind in _listed() if kind == "cpu" or "LOCAL_RANK" in os.environ or not _fault(kind))
    kind, _, number = (name := _own(name)).partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if kind not in _listed() or number not in ("", *map(str, range(count))):
        raise InputError(
            f'This computer has no device "{name}"{" for several processes" * ("LOCAL_RANK" in os.environ)}. Use auto, '
            f"or one of: {', '.join(_listed())}. {_why_no_gpu()}".strip(),
            "device",
        )
    if kind != "cpu" and _fault(name):
        raise InputError(f'The device "{name}" cannot be used: {_fault(name)}. Use cpu. {_INSTALL}', "device")
    return torch.device(name)


def _why_no_gpu() -> str:
    for kind in _listed()[:-1]:
        if _fault(kind):
            return f"The GPU cannot be used: {_fault(kind)}. {_INSTALL}"
    if "cuda" not in _listed() and shutil.which("nvidia-smi"):
        cause = "cannot reach it, perhaps for an old driver" if torch.version.cuda else "was built for the CPU alone"
        return f"There is an NVIDIA card, but this PyTorch {cause}. {_INSTALL}"
    return ""


def describe_choice(name: str) -> str:
    """The device that this setting gives, and why that is no GPU where one was to be expected."""
    device = pick_device(name)
    return f"{describe(device)}. {_why_no_gpu() if name == 'auto' and device.type == 'cpu' else ''}".strip(". ")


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
    return "Apple GPU" if device.type == "mps" else f"CPU, {counted(torch.get_num_threads(), 'thread')}"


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
