"""CC, the classifier-consistent loss (Feng et al., NeurIPS 2020)."""

import torch
from torch import Tensor

from d2cnn_core.methods.base import Method


class CC(Method):
    """−log Σ_{j∈S} ŷⱼ."""

    def terms(self, logits: Tensor, rows: Tensor) -> dict[str, Tensor]:
        inside = logits[0].masked_fill(~self.device_candidates[rows], -torch.inf)
        return {"fidelity": logits[0].logsumexp(dim=-1) - inside.logsumexp(dim=-1)}
