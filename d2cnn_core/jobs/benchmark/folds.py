"""Cross-validating one method. Each fold's result is kept, so a long benchmark can be interrupted."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from d2cnn_core.analysis.scoring import accuracy
from d2cnn_core.errors import InputError
from d2cnn_core.files import atomic_write
from d2cnn_core.jobs.benchmark.material import Material
from d2cnn_core.methods import METHODS
from d2cnn_core.methods.classical import CLASSICAL
from d2cnn_core.methods.problem import make_problem, random_places
from d2cnn_core.models.projection import fit_projection, sample_step
from d2cnn_core.presets import Recipe
from d2cnn_core.records import Progress, Report, silent
from d2cnn_core.training.inference import class_probabilities
from d2cnn_core.training.loop import Trainer
from d2cnn_core.workspace import Workspace

SUPERVISED = "supervised"
BENCHMARK_METHODS = (*METHODS, *CLASSICAL, SUPERVISED)


@dataclass(frozen=True)
class Split:
    folds: int = 5

    def __post_init__(self) -> None:
        if self.folds < 1:
            raise InputError("The number of folds must be at least 1.")

    @property
    def parts(self) -> int:
        """One fold alone means the first of five."""
        return self.folds if self.folds > 1 else 5

    def test_sets(self, material: Material) -> list[np.ndarray]:
        parts = self.parts
        place = random_places(material.dataset, material.rows, material.settings.seed)
        if place.max() + 1 < max(parts, 4):
            raise InputError(f"There are too few images with a true label for {parts} folds.")
        return [place % parts == fold for fold in range(self.folds)]


def cross_validate(
    workspace: Workspace, material: Material, method: str, split: Split, report: Report = silent, **changes: Any
) -> dict[str, Any]:
    """`changes` override the material's settings. Accuracies are those of the last epoch."""
    if method not in BENCHMARK_METHODS:
        raise InputError(f'There is no method "{method}". Choose from: {", ".join(BENCHMARK_METHODS)}.')
    folds = []
    for number, test in enumerate(split.test_sets(material), 1):

        def staged(progress: Progress, number: int = number) -> None:
            report(progress._replace(stage=f"{method}, fold {number}: {progress.stage.lower()}"))

        if method in CLASSICAL:
            recipe, settings = None, CLASSICAL[method]().get_params()
        else:
            recipe = material.recipe(int((~test).sum()), method="dcnn" if method == SUPERVISED else method, **changes)
            settings = asdict(recipe)
        key = json.dumps(
            [
                material.fingerprint,
                method,
                settings,
                split.parts,
                number,
                material.settings.seed,
                version("d2cnn-studio"),
            ]
        )
        path = workspace.folder / "benchmarks" / f"{hashlib.blake2b(key.encode(), digest_size=12).hexdigest()}.json"
        if not path.exists():
            staged(Progress("Fitting", 0, 0))
            outcome = _run_fold(material, method, recipe, test, staged)
            with atomic_write(path) as file:
                file.write(json.dumps(outcome).encode())
        folds.append(json.loads(path.read_bytes()))
    result: dict[str, Any] = {"dataset": material.name, "images": len(material.rows), "method": method}
    for name in ("test_accuracy", "train_accuracy"):
        values = [fold[name] for fold in folds]
        result |= {
            name: float(np.mean(values)),
            f"{name}_std": float(np.std(values, ddof=1)) if len(values) > 1 else 0.0,
        }
    return result | {"seconds": sum(fold["seconds"] for fold in folds), "folds": folds, "settings": settings}


def _run_fold(
    material: Material, method: str, recipe: Recipe | None, test: np.ndarray, report: Report
) -> dict[str, float]:
    features = material.features if recipe is None else material.inputs
    started = time.perf_counter()
    if recipe is None:
        pipeline = make_pipeline(StandardScaler(), Normalizer(), CLASSICAL[method]())
        pipeline.fit(features[~test], material.dataset.candidates[material.rows[~test]])
        resolved, predicted = pipeline[-1].labels_, pipeline.predict(features[test])
    else:
        resolved, predicted = _train_network(material, method, recipe, test, report)
    return {
        "test_accuracy": accuracy(predicted, material.truth[test]),
        "train_accuracy": accuracy(resolved, material.truth[~test]),
        "seconds": time.perf_counter() - started,
    }


def _train_network(
    material: Material, method: str, recipe: Recipe, test: np.ndarray, report: Report
) -> tuple[np.ndarray, np.ndarray]:
    training, testing = material.inputs[~test], material.inputs[test]
    if not recipe.on_pixels:
        projection = fit_projection(training[:: sample_step(len(training))])
        training, testing = projection(training), projection(testing)
    # The test fold is the held-out set here, so only the extension to votes needs heads that leave images out.
    recipe = recipe if recipe.method == "d2cnn-votes" else replace(recipe, folds=0)
    truth = material.truth[~test]
    ceiling = (
        np.where(truth < len(material.dataset.classes), truth, -1).astype(np.int64) if method == SUPERVISED else None
    )
    trainer = Trainer(training, make_problem(material.dataset, material.rows[~test], recipe, ceiling), recipe)
    for event in trainer.run():
        if isinstance(event, Progress):
            report(event)
        else:
            resolved = event.label
    return resolved, class_probabilities(trainer.model, testing, recipe).argmax(axis=1)
