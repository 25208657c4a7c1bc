"""Labels as predictions for the Label Studio tasks that they came from."""

import json

import numpy as np
import pandas as pd

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.jobs.results.labels import RunLabels


def has_task(dataset: Dataset) -> np.ndarray:
    return dataset.images["task"].str.fullmatch(r"[0-9]+").to_numpy()


def studio_predictions(results: RunLabels, table: pd.DataFrame) -> bytes:
    """For POST /api/projects/<id>/import/predictions, which attaches them to the existing tasks."""
    predictions = [
        {
            "task": int(task),
            "result": [{**results.dataset.studio_control, "type": "choices", "value": {"choices": [label]}}],
            "score": confidence,
            "model_version": f"d2cnn {results.run.name}",
        }
        for task, label, confidence in zip(table["task_id"], table["label"], table["confidence"], strict=True)
    ]
    return json.dumps(predictions, ensure_ascii=False, indent=1).encode()
