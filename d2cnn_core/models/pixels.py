"""The front of every network that learns from pixels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn


def layout_on(device: torch.device) -> torch.memory_format:
    """Channels-last is quicker, but on an Apple GPU some versions of torch then get batch norm's gradient wrong."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


class Standardise(nn.Module):
    """From batch × height × width × channels of bytes to standardised floats, with the channels second."""

    mean: Tensor
    spread: Tensor

    def __init__(self, mean: Sequence[float], spread: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("spread", torch.tensor(spread, dtype=torch.float32))

    def forward(self, pixels: Tensor) -> Tensor:
        values = ((pixels - self.mean) / self.spread).permute(0, 3, 1, 2)
        if layout_on(values.device) == torch.channels_last:
            return values
        return values.clone(memory_format=torch.contiguous_format)  # With one channel, `contiguous` keeps the strides.


class PixelClassifier(nn.Module):
    """One network, as the only head, behind the whitening of its training images."""

    def __init__(self, network: nn.Module, images: np.ndarray) -> None:
        super().__init__()
        sample = images[:: max(1, len(images) // 2000)].reshape(-1, images.shape[-1]).astype(np.float64)
        self.standardise = Standardise(sample.mean(axis=0).tolist(), (sample.std(axis=0) + 1e-3).tolist())
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(self.standardise(pixels))[None]
