"""Boxes as a file gives them, and placing them on the upright photo."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from d2cnn_core.data.images.metadata import Shape

SHARES = (1.0, 1.0)
MOST_SHARE = 1.5
"""A box in shares of its photo may overshoot the edge."""
BOX_FAULTS = _NO_AREA, _OUTSIDE = "its box has no area", "its box is outside the photo"
_LARGEST = 1e9
Sides = tuple[float, float, float, float]
"""x, y, width and height."""


class Box(NamedTuple):
    photo: str
    sides: Sides
    region: str = ""
    """Empty where the file does not name it."""
    frame: tuple[float, float] | None = None
    """The width and height of the picture that it was drawn on. None for the upright photo's own pixels."""
    turned: Literal["upright", "stored", "by its frame"] = "upright"
    """Whether that picture had had the photo's EXIF rotation applied."""
    kind: str = ""
    """The class that a detector, or the file, gave it. It only serves to choose boxes."""
    score: float = math.nan
    label: str = ""
    """A name that a person gave it."""


@dataclass
class Boxes:
    origin: str
    """What to call them in a message."""
    format: str
    found: list[Box]
    notes: list[str] = field(default_factory=list)
    usual_threshold: float = 0.2
    kinds: list[str] = field(default_factory=list)
    """Any that it could have found, besides those that it did."""

    def every_kind(self) -> list[str]:
        """The most often found first."""
        found = Counter(box.kind for box in self.found if not box.score < self.usual_threshold)
        return sorted({*self.kinds, *(box.kind for box in self.found)} - {""}, key=lambda kind: (-found[kind], kind))


def box_number(value: Any) -> float:
    number = float(value.replace(",", ".").replace("−", "-") if isinstance(value, str) else value)
    if not abs(number) < _LARGEST:
        raise ValueError(f"{value} is no number")
    return number


def around(outline: Sequence[float]) -> Sides:
    """`outline` is x, y, x, y and so on."""
    xs, ys = outline[::2], outline[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def is_upright(frame: tuple[float, float], shape: Shape) -> bool | None:
    """Whether a picture of this size was turned as the photo is shown. None where its proportions cannot tell."""
    if shape.orientation < 5 or frame[0] == frame[1] or shape.width == shape.height:
        return None
    return (frame[0] > frame[1]) == (shape.width > shape.height)


def on_upright_photo(box: Box, shape: Shape) -> Sides:
    """In its pixels. They are whole where they had to be worked out."""
    is_stored = box.turned == "stored"
    if box.frame is None or (box.frame == shape[:2] and not is_stored):
        return box.sides
    (x, y, width, height), (across, down) = box.sides, box.frame
    xs, ys = (x / across, (x + width) / across), (y / down, (y + height) / down)
    orientation = shape.orientation if is_stored else 1
    if orientation >= 5:
        xs, ys = ys, xs
    if orientation in (2, 3, 6, 7):
        xs = 1 - xs[1], 1 - xs[0]
    if orientation in (3, 4, 7, 8):
        ys = 1 - ys[1], 1 - ys[0]
    left, right, top, bottom = (*(round(at * shape.width) for at in xs), *(round(at * shape.height) for at in ys))
    return left, top, right - left, bottom - top


def within(sides: Sides, width: float, height: float) -> Sides:
    """The part inside a photo of this size. It has no area if there is none."""
    x, y, across, down = sides
    left, top = max(0, x), max(0, y)
    return left, top, min(across + x, width) - left, min(down + y, height) - top


def fault_of(sides: Sides, width: float, height: float) -> str:
    if min(sides[2:]) < 1:
        return _NO_AREA
    return _OUTSIDE if min(within(sides, width, height)[2:]) <= 0 else ""
