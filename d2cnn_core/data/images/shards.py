"""Parquet files with the images inside, as Hugging Face datasets saves them."""

import io
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from d2cnn_core.data import limits
from d2cnn_core.data.images.sources import Folder, ImageSource, has_image_suffix
from d2cnn_core.errors import InputError
from d2cnn_core.wording import examples


def _picture_columns(schema: pa.Schema) -> list[str]:
    return [each.name for each in schema if pa.types.is_struct(each.type) and {"bytes", "path"} <= {*each.type.names}]


def find_shards(root: Path) -> list[Path]:
    """Those in a folder without loose images, or the file itself."""
    if root.is_dir() and not any(next(root.glob(f"{depth}*.parquet"), None) for depth in ("", "*/", "*/*/")):
        return []
    files = Folder(root).files if root.is_dir() else []
    paths = [root] if root.is_file() else [root / file for file in files]
    shards = []
    for path in paths:
        with suppress(pa.ArrowException, OSError, ValueError):  # A damaged one is reported by whatever reads it next.
            if path.suffix.lower() in (".parquet", ".pq") and _picture_columns(pq.read_schema(path)):
                shards.append(path)
    # A dataset's folder may hold a picture or two for its card.
    return shards if sum(map(has_image_suffix, files)) < 10 else []


@contextmanager
def _opened(shard: Path) -> Iterator[tuple[pq.ParquetFile, str]]:
    """The file, and its column of pictures."""
    try:
        with pq.ParquetFile(shard) as file:
            if len(columns := _picture_columns(file.schema_arrow)) != 1:
                raise InputError(f"{shard.name} has several columns of images ({examples(columns)}). Keep one.")
            yield file, columns[0]
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{shard.name} is not a whole Parquet file ({error}). Save it again.") from None


class Shards(ImageSource):
    def __init__(self, root: Path, shards: list[Path]) -> None:
        super().__init__(root)
        self._shards, self._lock = shards, threading.Lock()
        self._groups: dict[tuple[Path, int], pa.ChunkedArray] = {}

    @cached_property
    def _places(self) -> dict[str, tuple[Path, int, int]]:
        """Each image's shard, row group and row there, by its file name or path if those tell all apart."""
        paths: list[str] = []
        numbered: list[str] = []
        places: list[tuple[Path, int, int]] = []
        for shard in self._shards:
            with _opened(shard) as (file, column):
                limits.ROWS.check(len(places) + file.metadata.num_rows, shard.name)
                own = file.read([f"{column}.path"]).flatten().column(0).to_pylist()
                sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            places += [(shard, group, row) for group, size in enumerate(sizes) for row in range(size)]
            stem = (
                shard.relative_to(self.root if self.root.is_dir() else shard.parent).as_posix().removesuffix(".parquet")
            )
            suffix = self._suffix(shard) if own else ""
            numbered += [f"{stem}/{row}{suffix}" for row in range(len(own))]
            paths += ["/".join(re.findall(r"[^/\\]*[^/\\.\s][^/\\]*", str(path or ""))) for path in own]
        ways = ([path.rpartition("/")[2] for path in paths], paths, numbered)
        names = next(way for way in ways if all(map(has_image_suffix, way)) and len(set(way)) == len(way))
        return dict(zip(names, places, strict=True))

    def _suffix(self, shard: Path) -> str:
        with suppress(OSError, ValueError):
            return ".png" if Image.open(io.BytesIO(self._bytes(shard, 0, 0))).format == "PNG" else ".jpg"
        return ".jpg"

    @cached_property
    def files(self) -> list[str]:
        return sorted(self._places)

    def _place(self, path: str) -> tuple[Path, int, int]:
        if path not in self._places:
            raise FileNotFoundError("it is not in the Parquet files")
        return self._places[path]

    def stamp(self, path: str) -> str:
        shard, group, row = self._place(path)
        return f"{shard.stat().st_size}:{shard.stat().st_mtime_ns}:{group}:{row}"

    def read(self, path: str) -> bytes:
        return self._bytes(*self._place(path))

    def _bytes(self, shard: Path, group: int, row: int) -> bytes:
        """A row group can only be read whole, so the last two are kept."""
        with self._lock:
            if (shard, group) not in self._groups:
                with _opened(shard) as (file, column):
                    pictures = file.read_row_group(group, [f"{column}.bytes"]).flatten().column(0)
                self._groups = dict([*self._groups.items()][-1:]) | {(shard, group): pictures}
            data = self._groups[shard, group][row].as_py()
        if not isinstance(data, bytes):
            raise OSError("the Parquet file holds only its path, so give the folder of images too")
        return data

    def labels(self) -> pd.DataFrame:
        """The other columns, beside each image's name. Numbered classes get the names that the metadata gives."""
        frames = []
        for shard in self._shards:
            with _opened(shard) as (file, column):
                table = file.read([name for name in file.schema_arrow.names if name != column])
                table.validate(full=True)
                frame, described = table.to_pandas(ignore_metadata=True), (file.schema_arrow.metadata or {})
                features = json.loads(described.get(b"huggingface", "{}")).get("info", {}).get("features", {})
                frames.append(
                    frame.assign(**{name: [_named(cell, features.get(name)) for cell in frame[name]] for name in frame})
                )
        frame = pd.concat(frames, ignore_index=True)
        return frame.rename(columns={"image": "other image"}).assign(image=list(self._places))


def _named(value: Any, feature: Any) -> Any:
    """A ClassLabel, or a list of them. -1 is no label."""
    inner = next(iter(feature), None) if isinstance(feature, list) else (feature or {}).get("feature")
    if inner and pd.api.types.is_list_like(value):
        return [name for each in value if (name := _named(each, inner)) is not None]
    if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and pd.api.types.is_number(value):
        return feature["names"][int(value)] if 0 <= value < len(feature["names"]) else None
    return value
