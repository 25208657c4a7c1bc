"""A trained run as one module, from pixels to probabilities."""

import json
import logging
import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional

from d2cnn_core.models.projection import LENGTH, Projection
from d2cnn_core.presets import Recipe

_LUMINANCE = (0.299, 0.587, 0.114)


class Projected(nn.Module):
    """A `Projection` as a layer."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, projection: Projection) -> None:
        super().__init__()
        for name, values in projection._asdict().items():
            self.register_buffer(name, torch.tensor(values))

    def forward(self, features: Tensor) -> Tensor:
        return LENGTH * functional.normalize((features - self.mean) @ self.matrix)


class Classifier(nn.Module):
    """Takes uint8 of batch × side × side × 3: whole, upright RGB pictures, squeezed to `side`."""

    def __init__(self, network: nn.Module, recipe: Recipe, side: int, classes: list[str]) -> None:
        super().__init__()
        self.network, self.side, self.classes = network, side, classes
        self._grey, self._both_ways = recipe.grey, recipe.predicts_both_ways

    def forward(self, pixels: Tensor) -> Tensor:
        values = pixels.float()
        if self._grey:
            values = (values * values.new_tensor(_LUMINANCE)).sum(dim=-1, keepdim=True).round()
        views = [values, values.flip(2)] if self._both_ways else [values]
        return torch.cat([self.network(view) for view in views]).softmax(dim=-1).mean(dim=0)


def onnx_bytes(classifier: Classifier) -> bytes:
    example = torch.zeros(2, classifier.side, classifier.side, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # About torch's own insides.
        program = torch.onnx.export(
            classifier,
            (example,),
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_shapes=[{0: "batch"}],
            dynamo=True,
            verbose=False,
        )
    assert program
    program.model.metadata_props.update(classes=json.dumps(classifier.classes), side=str(classifier.side))
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this computer's paths.
    return program.model_proto.SerializeToString()
