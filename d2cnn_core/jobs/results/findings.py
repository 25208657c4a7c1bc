"""A run in a few sentences."""

import math
from typing import Any

from d2cnn_core.analysis.agreement import agreement
from d2cnn_core.analysis.changes import describe_changes
from d2cnn_core.errors import Message
from d2cnn_core.jobs.results.audit import audit
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.wording import counted
from d2cnn_core.workspace import Workspace

IN_SAMPLE = "This network trained on the images that it judges, so its confidence is in-sample, and may be too high."

WITHOUT_IMAGES = Message("No images were given. With pictures, the labels would be better.", "images", "embeddings")
LONE_VOTES = Message(
    "With one vote for each image, a wrong vote and a picture that cannot tell look alike. Second votes on some images "
    "would settle it, as would some answers, or saying how often the annotators are right.",
    "annotator_accuracy",
)


def findings(workspace: Workspace, results: RunLabels) -> list[str]:
    last = results.figures.iloc[-1]
    recipe = results.run.recipe
    where = "held-out images" if recipe.folds or recipe.holdout else "the training images"
    labels = counted(int((results.label >= 0).sum()), "region" if results.dataset.has_regions else "label")
    lines = [
        f"Of {labels}: {results.wrong.describe()}." + f" {IN_SAMPLE}" * results.is_in_sample,
        *[LONE_VOTES] * (not results.wrong.known),
        WITHOUT_IMAGES
        if recipe.is_blind
        else f"On {where}, the covering rate is {last['covering_rate']:.1%} and the approximated accuracy "
        f"{last['approximated_accuracy']:.1%}.",
    ]
    if last.get("given_share") and not recipe.is_blind:
        lines.append(f"Your predictions earned {last['given_share']:.0%} of the picture's say.")
    lines += describe_changes(results.dataset, results.label, results.classes)
    lines += agreement(results.dataset).describe()
    if (audited := audit(workspace, results)).checked:
        lines.append(audited.describe())
    if (accuracy := results.accuracy()) is not None:
        lines.append(f"Against the true labels, {accuracy:.1%} are right.")
    return lines


def summary_values(workspace: Workspace, results: RunLabels) -> dict[str, Any]:
    """The same for a program, as --json prints it."""
    alpha = agreement(results.dataset).overall
    return {
        "run": results.run.name,
        "project": results.version.name,
        "device": results.run.hardware,
        "images": len(results.dataset),
        "statuses": results.status_counts(),
        "wrong": results.wrong._asdict(),
        "differs_from_majority": int(results.differs_from_majority.sum()),
        "krippendorff_alpha": None if math.isnan(alpha) else round(alpha, 6),
        "findings": findings(workspace, results),
        "warnings": results.warnings(),
    }
