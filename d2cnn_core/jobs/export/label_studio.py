"""Labels as predictions for the Label Studio tasks that they came from."""

import json

import pandas as pd

from d2cnn_core.errors import InputError
from d2cnn_core.jobs.results.labels import RunLabels


def studio_predictions(results: RunLabels, table: pd.DataFrame) -> bytes:
    """For POST /api/projects/<id>/import/predictions, which attaches them to the existing tasks."""
    if "task_id" not in table:
        raise InputError("Label Studio predictions need task ids, and this export had none.")
    labelled = table[(table["label"] != "") & table["task_id"].str.fullmatch(r"[0-9]+")]
    predictions = [
        {
            "task": int(task),
            "result": [{**results.dataset.studio_control, "type": "choices", "value": {"choices": [label]}}],
            "score": confidence,
            "model_version": f"d2cnn {results.run.name}",
        }
        for task, label, confidence in zip(labelled["task_id"], labelled["label"], labelled["confidence"], strict=True)
    ]
    return json.dumps(predictions, ensure_ascii=False, indent=1).encode()
