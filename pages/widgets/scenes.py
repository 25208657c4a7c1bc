"""A region within its photo: the boxes, their names, and the caption."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from d2cnn_core.data.regions.boxes import within
from d2cnn_core.data.regions.naming import BOX
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.jobs.results.pictures import photo_address
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.versions import Version
from pages.widgets.colours import MUTED, class_colour

CARD_SIDE = 480
Scene = dict[str, Any]


def scene_of(
    workspace: Workspace, version: Version, row: int, results: RunLabels | None, side: int | None = CARD_SIDE
) -> Scene | None:
    """Without `results`, it gives no label away. Without a `side`, the picture that is on screen stays."""
    dataset = version.dataset
    if not dataset.has_regions:
        return None
    regions = dataset.images.iloc[rows := dataset.rows_beside(row)]
    size, caption = regions[["photo_width", "photo_height"]].to_numpy()[0], regions["caption"].iloc[0]
    if np.isnan(size).any() or (picture := side and photo_address(workspace, version, row, side)) == "":
        return None
    boxes = [
        {"image": dataset.names[at], "own": bool(at == row), **_name(results, at)}
        | {"place": (100 * np.array(within(sides, *size)) / np.tile(size, 2)).round(2).tolist()}
        for at, sides in zip(rows, regions[BOX].to_numpy(), strict=True)
    ]
    names = np.flatnonzero(
        dataset.candidates[row, : len(dataset.classes) - dataset.allows_none] & ~dataset.is_bare[row]
    )
    return {
        "picture": picture,
        "ratio": size[0] / size[1],
        "caption": caption or ", ".join(dataset.classes[k] for k in names),
        # The small ones last, so that they lie on top.
        "boxes": sorted(
            (box for box in boxes if min(box["place"][2:]) > 0), key=lambda box: -np.prod(box["place"][2:])
        ),
    }


def _name(results: RunLabels | None, row: int) -> dict[str, Any]:
    if results is None or (label := results.label[row]) < 0:
        return {"name": "", "colour": MUTED, "sure": True}
    colour = MUTED if results.is_unnamed[row] else class_colour(label)
    return {
        "name": results.classes[label],
        "colour": colour,
        "sure": bool(results.confidence[row] >= results.run.recipe.resolved_at),
    }


def with_scenes(
    cards: list[dict[str, Any]],
    workspace: Workspace,
    version: Version,
    rows: Iterable[int],
    results: RunLabels | None,
    side: int | None = CARD_SIDE,
) -> list[dict[str, Any]]:
    return [
        card | {"scene": scene_of(workspace, version, row, results, side)}
        for card, row in zip(cards, rows, strict=True)
    ]
