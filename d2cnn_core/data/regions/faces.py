"""The Metadata Working Group's regions, as photo managers keep faces in a photo or its sidecar."""

from collections.abc import Sequence
from contextlib import suppress
from xml.etree.ElementTree import Element

from d2cnn_core.data.images.decoding import UnreadableImage
from d2cnn_core.data.images.metadata import TagReader, Tags, local_name, shape_of, xmp_elements, xmp_values
from d2cnn_core.data.images.sources import ImageSource
from d2cnn_core.data.regions.boxes import SHARES, Box, Boxes, is_upright
from d2cnn_core.wording import examples

_NO_SUBJECTS = {"Focus", "BarCode"}
_NO_NAMES = {"unknown", "unnamed", "unconfirmed", "ignored", "?"}


def read_faces(source: ImageSource, photos: Sequence[str]) -> Boxes:
    tags_of, found = TagReader(source), []
    for photo in photos:
        if (regions := _regions(tags_of(photo))) is not None:
            frame = _numbers(xmp_elements(regions, "AppliedToDimensions"), "wh")
            # The standard draws on the photo as it is stored. Some programs do not, as the size they name shows.
            upright = None
            with suppress(UnreadableImage):
                upright = is_upright((frame[0], frame[1]), shape_of(source, photo))
            for entry in _entries(regions):
                areas = xmp_elements(entry, "Area")
                x, y, width, height = _numbers(areas, "xywh")
                in_pixels = min(frame) > 0 and any("pixel" in xmp_values(area, "unit") for area in areas)
                found.append(
                    Box(
                        *(photo, (x - width / 2, y - height / 2, width, height), ""),
                        *((frame[0], frame[1]) if in_pixels else SHARES, "upright" if upright else "stored"),
                        kind=_first(entry, "Type"),
                        label=_name(entry),
                    )
                )
    notes = [f"The tags of {examples(tags_of.damaged, 3)} cannot be read."] * bool(tags_of.damaged)
    return Boxes("The photos", "XMP regions", found, notes)


def face_names(tags: Tags) -> list[str]:
    regions = _regions(tags)
    return [] if regions is None else list(filter(None, map(_name, _entries(regions))))


def _name(entry: Element) -> str:
    return "" if (name := _first(entry, "Name")).casefold() in _NO_NAMES else name


def _regions(tags: Tags) -> Element | None:
    every = (regions for packet in tags.xmp for regions in xmp_elements(packet, "Regions"))
    return next((regions for regions in every if xmp_elements(regions, "RegionList")), None)


def _entries(regions: Element) -> list[Element]:
    entries = (
        entry for bag in xmp_elements(regions, "RegionList")[0] for entry in bag if local_name(entry.tag) == "li"
    )
    return [entry for entry in entries if _first(entry, "Type") not in _NO_SUBJECTS]


def _first(within: Element, name: str) -> str:
    return next(iter(xmp_values(within, name)), "")


def _numbers(elements: list[Element], names: str) -> list[float]:
    """0 for what is missing or no number, which leaves a box that is reported for having no area."""
    numbers = [0.0] * len(names)
    for at, name in enumerate(names):
        with suppress(ValueError, IndexError):
            if abs(number := float(_first(elements[0], name).replace(",", "."))) < 1e9:
                numbers[at] = number
    return numbers
