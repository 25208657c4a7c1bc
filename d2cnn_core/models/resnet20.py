"""The paper's network: ResNet-20 for small images (He et al., CVPR 2016), with its parameter-free shortcuts."""

from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.extra_channels = outputs - inputs
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, 2 if self.extra_channels else 1),
            nn.ReLU(inplace=True),
            _convolution(outputs, outputs),
        )

    def forward(self, maps: Tensor) -> Tensor:
        shortcut = (
            functional.pad(maps[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.extra_channels)) if self.extra_channels else maps
        )
        return (self.residual(maps) + shortcut).relu()


def resnet20(channels: int, classes: int) -> nn.Module:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    return nn.Sequential(
        _convolution(channels, 16),
        nn.ReLU(inplace=True),
        *map(_Block, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, classes),
    )
