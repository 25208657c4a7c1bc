"""What an epoch collects on the device: the sum of each loss term, and every image's prediction."""

import torch
from torch import Tensor

from d2cnn_core.training.distributed import Team

_MOST_TERMS = 3


class EpochTally:
    def __init__(self, sources: list[str], fold: Tensor, classes: int) -> None:
        self._sources, self._fold = sources, fold
        self._names: list[str] = []
        # One buffer, so that one all-reduce merges the team's epoch.
        self._buffer = torch.zeros(_MOST_TERMS + len(sources) * len(fold) * classes, device=fold.device)
        self._sums = self._buffer[:_MOST_TERMS]
        self._predictions = self._buffer[_MOST_TERMS:].view(len(sources), len(fold), classes)

    @torch.no_grad()
    def add(self, rows: Tensor, logits: Tensor, terms: dict[str, Tensor]) -> None:
        self._names = list(terms)
        self._sums[: len(terms)] += torch.stack([term[0].sum() for term in terms.values()])
        # The softmax of the views' mean logits is their normalised geometric mean.
        merged, within = logits.mean(dim=0), torch.arange(len(rows), device=rows.device)
        for at, source in enumerate(self._sources):
            chosen = merged[0] if source == "own" else merged[self._fold[rows], within]
            self._predictions[at, rows] = chosen.softmax(dim=-1)

    def merged(self, team: Team) -> tuple[dict[str, float], dict[str, Tensor]]:
        """The mean of each term, and the predictions of each source."""
        team.total(self._buffer)
        means = (self._sums / len(self._fold)).tolist()
        return dict(zip(self._names, means, strict=False)), dict(
            zip(self._sources, self._predictions.cpu(), strict=True)
        )
