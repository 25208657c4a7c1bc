"""A folder or a ZIP of images, read in place. Only listed files can be opened, so no name leads outside."""

import io
import os
import threading
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import Image

from d2cnn_core.data import limits
from d2cnn_core.data.images.decoding import HEIC_SUFFIXES, UnreadableImage, decode
from d2cnn_core.errors import InputError
from d2cnn_core.files import content_hash
from d2cnn_core.paths import full_path

_NOT_PICTURES = {".pdf", ".eps", ".ps", ".h5", ".hdf", ".mpg", ".mpeg", ".bufr", ".grib"}
_SYSTEM_FOLDERS = {
    *("__macosx", "$recycle.bin", "recycler", "system volume information", "lost+found"),
    *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb", "__thumb"),
}
IMAGE_SUFFIXES = frozenset((set(Image.registered_extensions()) - _NOT_PICTURES) | HEIC_SUFFIXES)


def has_image_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def _is_clutter(part: str) -> bool:
    return part.startswith(".") or part.lower() in _SYSTEM_FOLDERS


class ImageSource(ABC):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.outside: list[str] = []
        """Links and entries that point out of the root, and were passed over."""

    @property
    @abstractmethod
    def files(self) -> list[str]:
        """Every file's relative path, with /."""

    @abstractmethod
    def stamp(self, path: str) -> str:
        """Something that changes when the file does."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    def open(self, path: str) -> IO[bytes]:
        return io.BytesIO(self.read(path))

    def checksum(self, path: str) -> str:
        return content_hash(self.read(path))

    def file_of(self, path: str) -> str:
        """Several pictures may be cut from one file."""
        return path

    def name_of_copy(self, path: str) -> str:
        """A name that suits what `read` gives."""
        return path

    def pictures(self, paths: Sequence[str], longest_side: int) -> Iterator[Image.Image | UnreadableImage]:
        """Those of one file, upright and shrunk to fit. A fault of the file itself is raised."""
        return (decode(self.read(path), path, longest_side) for path in paths)

    def picture(self, path: str, longest_side: int) -> Image.Image:
        if isinstance(picture := next(self.pictures([path], longest_side)), UnreadableImage):
            raise picture
        return picture

    @cached_property
    def images(self) -> list[str]:
        return [path for path in self.files if has_image_suffix(path) or not PurePosixPath(path).suffix]


class Folder(ImageSource):
    @cached_property
    def files(self) -> list[str]:
        found, pending = [], [""]
        while pending:
            prefix = pending.pop()
            # A folder inside that may not be read is passed over.
            with suppress(*[PermissionError] * bool(prefix)), os.scandir(self.root / prefix) as entries:
                for entry in entries:
                    if _is_clutter(entry.name):
                        continue
                    if entry.is_symlink() and not self._is_inside(Path(entry.path)):
                        self.outside.append(prefix + entry.name)
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{entry.name}/")
                    elif entry.is_file() and not any("\udc80" <= letter <= "\udcff" for letter in entry.name):
                        found.append(prefix + entry.name)
        return sorted(found)

    def _is_inside(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def stamp(self, path: str) -> str:
        status = (self.root / path).stat()
        return f"{status.st_size}:{status.st_mtime_ns}"

    def open(self, path: str) -> IO[bytes]:
        if not self._is_inside(self.root / path):
            raise OSError("it links to a file outside the image folder")
        return (self.root / path).open("rb")

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()


def open_zip(path: Path) -> zipfile.ZipFile:
    """Open an archive whose size is within the limits."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(f"{path.name} is not a whole ZIP archive ({error}). Save or copy it again.") from None
    entries = archive.infolist()
    limits.ZIP_ENTRIES.check(len(entries), path.name)
    limits.ZIP_BYTES.check(sum(entry.file_size for entry in entries), path.name)
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path.name} has a password. Unpack it and choose the folder.")
    return archive


class Archive(ImageSource):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._archive = open_zip(root)
        self._lock = threading.Lock()
        self._entries: dict[str, zipfile.ZipInfo] = {}
        for entry in self._archive.infolist():
            path = PurePosixPath(_entry_name(entry).replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts or str(path)[1:3] == ":/":
                self.outside.append(str(path))
            elif entry.filename and not entry.is_dir() and not any(map(_is_clutter, path.parts)):
                self._entries[str(path)] = entry

    @cached_property
    def files(self) -> list[str]:
        return sorted(self._entries)

    def _entry(self, path: str) -> zipfile.ZipInfo:
        if path not in self._entries:
            raise FileNotFoundError("it is not in the archive")
        return self._entries[path]

    def stamp(self, path: str) -> str:
        entry = self._entry(path)
        return f"{entry.file_size}:{entry.CRC}"

    def read(self, path: str) -> bytes:
        entry = self._entry(path)
        limits.ZIP_ENTRY_BYTES.check(entry.file_size, path)
        try:
            with self._lock, self._archive.open(entry) as file:
                return file.read(entry.file_size)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
            raise OSError(f"the archive is damaged ({error})") from None


def _entry_name(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 names without setting the flag that says so."""
    try:
        return entry.filename if entry.flag_bits & 0x800 else entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def open_source(root: Path) -> ImageSource:
    from d2cnn_core.data.images.shards import Shards, find_shards

    if shards := find_shards(root := full_path(root)):
        return Shards(root, shards)
    if root.is_dir():
        return Folder(root)
    if not root.exists():
        raise InputError(f"The image folder {root} does not exist. Check the path.")
    if root.suffix.lower() != ".zip" and not zipfile.is_zipfile(root):
        raise InputError(f"{root} is neither a folder nor a ZIP. Choose the folder that holds the images.")
    return Archive(root)
