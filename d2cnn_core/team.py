"""The processes that torchrun started, seen as one team. A lone process is a team of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes to the workspace."""
        return self.rank == 0

    @property
    def share(self) -> slice:
        """The images whose state this process holds. Image i is number i // size among them."""
        return slice(self.rank, None, self.size)

    def wrap(self, model: nn.Module, has_idle_parts: bool) -> nn.Module:
        """No gradient reaches a frozen layer, or a pretrained encoder's mask token."""
        if self.size == 1:
            return model
        return nn.parallel.DistributedDataParallel(model, find_unused_parameters=has_idle_parts)

    def total(self, values: Tensor) -> Tensor:
        """Sum across the team, in place."""
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def gather(self, value: T) -> list[T]:
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        return values

    def from_leader(self, work: Callable[[], T]) -> T:
        """The leader does the work, and everyone gets its result."""
        result: list[Any] = [work() if self.leads else None]
        if self.size > 1:
            dist.broadcast_object_list(result)
        return result[0]

    def joined(self, share: np.ndarray) -> np.ndarray:
        """For the leader, the whole array of which each gives its share. The others get their own back."""
        if self.size == 1:
            return share
        shares: list[Any] = [None] * self.size
        dist.gather_object(share, shares if self.leads else None)
        if not self.leads:
            return share
        whole = np.empty((sum(map(len, shares)), *share.shape[1:]), share.dtype)
        for rank, each in enumerate(shares):
            whole[rank :: self.size] = each
        return whole

    def dealt(self, share_of: Callable[[slice], T]) -> T:
        """The leader cuts out each one's share."""
        if self.size == 1:
            return share_of(self.share)
        mine: list[Any] = [None]
        shares = [share_of(Team(rank, self.size).share) for rank in range(self.size)] if self.leads else None
        dist.scatter_object_list(mine, shares)
        return mine[0]


ALONE = Team()


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ALONE
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # The others wait while the leader reads the images, which can take hours.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=24))
    yield Team(dist.get_rank(), dist.get_world_size())
    dist.destroy_process_group()
