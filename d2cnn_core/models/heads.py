"""Linear heads on feature vectors, trained side by side as one matrix product."""

from torch import Tensor, nn


class Heads(nn.Module):
    def __init__(self, features: int, classes: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.linear = nn.Linear(features, heads * classes)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features.float()).unflatten(1, (self.heads, -1)).transpose(0, 1)
