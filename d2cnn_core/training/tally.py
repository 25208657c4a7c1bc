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

    def add(self, rows: Tensor, predictions: Tensor, sums: dict[str, Tensor]) -> None:
        """`predictions` is heads × batch × classes, and `sums` has each term over the batch, for the first head."""
        self._names = list(sums)
        self._sums[: len(sums)] += torch.stack(list(sums.values()))
        for at, source in enumerate(self._sources):
            if source == "own":
                chosen = predictions[0]
            else:
                head = self._fold.index_select(0, rows)[None, :, None]
                chosen = predictions.gather(0, head.expand(1, *predictions.shape[1:]))[0]
            self._predictions[at].index_copy_(0, rows, chosen)

    def merged(self, team: Team) -> tuple[dict[str, float], dict[str, Tensor]]:
        """The mean of each term, and the predictions of each source."""
        team.total(self._buffer)
        means = (self._sums / len(self._fold)).tolist()
        return dict(zip(self._names, means, strict=False)), dict(
            zip(self._sources, self._predictions.cpu(), strict=True)
        )
