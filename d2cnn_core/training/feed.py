"""Batches of inputs on the device, augmented as whole tensors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from d2cnn_core.large_arrays import row_reader
from d2cnn_core.presets import Recipe

_RESIDENT_BYTES = 512 << 20


class Feed:
    """Keeps the inputs on the device where they fit. Otherwise each batch is read from their file."""

    def __init__(self, inputs: np.ndarray, recipe: Recipe, device: torch.device, views: int = 1) -> None:
        self._inputs, self._recipe, self._device, self._views = inputs, recipe, device, views
        room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else _RESIDENT_BYTES
        self._resident = torch.tensor(np.asarray(inputs), device=device) if inputs.nbytes <= room else None
        self._read = row_reader(inputs) if self._resident is None else inputs.__getitem__
        if self._resident is not None and not recipe.on_pixels and 4 * inputs.size <= room // 4:
            self._resident = self._resident.float()  # Once, and not for every batch.

    def start_epoch(self, epochs_done: int, generator: torch.Generator) -> None:
        """Draw every image's augmentation at once, so that it does not depend on how batches are shared out."""
        recipe, shape = self._recipe, (self._views, len(self._inputs))
        if not recipe.on_pixels:
            return
        offsets = torch.randint(2 * recipe.shift + 1, (*shape, 2), generator=generator)
        flipped = torch.rand(shape, generator=generator) < 0.5
        if recipe.augmentation == "balanced":
            # Alternating flips show each image both ways equally often, and a last epoch without shifts fits
            # the network to the images as they are.
            flipped = (torch.arange(shape[1]) + torch.arange(shape[0])[:, None] + epochs_done) % 2 == 0
            if epochs_done == recipe.epochs - 1:
                offsets.fill_(recipe.shift)
        self._offsets, self._flipped = offsets.to(self._device), (flipped & recipe.flip).to(self._device)

    def batch(self, rows: Tensor, device_rows: Tensor) -> Tensor:
        """The views of these images, one after the other. Feature vectors have only one."""
        if self._resident is not None:
            inputs = self._resident.index_select(0, device_rows)
        else:
            inputs = torch.from_numpy(self._read(rows.numpy()))
            on_cuda = self._device.type == "cuda"
            inputs = (inputs.pin_memory() if on_cuda else inputs).to(self._device, non_blocking=on_cuda)
        if not self._recipe.on_pixels:
            return inputs
        offsets, flipped = self._offsets[:, device_rows], self._flipped[:, device_rows]
        return torch.cat(
            [shift_and_flip(inputs, self._recipe.shift, offsets[view], flipped[view]) for view in range(self._views)]
        )


def shift_and_flip(pixels: Tensor, shift: int, offsets: Tensor, flipped: Tensor) -> Tensor:
    """Pad batch × side × side × channels by `shift`, and cut each image out again at its own offset."""
    steps = torch.arange(pixels.shape[1], device=pixels.device)
    down = offsets[:, :1] + steps
    across = offsets[:, 1:] + torch.where(flipped[:, None], steps.flip(0), steps)
    padded = functional.pad(pixels, (0, 0, shift, shift, shift, shift))
    images = torch.arange(len(pixels), device=pixels.device)
    return padded[images[:, None, None], down[:, :, None], across[:, None, :]]
