"""Linear heads on feature vectors, trained side by side as one matrix product."""

import torch
from torch import Tensor, nn


class Heads(nn.Module):
    def __init__(self, features: int, classes: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        # Made without drawing from torch's generator, which a run on pixels may be using in another thread.
        self.linear = nn.ParameterDict(
            [("weight", torch.zeros(heads * classes, features)), ("bias", torch.zeros(heads * classes))]
        )

    def forward(self, features: Tensor) -> Tensor:
        logits = nn.functional.linear(features.float(), self.linear["weight"], self.linear["bias"])
        return logits.unflatten(1, (self.heads, -1)).transpose(0, 1)

    def by_class(self, features: Tensor) -> Tensor:
        """The logits as heads × classes × batch."""
        return torch.addmm(self.linear["bias"][:, None], self.linear["weight"], features.T).view(
            self.heads, -1, len(features)
        )

    def take_gradient(self, by_logits: Tensor, features: Tensor) -> None:
        """The backward pass of `by_class`."""
        flat = by_logits.flatten(0, 1)
        self.linear["weight"].grad, self.linear["bias"].grad = flat @ features, flat.sum(dim=1)
