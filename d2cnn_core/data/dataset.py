"""A dataset: the images that the labels name, the classes, and the votes between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from d2cnn_core.data.images.matching import rows_named
from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.data.names import join_names
from d2cnn_core.data.regions.crops import Crops
from d2cnn_core.data.regions.naming import BOX, NamingRules
from d2cnn_core.data.regions.recognising import regions_meant
from d2cnn_core.data.studio import StudioProject


@dataclass(frozen=True)
class Dataset:
    images: pd.DataFrame
    """image; state (ok, missing, ambiguous or excluded); task.

    A region's image is its own name, and it also has photo, region, its box, photo_width, photo_height, caption, and
    is_numbered where its id is ours and not the file's.
    """
    votes: pd.DataFrame
    """row, label and annotator as positions (annotator -1 if unknown); count (NaN in a plain set); candidate."""
    classes: list[str]
    annotators: list[str]
    studio: Sequence[StudioProject] = ()
    features: np.ndarray | None = None
    """One vector per image, where the input brought its own."""
    has_pictures: bool = True
    is_embedded: bool = False
    """The features are an encoder's, and were joined to the images by name."""
    predictions: np.ndarray | None = None
    """images × classes, from someone else's model. NaN for an image or a class that it does not know."""
    naming: NamingRules | None = None
    """None unless the images are regions."""

    def __len__(self) -> int:
        return len(self.images)

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(self.images["image"])

    @cached_property
    def usable_rows(self) -> np.ndarray:
        """The images that have a file and were not set aside."""
        return np.flatnonzero(self.images["state"] == "ok")

    def paths(self, rows: np.ndarray) -> list[str]:
        return self.names[rows].tolist()

    @property
    def has_regions(self) -> bool:
        return self.naming is not None

    @property
    def allows_none(self) -> bool:
        """Its last class is then UNNAMED."""
        return self.naming is not None and self.naming.allow_none

    @property
    def is_joint(self) -> bool:
        """Whether what one region is bears on the others of its photo."""
        several = self.has_regions and self.photo_numbers[-1] + 1 < len(self)
        return any(self.naming or ()) or (several and not self.has_votes)

    @property
    def noun(self) -> str:
        return "region" if self.has_regions else "image"

    @cached_property
    def photo_numbers(self) -> np.ndarray:
        """They ascend, since a photo's regions lie together."""
        return pd.factorize(self.images["photo"])[0] if self.has_regions else np.arange(len(self))

    def rows_beside(self, row: int) -> np.ndarray:
        """Every region of this one's photo."""
        return np.arange(*np.searchsorted(self.photo_numbers, self.photo_numbers[row] + np.arange(2)))

    def pictures_in(self, source: ImageSource) -> ImageSource:
        """What its names are the paths of."""
        return Crops(source, self.images) if self.has_regions else source

    def identified(self, rows: np.ndarray) -> pd.DataFrame:
        """The columns by which a file names these: image, and any region."""
        if not self.has_regions:
            return pd.DataFrame({"image": self.paths(rows)})
        return self.images[["photo", "region"]].iloc[rows].rename(columns={"photo": "image"}).reset_index(drop=True)

    def rows_named(self, origin: str, names: Sequence[str], boxes: np.ndarray | None = None) -> np.ndarray:
        """For each row of another file, its row here or -1."""
        return regions_meant(self.images, origin, names, boxes) if self.has_regions else rows_named(self.names, names)

    @property
    def places(self) -> Sequence[str]:
        """What tells each from the others where there is no picture to go by: a path, and a region's box."""
        if not self.has_regions:
            return self.images["image"].array
        return [f"{photo}#{box}" for photo, *box in self.images[["photo", *BOX]].itertuples(False, None)]

    @cached_property
    def has_votes(self) -> bool:
        return bool(self.votes["count"].notna().any())

    @cached_property
    def candidates(self) -> np.ndarray:
        """images × classes. An image with no label has every class as a candidate."""
        matrix = np.zeros((len(self), len(self.classes)), dtype=bool)
        chosen = self.votes[self.votes["candidate"]]
        matrix[chosen["row"], chosen["label"]] = True
        matrix[~matrix.any(axis=1)] = True
        return matrix

    @cached_property
    def is_bare(self) -> np.ndarray:
        """The images without any label."""
        return np.bincount(self.votes["row"], minlength=len(self)) == 0

    @cached_property
    def set_sizes(self) -> np.ndarray:
        return self.candidates.sum(axis=1)

    @cached_property
    def tallies(self) -> pd.DataFrame:
        """row, label and the summed count, for real votes only."""
        real = self.votes[self.votes["count"].notna()]
        return real.groupby(["row", "label"], as_index=False)["count"].sum().round({"count": 6})

    @cached_property
    def majority(self) -> np.ndarray:
        """Each image's most voted class, or its only candidate. -1 on a tie."""
        majority = np.where(self.set_sizes == 1, self.candidates.argmax(axis=1), -1)
        tallies = self.tallies
        top = tallies[tallies["count"] == tallies.groupby("row")["count"].transform("max")]
        majority[top["row"]] = np.where(top["row"].duplicated(keep=False), -1, top["label"])
        return majority

    def listing(self, rows: np.ndarray | None = None) -> pd.DataFrame:
        """image, candidates, votes and any region with its box, written as in the export. `rows` must ascend."""
        rows = np.arange(len(self)) if rows is None else rows
        escaped = [join_names([name]) for name in self.classes]
        has_none = self.is_bare[rows] & (self.images["state"].iloc[rows] == "excluded").to_numpy()
        position, labels = np.nonzero(self.candidates[rows, : len(escaped) - self.allows_none] & ~has_none[:, None])
        tallies = self.tallies[self.tallies["row"].isin(rows)]
        votes = [f"{escaped[k]}:{count:.10g}" for k, count in zip(tallies["label"], tallies["count"], strict=True)]
        listing = pd.DataFrame(
            {
                "image": self.identified(rows)["image"],
                "candidates": _join_by_row(rows, rows[position], [escaped[label] for label in labels]),
                "votes": _join_by_row(rows, tallies["row"].to_numpy(), votes),
            }
        )
        return listing.assign(**region_columns(self.images.iloc[rows])) if self.has_regions else listing

    def votes_of(self, row: int) -> dict[int, float]:
        """One image's tallies, by class."""
        start, end = np.searchsorted(self.tallies["row"].to_numpy(), [row, row + 1])
        return dict(
            zip(*(self.tallies[name].to_numpy()[start:end].tolist() for name in ("label", "count")), strict=True)
        )


def region_columns(regions: pd.DataFrame) -> pd.DataFrame:
    """region and its box, in whole numbers where it has no others."""
    return regions[["region"]].assign(**regions[BOX].convert_dtypes()).reset_index(drop=True)


def _join_by_row(rows: np.ndarray, owners: np.ndarray, texts: list[str]) -> list[str]:
    starts, ends = (np.searchsorted(owners, rows, side).tolist() for side in ("left", "right"))
    return ["|".join(texts[start:end]) for start, end in zip(starts, ends, strict=True)]
