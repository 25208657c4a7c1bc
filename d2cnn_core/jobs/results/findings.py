"""A run in a few sentences."""

from d2cnn_core.jobs.results.audit import audit
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.wording import counted

IN_SAMPLE = "This network trained on the images that it judges, so its confidence is in-sample, and may be too high."


def findings(results: RunLabels) -> list[str]:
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
