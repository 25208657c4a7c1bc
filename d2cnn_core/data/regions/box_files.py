"""Reading boxes from a table, COCO, MegaDetector's output, or YOLO's text files."""

import math
import re
from pathlib import Path
from typing import Any

import pandas as pd

from d2cnn_core.data.images.sources import ImageSource, open_source
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.regions.boxes import SHARES, Box, Boxes, Sides
from d2cnn_core.data.regions.region_tables import image_column, region_column
from d2cnn_core.data.tables.cells import as_text, is_placeholder
from d2cnn_core.data.tables.containers import decode_text, load_table
from d2cnn_core.data.tables.documents import parse_document
from d2cnn_core.data.tables.table import Table
from d2cnn_core.errors import InputError, without_settings
from d2cnn_core.paths import full_path
from d2cnn_core.wording import examples

_CORNERS = (("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
_SIZES = [
    (*corner, *size)
    for corner in (("x", "y"), ("left", "top"), ("xmin", "ymin"))
    for size in (("width", "height"), "wh")
]
_LARGEST = 1e9


def read_boxes(given: Path | pd.DataFrame) -> Boxes:
    if isinstance(given, Path):
        if not (given := full_path(given)).exists():
            raise InputError(f"The regions {given} do not exist. Give a file or a folder, or xmp, or detect.")
        if given.is_dir() or given.suffix.lower() == ".zip":
            return _from_yolo(open_source(given))
    with without_settings("Save the regions as CSV UTF-8, with the columns image, x, y, width and height."):
        if isinstance(given, Path) and given.suffix.lower() == ".json":
            document = parse_document(decode_text(given.read_bytes(), given.name)[0], given.name)
            if isinstance(document, dict) and "images" in document:
                return _from_document(document, given.name)
        return _from_table(load_table(given, ImportOptions()))


def _number(value: Any) -> float:
    if (
        not abs(number := float(value.replace(",", ".").replace("−", "-") if isinstance(value, str) else value))
        < _LARGEST
    ):
        raise ValueError(f"{value} is no number")
    return number


def _sides(values: Any) -> Sides:
    x, y, width, height = map(_number, values)
    return x, y, width, height


def _from_table(table: Table) -> Boxes:
    table.refuse_extra_cells()
    if (names := next((names for names in (*_CORNERS, *_SIZES) if table.has(*names)), None)) is None:
        raise InputError(
            f"{table.name} needs the columns x, y, width and height, or xmin, ymin, xmax and ymax. Its columns are: "
            f"{examples(table.columns, 20)}."
        )
    table.skip_rows_without(image := image_column(table))
    columns = list(map(table.position, names))
    is_empty = [all(not row[at] or is_placeholder(row[at]) for at in columns) for row in table.rows]
    table.skip({at for at, empty in enumerate(is_empty) if empty}, "without a box")
    region, score = region_column(table), table.find(["conf", "score"])
    found = []
    for at, row in enumerate(table.rows):
        try:
            x, y, across, down = _sides(row[column] for column in columns)
            sure = _number(row[score]) if score is not None and row[score] else math.nan
        except ValueError:
            listed = ", ".join(f'{table.columns[column]} "{row[column]}"' for column in (*columns, score) if column)
            raise table.error(at, f"a box needs numbers, and has {listed}.") from None
        sides = (x, y, round(across - x, 6), round(down - y, 6)) if names in _CORNERS else (x, y, across, down)
        found.append(Box(row[image], sides, "" if region is None else row[region], score=sure))
    if found and all(max(box.sides) <= 1.01 for box in found):
        table.notes.append("No number is above 1, so they were read as shares of the photo.")
        found = [box._replace(frame=SHARES) for box in found]
    return Boxes(table.name, "a table", found, table.notes)


def _from_document(document: dict[str, Any], name: str) -> Boxes:
    kind, reader = ("COCO", _from_coco) if "annotations" in document else ("MegaDetector", _from_megadetector)
    try:
        return reader(document, Boxes(name, kind, []))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name} cannot be read as {kind}: {cause}. Export it again.") from None


def _from_coco(document: dict[str, Any], boxes: Boxes) -> Boxes:
    photos = {str(photo["id"]): photo for photo in document["images"]}
    kinds = {str(kind["id"]): as_text(kind["name"]) for kind in document.get("categories") or ()}
    for entry in document["annotations"]:
        photo = photos.get(str(entry["image_id"]), {"file_name": f"image_id {entry['image_id']}"})
        frame = _number(photo.get("width") or 0), _number(photo.get("height") or 0)
        if entry.get("bbox"):  # COCO Camera Traps also has annotations of whole photos.
            boxes.found.append(
                Box(
                    *(as_text(photo["file_name"]), _sides(entry["bbox"]), as_text(entry.get("region"))),
                    *(frame if min(frame) > 0 else None, "by its frame", kinds.get(str(entry.get("category_id")), "")),
                )
            )
    return boxes


def _from_megadetector(document: dict[str, Any], boxes: Boxes) -> Boxes:
    kinds = document.get("detection_categories") or {"1": "animal", "2": "person", "3": "vehicle"}
    about = (document.get("info") or {}).get("detector_metadata") or {}
    boxes.usual_threshold = _number(about.get("typical_detection_threshold", boxes.usual_threshold))
    boxes.kinds = list(map(as_text, kinds.values()))
    for photo in document["images"]:
        for entry in photo.get("detections") or ():
            kind = as_text(kinds.get(str(entry["category"]), entry["category"]))
            boxes.found.append(
                Box(
                    as_text(photo["file"]), _sides(entry["bbox"]), frame=SHARES, kind=kind, score=_number(entry["conf"])
                )
            )
    if failed := [as_text(photo["file"]) for photo in document["images"] if photo.get("detections") is None]:
        boxes.notes.append(f"The detector failed on {examples(failed, 3)}.")
    return boxes


def _from_yolo(folder: ImageSource) -> Boxes:
    files = [file for file in folder.files if file.lower().endswith(".txt")]
    files = [file for file in files if re.search(r"(^|/)labels/", file)] or files
    found, others = [], []
    for file in files:
        lines = [line.split() for line in decode_text(folder.read(file), file)[0].splitlines()]
        if any(line and (len(line) > 1 and line[0].isdigit()) for line in lines):
            photo = re.sub(r"^(.*/)?labels/", r"\1images/", file[:-4]).removeprefix("images/")
            found += [_yolo_box(photo, line, f"{file}, line {at}") for at, line in enumerate(lines, 1) if line]
        elif any(lines):
            others.append(file)
    return Boxes(folder.root.name, "YOLO", found, [f"Not boxes: {examples(others)}."] * bool(others))


def _yolo_box(photo: str, line: list[str], where: str) -> Box:
    """A box with perhaps a confidence, or an outline's points."""
    try:
        numbers = list(map(_number, line[1:]))
    except ValueError:
        numbers = []
    if len(numbers) < 4 or (len(numbers) > 5 and len(numbers) % 2) or min(numbers[:4]) > 1.5:
        raise InputError(
            f"{where}: YOLO has a class, then centre x, centre y, width and height as shares of the photo."
        )
    if len(numbers) > 5:
        xs, ys = numbers[::2], numbers[1::2]
        return Box(photo, (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)), frame=SHARES, kind=line[0])
    x, y, width, height, score = (*numbers, math.nan)[:5]
    return Box(photo, (x - width / 2, y - height / 2, width, height), frame=SHARES, kind=line[0], score=score)
