"""Labels to review while the images are still being encoded. The run itself takes nothing from them."""

import json
from dataclasses import replace

import numpy as np

from d2cnn_core.analysis.estimates import estimates
from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.jobs.runs.inputs import InputMaker
from d2cnn_core.methods.problem import make_problem
from d2cnn_core.models.projection import fit_projection, sample_step
from d2cnn_core.presets import make_recipe
from d2cnn_core.progress import OnProgress, Progress
from d2cnn_core.records import EpochRecord
from d2cnn_core.settings import DEFAULT_ENCODER, Settings
from d2cnn_core.training.loop import Trainer
from d2cnn_core.workspace.run_files import Early
from d2cnn_core.workspace.runs import Run

WORTH_IT_FROM = 300
"""Fewer images are encoded before anyone could begin."""
FIRST_LOOK = 1000
_GROWTH, _LAST_LOOK = 3, 81_000
# Heads that saw only disputed images would learn from the worst labels alone.
_AGREED_EVERY = 4


def encoding_order(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Positions in `rows`: the disputed first, with a few of the others among them."""
    order = np.random.default_rng(0).permutation(len(rows))
    is_agreed = dataset.set_sizes[rows[order]] == 1
    turn = np.where(is_agreed, (_AGREED_EVERY - 1) * np.cumsum(is_agreed), np.cumsum(~is_agreed))
    return order[np.argsort(turn, kind="stable")]


class EarlyLabels:
    def __init__(self, run: Run, dataset: Dataset, rows: np.ndarray, certain: np.ndarray, report: OnProgress) -> None:
        self._run, self._dataset, self._rows, self._certain, self._report = run, dataset, rows, certain, report
        asked = {name: getattr(run.recipe, name) for name in ("overrule", "annotator_accuracy", "device")}
        self._settings, self._encoded = Settings(method="d2cnn-votes", preset="quick", **asked), 0

    def from_labels(self) -> None:
        self._keep(self._dataset)

    def from_pictures(self, maker: InputMaker, source: ImageSource) -> None:
        """Encode the images in that order, and look again each time that there are three times as many."""
        dataset, order, count = self._dataset, encoding_order(self._dataset, self._rows), FIRST_LOOK

        def among_all(progress: Progress) -> None:
            overall = Progress(progress.stage, max(progress.done, self._encoded), len(order))
            self._report(overall if progress.total else progress)

        while count <= min(_LAST_LOOK, 0.7 * len(order)):
            part = np.sort(order[:count])
            features, readable = replace(maker, report=among_all).unprojected(source, dataset.paths(self._rows[part]))
            part, inputs = part[readable], fit_projection(features[:: sample_step(len(features))])(features)
            self._encoded = count
            trainer, _ = self._fit(dataset, part, inputs, DEFAULT_ENCODER)
            predictions = np.full(dataset.candidates.shape, np.nan, np.float32)
            predictions[self._rows[part]] = trainer.method.prediction(slice(None)).numpy()
            self._keep(replace(dataset, predictions=predictions))
            count *= _GROWTH

    def _fit(
        self, dataset: Dataset, part: np.ndarray, inputs: np.ndarray, backbone: str
    ) -> tuple[Trainer, EpochRecord]:
        recipe = make_recipe(
            self._settings, backbone, len(part), dataset.has_votes, len(dataset.classes), is_joint=dataset.is_joint
        )
        trainer = Trainer(inputs, make_problem(dataset, self._rows[part], recipe, self._certain[part]), recipe)
        for event in trainer.run():
            self._report(Progress("Encoding images", self._encoded, len(self._rows)))  # Lets Pause act at once.
            if isinstance(event, EpochRecord):
                last = event
        return trainer, last

    def _keep(self, dataset: Dataset) -> None:
        nothing = np.zeros((len(self._rows), 1), np.float16)
        trainer, last = self._fit(dataset, np.arange(len(nothing)), nothing, "none")
        figures = last.figures | estimates(last, trainer.problem, self._run.recipe.resolved_at)
        figures["pictures"] = self._encoded
        self._run.files.save_early(Early(self._rows, self._certain, last.state, np.array(json.dumps(figures))))
