"""The training loop. It yields progress and epoch records, and knows nothing of threads, disks or screens."""

import math
import time
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from d2cnn_core.errors import RunError
from d2cnn_core.methods import METHODS, ensemble
from d2cnn_core.methods.problem import Problem
from d2cnn_core.models import build_model
from d2cnn_core.presets import Recipe
from d2cnn_core.records import EXCLUDED, EpochRecord, Progress
from d2cnn_core.training.device import keep_freed_memory, pick_device, uses_bfloat16
from d2cnn_core.training.distributed import ALONE, Team
from d2cnn_core.training.feed import Feed
from d2cnn_core.training.optimisers import make_optimisers, rate_factor

TERMS = ("fidelity", "discrimination", "temporal")


class Trainer:
    def __init__(self, inputs: np.ndarray, problem: Problem, recipe: Recipe, team: Team = ALONE) -> None:
        keep_freed_memory()
        self.recipe, self.problem, self.team = recipe, problem, team
        self.device = pick_device(recipe.device)
        self.epochs_done = 0
        self._seed()
        self.model = build_model(recipe, inputs, problem.candidates.shape[1])
        self.model.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.method = METHODS[recipe.method](problem, recipe, self.device)
        self._optimisers = make_optimisers(self.model, recipe, self.device)
        self._feed = Feed(inputs, recipe, self.device, self.method.views)
        self._fold = torch.from_numpy(problem.fold).to(self.device)
        self._teaches = torch.from_numpy(problem.certain != EXCLUDED).to(self.device)
        self._bfloat16 = recipe.on_pixels and uses_bfloat16(recipe.precision, self.device)
        self._forward: Any = team.wrap(self.model)
        if recipe.compile:
            self._forward = torch.compile(self._forward, mode="reduce-overhead")

    def _seed(self) -> None:
        """From the seed and the epoch alone, so that a resumed run equals an unbroken one."""
        torch.manual_seed(int(np.random.SeedSequence([self.recipe.seed, self.epochs_done]).generate_state(1)[0]))

    def run(self) -> Iterator[Progress | EpochRecord]:
        while self.epochs_done < self.recipe.epochs:
            started = time.perf_counter()
            coefficients = self.method.coefficients(self.epochs_done)
            losses, predictions = yield from self._epoch(coefficients)
            if not all(map(math.isfinite, losses.values())):
                raise RunError(
                    f"The loss stopped being finite in epoch {self.epochs_done + 1}. "
                    "Lower T_max (--t-max), α (--alpha) or the learning rate (--learning-rate)."
                )
            self.method.end_epoch(predictions)
            del predictions
            self.epochs_done += 1
            yield self._record(
                losses | {"T": coefficients.get("temporal", 0.0), "seconds": time.perf_counter() - started}
            )

    def _epoch(
        self, coefficients: dict[str, float]
    ) -> Generator[Progress, None, tuple[dict[str, float], dict[str, Tensor]]]:
        """One pass. Nothing in it waits for the device, until the sums are read at its end."""
        self._seed()
        self.model.train()
        self.method.start_epoch()
        self._feed.start_epoch(self.epochs_done)
        images, classes = self.problem.candidates.shape
        sources = list(self.method.ensembles)
        # One buffer, so that one all-reduce merges the team's epoch.
        collected = torch.zeros(len(TERMS) + len(sources) * images * classes, device=self.device)
        sums, predictions = (collected[: len(TERMS)], collected[len(TERMS) :].view(len(sources), images, classes))

        order = torch.randperm(images)
        steps = max(1, min(math.ceil(images / self.recipe.batch_size), images // self.team.size))
        mine = slice(self.team.rank, None, self.team.size)
        names: list[str] = []
        batches = zip(order.tensor_split(steps), order.to(self.device).tensor_split(steps), strict=True)
        for step, (batch, on_device) in enumerate(batches):
            rows = on_device[mine]
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
                logits = self._forward(self._feed.batch(batch[mine], rows))
            logits = logits.float().unflatten(1, (-1, len(rows))).transpose(0, 1).expand(self.method.views, -1, -1, -1)
            terms = self.method.terms(logits, rows)

            trains = self._fold[on_device] != torch.arange(self.problem.heads, device=self.device)[:, None]
            trains &= self._teaches[on_device]
            share = (trains / trains.sum(dim=1, keepdim=True).clamp(min=1))[:, mine] * self.team.size
            loss = sum(
                (coefficients.get(name, 1.0) * (term * share).sum() for name, term in terms.items()), sums.new_zeros(())
            )
            if self.recipe.normalise_loss:
                loss = loss / (1 + coefficients.get("temporal", 0.0))
            self._descend(loss, self.epochs_done + (step + 0.5) / steps)

            with torch.no_grad():
                names = list(terms)
                sums[: len(names)] += torch.stack([term[0].sum() for term in terms.values()])
                # The softmax of the views' mean logits is their normalised geometric mean.
                merged, within = logits.mean(dim=0), torch.arange(len(rows), device=self.device)
                for at, source in enumerate(sources):
                    chosen = merged[0] if source == "own" else merged[self._fold[rows], within]
                    predictions[at, rows] = chosen.softmax(dim=-1)
            yield Progress("Training", self.epochs_done + (step + 1) / steps, self.recipe.epochs)

        self.team.total(collected)
        losses = dict(zip(names, (sums / images).tolist(), strict=False))
        return losses, dict(zip(sources, predictions.cpu(), strict=True))

    def _descend(self, loss: Tensor, epochs_done: float) -> None:
        self.model.zero_grad()
        loss.backward()
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor(self.recipe, epochs_done)
            optimiser.step()

    def _record(self, figures: dict[str, float]) -> EpochRecord:
        method = self.method
        margin = ensemble.margin(method.target, method.candidates)
        arrays = (method.target, margin, ensemble.weight(margin), *method.verdict(), method.prediction())
        return EpochRecord(self.epochs_done, figures | method.figures, *(array.numpy() for array in arrays))

    def state_dict(self) -> dict[str, Any]:
        return {
            "epochs_done": self.epochs_done,
            "model": self.model.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "method": self.method.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epochs_done = state["epochs_done"]
        self.model.load_state_dict(state["model"])
        self.method.load_state_dict(state["method"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
