"""A run in a few sentences, and as one self-contained HTML page."""

from dataclasses import asdict

import jinja2
import numpy as np

from d2cnn_core.data.text import counted
from d2cnn_core.files import app_folder
from d2cnn_core.jobs.pictures import thumbnail_addresses
from d2cnn_core.jobs.results import STATUS_MEANINGS, Results
from d2cnn_core.jobs.review import audit, doubtful_first

IN_SAMPLE = "This network trained on the images that it judges, so its confidence is in-sample, and may be too high."


def findings(results: Results) -> list[str]:
    last = results.figures.iloc[-1]
    recipe = results.run.recipe
    where = "held-out images" if recipe.folds or recipe.holdout else "the training images"
    labels = counted(int((results.label >= 0).sum()), "label")
    lines = [
        f"Going by their confidence, about {round(results.expected_wrong):,} of {labels} are still wrong."
        + (f" {IN_SAMPLE}" if results.is_in_sample else ""),
        f"On {where}, the covering rate is {last['covering_rate']:.1%} and the approximated accuracy "
        f"{last['approximated_accuracy']:.1%}.",
    ]
    if results.dataset.has_votes:
        ties = int(((results.dataset.majority < 0) & (results.label >= 0)).sum())
        differing = counted(int(results.differs_from_majority.sum()), "image")
        lines.append(f"Differs from majority vote on {differing}, and settles {counted(ties, 'tie')}.")
    checked, interval, _ = audit(results)
    if interval:
        lines.append(
            f"An audit of {counted(checked, 'random image')} puts the accuracy of unreviewed labels at "
            f"{interval.estimate:.1%} (95% interval {interval.low:.1%} to {interval.high:.1%})."
        )
    if (accuracy := results.accuracy()) is not None:
        lines.append(f"Against the true labels, {accuracy:.1%} are right.")
    return lines


def summary_html(results: Results) -> str:
    doubtful = doubtful_first(results)[:12]
    sizes = np.bincount(results.label[results.label >= 0], minlength=len(results.classes))
    pictures = thumbnail_addresses(results.workspace, results.version, doubtful)
    template = jinja2.Template((app_folder() / "assets" / "summary.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(
        results=results,
        findings=findings(results),
        statuses=[(name, count, STATUS_MEANINGS[name]) for name, count in results.status_counts().items() if count],
        classes=sorted(zip(results.classes, sizes.tolist(), strict=True), key=lambda pair: -pair[1]),
        doubtful=[
            (picture, results.dataset.names[row], results.classes[results.label[row]], results.confidence[row])
            for row, picture in zip(doubtful, pictures, strict=True)
        ],
        annotators=results.annotators().head(25).dropna().to_numpy().tolist(),
        recipe=asdict(results.run.recipe),
    )
