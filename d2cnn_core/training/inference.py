"""Running a trained network, or an encoder, over inputs without learning from them."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from d2cnn_core.models.encoder import Encoder, load_encoder
from d2cnn_core.models.hub import Pretrained
from d2cnn_core.models.quick_encoder import RUNTIME, QuickEncoder, is_quick, load_quick_encoder
from d2cnn_core.presets import Recipe
from d2cnn_core.progress import OnProgress, Progress, silent
from d2cnn_core.training.device import pick_device, uses_bfloat16


def class_probabilities(
    model: nn.Module, inputs: np.ndarray, recipe: Recipe, report: OnProgress = silent
) -> np.ndarray:
    """images × classes, averaged over the heads, and over mirror images where the run trained on them."""
    mirror = recipe.predicts_both_ways

    def predicted(batch: Tensor) -> Tensor:
        logits = torch.cat([model(batch), model(batch.flip(2))]) if mirror else model(batch)
        return logits.float().softmax(dim=-1).mean(dim=0)

    return _in_batches(model, predicted, inputs, recipe, report)


def last_features(model: nn.Module, inputs: np.ndarray, recipe: Recipe, report: OnProgress = silent) -> np.ndarray:
    """What a network on pixels hands to its last layer."""
    seen: list[Tensor] = []

    def features(batch: Tensor) -> Tensor:
        model(batch)
        return seen.pop().half()

    *_, last = (layer for layer in model.modules() if isinstance(layer, nn.Linear))
    with last.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        return _in_batches(model, features, inputs, recipe, report)


def _in_batches(
    model: nn.Module, output: Callable[[Tensor], Tensor], inputs: np.ndarray, recipe: Recipe, report: OnProgress
) -> np.ndarray:
    device = next(model.parameters()).device
    model.eval()
    chunks, size = [], 64 if recipe.fine_tune else 512
    with (
        torch.inference_mode(),
        torch.autocast(device.type, torch.bfloat16, recipe.on_pixels and uses_bfloat16(recipe.precision, device)),
    ):
        for start in range(0, len(inputs), size):
            report(Progress("Predicting", start, len(inputs)))
            chunks.append(output(torch.tensor(np.asarray(inputs[start : start + size]), device=device)).cpu())
    return torch.cat(chunks).numpy()


class FrozenEncoder:
    """It is loaded when first used."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._is_quick = recipe, is_quick(recipe)
        self._device = torch.device("cpu") if self._is_quick else pick_device(recipe.device)
        self._bfloat16 = not self._is_quick and uses_bfloat16(recipe.precision, self._device)
        self.batch_size = min(16 if self._device.type == "cpu" else 256, max(16, recipe.batch_size))
        if self._is_quick:
            self.batch_size = 16 * torch.get_num_threads()

    @cached_property
    def identity(self) -> str:
        """Changes whenever the features would. A run of format 1 keeps the name that its own were cached under."""
        recipe = self._recipe
        pretrained, name = (
            Pretrained(recipe.backbone, "backbone"),
            f"{1 + recipe.own_pooling}:{recipe.backbone}:{recipe.image_size}",
        )
        if not recipe.encoding:
            return f"{name}:{pretrained.revision if Path(recipe.backbone).is_dir() else 0}"
        return (
            f"{name}:{pretrained.revision}:{RUNTIME if self._is_quick else 'bfloat16' if self._bfloat16 else 'float32'}"
        )

    @cached_property
    def module(self) -> Encoder | QuickEncoder:
        if self._is_quick:
            return load_quick_encoder(self._recipe)
        encoder = load_encoder(self._recipe).to(self._device)
        if self._bfloat16:
            encoder.network.bfloat16()
        return encoder

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        module = self.module
        with torch.inference_mode():
            return module(torch.from_numpy(pixels).to(self._device)).cpu().numpy()
