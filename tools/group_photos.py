"""Simulated group photos: pictures tiled side by side, with captions that name most of them."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

BYSTANDERS, ABSENT = 0.2, 0.3
"""The share of tiles that no caption names, and of captions that name someone who is not there."""


class Groups(NamedTuple):
    images: Path
    candidates: Path
    regions: Path
    truth: Path


def make_groups(
    folder: Path,
    named: Mapping[str, Sequence[Image.Image]],
    bystanders: Sequence[Image.Image],
    photos: int,
    sizes: tuple[int, int] = (2, 5),
    side: int = 96,
) -> Groups:
    """No picture is used twice, so there may be fewer photos. `sizes` are the fewest and the most tiles in one."""
    random, groups = (
        np.random.default_rng(0),
        Groups(folder / "groups", *(folder / f"{name}.csv" for name in ("names", "boxes", "who"))),
    )
    groups.images.mkdir(parents=True)
    left, strangers = {name: list(pictures) for name, pictures in named.items()}, list(bystanders)
    captions, tiles = [], []
    for number in range(photos):
        size = int(random.integers(sizes[0], sizes[1] + 1))
        unnamed = int(random.binomial(size, BYSTANDERS))
        known = random.permutation([name for name in left if left[name]]).tolist()
        if len(known) < size - unnamed or len(strangers) < unnamed:
            break
        shown = random.permutation([*known[: size - unnamed], *[""] * unnamed]).tolist()
        photo, across, step = f"{number:04}.jpg", math.ceil(math.sqrt(size)), side + side // 8
        canvas = Image.new("RGB", (across * step, math.ceil(size / across) * step), "grey")
        for at, name in enumerate(shown):
            x, y = at % across * step + side // 16, at // across * step + side // 16
            canvas.paste((left[name] if name else strangers).pop().resize((side, side)), (x, y))
            tiles.append((photo, at + 1, x, y, side, side, name))
        canvas.save(groups.images / photo, quality=95)
        captions.append((photo, "|".join(sorted(known[: size - unnamed + (random.random() < ABSENT)]))))
    table = pd.DataFrame(tiles, columns=["image", "region", "x", "y", "width", "height", "label"])
    table.drop(columns="label").to_csv(groups.regions, index=False)
    table[["image", "region", "label"]].to_csv(groups.truth, index=False)
    pd.DataFrame(captions, columns=["image", "candidates"]).to_csv(groups.candidates, index=False)
    return groups


def coloured_groups(folder: Path, photos: int = 40, sizes: tuple[int, int] = (2, 3), names: int = 5) -> Groups:
    """Made of noisy squares, with a colour for each name and black for bystanders."""
    random = np.random.default_rng(0)
    colours = [(230, 40, 40), (40, 200, 40), (40, 40, 230), (230, 230, 40), (240, 240, 240)]
    colours += list(map(tuple, random.integers(60, 256, (max(0, names - len(colours)), 3)).tolist()))
    people = ["Ada", "Bo", "Cy", "Di", "Ed", *(f"Name {number}" for number in range(6, names + 1))]

    def squares(colour: tuple[int, ...], count: int) -> list[Image.Image]:
        return [
            Image.fromarray(each.clip(0, 255).astype(np.uint8))
            for each in random.normal(colour, 20, (count, 16, 16, 3))
        ]

    named = {name: squares(colour, photos) for name, colour in zip(people[:names], colours, strict=False)}
    return make_groups(folder, named, squares((15, 15, 15), photos * sizes[1]), photos, sizes, side=32)
