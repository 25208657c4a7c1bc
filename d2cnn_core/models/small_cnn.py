"""A five-layer network that trains in minutes on a CPU. Its initialisation follows cifar10-airbench."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_MAP_SIDE = 3


def _layer(inputs: int, outputs: int, pool: bool = False) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    if inputs > 3:
        nn.init.dirac_(convolution.weight.data[:inputs])  # Starting as the identity saves epochs.
    # Pooling first leaves a quarter of the values to normalise.
    return nn.Sequential(
        convolution,
        nn.MaxPool2d(2) if pool else nn.Identity(),
        nn.BatchNorm2d(outputs, momentum=0.2),
        nn.ReLU(inplace=True),
    )


class _FitMap(nn.Module):
    """Brings any image size to the same final map, at no cost where it already fits."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.shape[-1] != _MAP_SIDE:
            maps = (
                _adaptive_max(maps)
                if torch.onnx.is_in_onnx_export()
                else functional.adaptive_max_pool2d(maps, _MAP_SIDE)
            )
        return maps.permute(0, 2, 3, 1).flatten(1)


def _adaptive_max(maps: Tensor) -> Tensor:
    """The same windows spelt out, since ONNX has no adaptive pooling."""
    side = maps.shape[-1]
    windows = [slice(at * side // _MAP_SIDE, -(-(at + 1) * side // _MAP_SIDE)) for at in range(_MAP_SIDE)]
    across = torch.stack([maps[..., window].amax(dim=3) for window in windows], dim=3)
    return torch.stack([across[:, :, window].amax(dim=2) for window in windows], dim=2)


def small_cnn(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(
        _layer(channels, 32, pool=True),
        _layer(32, 32),
        _layer(32, 64, pool=True),
        _layer(64, 64),
        _layer(64, 128, pool=True),
        _FitMap(),
        nn.Dropout(0.2),
        nn.Linear(128 * _MAP_SIDE**2, classes),
    )
