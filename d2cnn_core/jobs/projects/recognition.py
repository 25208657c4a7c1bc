"""Finding the project that an import belongs to: the same images, and mostly the same classes."""

from collections.abc import Sequence

import numpy as np

from d2cnn_core.data.importing.assembly import Imported
from d2cnn_core.data.importing.rules import ClassRules
from d2cnn_core.data.names import spelling_key
from d2cnn_core.jobs.projects.contents import learn_contents
from d2cnn_core.jobs.projects.location import is_out_of_reach
from d2cnn_core.progress import OnProgress, silent
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.items import has_content, match_items
from d2cnn_core.workspace.projects import Project
from d2cnn_core.workspace.versions import Version


def recognise_project(workspace: Workspace, imported: Imported, report: OnProgress = silent) -> Project | None:
    """Where several fit, the one that shares the most images, and then the one with the latest answer."""
    fits = {}
    for project in workspace.projects.all():
        versions = workspace.versions.all(project.id)
        if not any(any(_same_classes(imported.dataset.classes, imported.rules, version)[0]) for version in versions):
            continue
        shared, covered = _shared_images(workspace, imported, versions[0], report)
        if shared is not None and any(_asks_the_same(imported, shared, covered, version) for version in versions):
            fits[int(shared.sum()), workspace.answers.last_action(project.id), project.id] = project
    return fits[max(fits)] if fits else None


def _shared_images(
    workspace: Workspace, imported: Imported, latest: Version, report: OnProgress
) -> tuple[np.ndarray | None, float]:
    """Which of the import's images the project has, or None if they are another set; and its share that they are."""
    contents = imported.contents
    assert contents is not None
    known = workspace.items.of_project(latest.project_id)
    if known["path"][~has_content(known)].isin(contents["path"][has_content(contents)]).any():
        learn_contents(workspace, latest, report)
        known = workspace.items.of_project(latest.project_id)
    ids, seen = match_items(known, contents), has_content(contents)
    same_place = latest.root == imported.root
    shared = (ids > 0) & seen
    if not same_place and not is_out_of_reach(latest):
        # The project's own files are there to compare with, so a name in common is not enough.
        shared &= np.isin(ids, known["id"][has_content(known)])
    mostly = 2 * shared.sum() >= min(seen.sum(), has_content(known).sum() or len(known))
    # More photos from the same folder belong too, unless they have taken the old ones' places.
    in_place_of = seen & (ids == 0) & contents["path"].isin(known["path"]).to_numpy()
    return shared if mostly or (same_place and in_place_of.sum() <= shared.sum()) else None, shared.sum() / len(known)


def _same_classes(classes: Sequence[str], rules: ClassRules, version: Version) -> tuple[list[bool], list[bool]]:
    """For each side's classes, whether the other has it, before or after merges. Ignored ones are left out."""

    def names(listed: Sequence[str], own: ClassRules, other: ClassRules) -> list[set[str]]:
        return [set(map(spelling_key, [name, *own.origins(name)])) for name in listed if other.apply(name)]

    ours, theirs = names(classes, rules, version.rules), names(version.classes, version.rules, rules)
    all_ours, all_theirs = set().union(*ours), set().union(*theirs)
    return [bool(each & all_theirs) for each in ours], [bool(each & all_ours) for each in theirs]


def _asks_the_same(imported: Imported, shared: np.ndarray, covered: float, version: Version) -> bool:
    """New images may bring new classes, and a few of the old images need not show every old class."""
    dataset = imported.dataset
    voted = dataset.votes["label"][shared[dataset.votes["row"]]].unique()
    classes = [dataset.classes[k] for k in voted] or dataset.classes
    ours, theirs = _same_classes(classes, imported.rules, version)
    return 2 * sum(ours) > len(ours) and 2 * sum(theirs) >= covered * len(theirs)
