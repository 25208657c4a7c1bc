"""Why an image has its label: what its votes, its picture and any answer each said."""

from typing import NamedTuple

import pandas as pd

from d2cnn_core.data.regions.naming import NamingRules
from d2cnn_core.jobs.answers.recording import answer_log
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.workspace import Workspace

_CLASSES = 4
_LEAD = 0.1
"""A source that puts one class less than this far ahead has not chosen."""


class Reasons(NamedTuple):
    sentences: list[str]
    shares: pd.DataFrame
    """The likeliest classes by their position, with a column for each source. Empty if the run left the image out."""


def reasons(workspace: Workspace, results: RunLabels, row: int) -> Reasons:
    sentences, shares = _answer(workspace, results, row), pd.DataFrame()
    if (position := results.position[row]) < 0:
        return Reasons([*sentences, "The run did not train on this image."], shares)
    if results.pinned.certain[position] >= 0:
        gone = " that has since been taken back" * bool(results.withdrawn[row])
        return Reasons([*sentences, f"The run trained with an answer{gone}, and did not weigh the votes."], shares)
    state, label = results.state[position], int((results.predicted if results.answered[row] else results.label)[row])
    given = "Weighed votes" if results.dataset.votes_of(row) else "Candidates"
    given = "Photo's names" if "absent_names" in results.figures else given
    if not results.epoch:
        sentences.append(results.describe_early())
    elif results.run.recipe.is_blind and results.dataset.predictions is None:
        sentences.append(f"There was no picture, so the {given.lower()} decided.")
    elif "by_picture" in (state.dtype.names or ()):
        columns = {given: state["by_labels"] / 255, "Picture": state["by_picture"] / 255}
        shares = pd.DataFrame(columns, state["classes"].tolist())
        sentences += _what_was_said(results, shares[given], shares["Picture"], label)
    else:
        sentences.append("This run is too old to have recorded what the picture said. Train again to see it.")
    sentences += by_rule(results, row)
    shares["Together"] = pd.Series(results.targets(row))
    weight = shares.max(axis=1) + (shares.index == label)
    return Reasons(sentences, shares.loc[weight[weight >= 0.03].nlargest(_CLASSES).index])


def by_rule(results: RunLabels, row: int) -> list[str]:
    """Where a photo's rules took a region's likeliest name from it, which would otherwise look like a fault."""
    rules = (results.dataset.naming or NamingRules())._replace(allow_none=False).describe()
    if not rules or results.answered[row] or not (chances := results.targets(row)):
        return []
    likeliest, label = max(chances, key=chances.__getitem__), int(results.label[row])
    if not results.dataset.candidates[row, likeliest] or chances[likeliest] - chances.get(label, 0) < _LEAD:
        return []
    return [f"The likelier {results.classes[likeliest]} was passed over, so that {rules}."]


def _answer(workspace: Workspace, results: RunLabels, row: int) -> list[str]:
    if not results.answered[row]:
        return []
    log = answer_log(workspace, results.run.project_id)
    own = log[(log["item"] == results.answers.items[row]) & (log["event"] == "answer")]
    who = own["who"].iloc[-1] if own["who"].nunique() == 1 and own["who"].iloc[-1] else "A person"
    label = results.classes[results.label[row]] if results.label[row] >= 0 else "none or several"
    return [f"{who} answered {label}, and an answer always wins."]


def _favourite(shares: pd.Series) -> int | None:
    first, second = shares.nlargest(2)
    return int(shares.idxmax()) if first - second >= _LEAD else None


def _what_was_said(results: RunLabels, by_labels: pd.Series, by_picture: pd.Series, label: int) -> list[str]:
    names, given = results.classes, str(by_labels.name).lower()
    voted, pictured = _favourite(by_labels), _favourite(by_picture)
    if voted == pictured == label:
        said = [f"The {given} and the picture both point to {names[label]}."]
    else:
        said = [
            f"The {given} leave it open." if voted is None else f"The {given} point to {names[voted]}.",
            "The picture is unclear." if pictured is None else f"The picture points to {names[pictured]}.",
            f"The run chose {names[label]}.",
        ]
    if results.is_in_sample:
        said.append("This network also trained on the image, so it partly echoes the labels.")
    return said
