"""Finding the file that a name in a label file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from d2cnn_core.data.images.sources import has_image_suffix
from d2cnn_core.wording import examples

_UPLOAD_PREFIX = re.compile(r"(^|[/\\])[0-9a-f]{8}-(?=[^/\\]+$)")
_UPLOAD = re.compile(r"(?:^|/)data/upload/(?:\d+/)?([^/]+)$")
_LOCAL_FILES = re.compile(r"/data/local-files/?\?d=([^&]+)")
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*/([^?#]*)", re.IGNORECASE)
_UPLOAD_SUFFIX = re.compile(r"_(?![A-Z]?[a-z]+\d*\.|[A-Z]*\d*\.)[A-Za-z0-9]{7}(?=\.\w+$)")
_ELSEWHERE = re.compile(r"[/\\~]|[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_TIES_LOOKED_AT = 4

Parts = tuple[str, ...]


def _path_of(name: str) -> str:
    """The path inside an address, or the name itself. Nothing is ever fetched."""
    found = _LOCAL_FILES.search(name) or _UPLOAD.search(name) or _ADDRESS.match(name)
    return unquote(found[1]).replace("\\", "/") if found else name


def plain_name(name: str) -> str:
    """What to call an image that has no file."""
    path = _path_of(name)
    if _UPLOAD.search(name):
        return _UPLOAD_PREFIX.sub("", path)
    return path if has_image_suffix(path) else name


def _parts(path: str) -> Parts:
    folded = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    return tuple(part for part in folded.split("/") if part not in ("", "."))


def _endings(parts: Parts) -> Iterator[Parts]:
    return (parts[start:] for start in range(len(parts)))


class Index:
    def __init__(self, spellings: Iterable[tuple[str, str]]) -> None:
        self.by_ending: dict[Parts, list[str]] = defaultdict(list)
        self.whole: dict[Parts, list[str]] = defaultdict(list)
        for spelling, file in spellings:
            self.whole[parts := _parts(spelling)].append(file)
            for ending in _endings(parts):
                self.by_ending[ending].append(file)


def _as_uploaded(file: str) -> str:
    """Label Studio stores an upload under Django's idea of a valid file name."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", file).rpartition("/")[2].strip().replace(" ", "_"))


class _Folders(NamedTuple):
    """Those that some paths mention."""

    any: set[str]
    all: set[str]

    @classmethod
    def of(cls, paths: Iterable[str]) -> "_Folders":
        folders = [set(_parts(folder)) for folder in {path.replace("\\", "/").rpartition("/")[0] for path in paths}]
        return cls(set().union(*folders), set.intersection(*folders) if folders else set())


class Matcher:
    """Tries the exact relative path, then the longest ending. A tie is reported, never broken."""

    def __init__(self, files: Sequence[str], root: str = "") -> None:
        self._files, self._exact, self._root = files, set(files), "".join(_parts(root))
        self._crossed: dict[str, str] = {}
        self._refused: dict[str, str] = {}

    @cached_property
    def _by_ending(self) -> Index:
        return Index((file, file) for file in self._files)

    @cached_property
    def _by_loose_ending(self) -> Index:
        """Files without their extension, upload prefix or percent-encoding."""
        return Index(
            (spelling, file)
            for file in self._files
            for spelling in {file.rpartition(".")[0], _UPLOAD_PREFIX.sub(r"\1", file), unquote(file)} - {file}
        )

    @cached_property
    def _by_upload_name(self) -> Index:
        return Index((_as_uploaded(file), file) for file in self._files)

    @cached_property
    def _folders(self) -> _Folders:
        return _Folders.of(self._files)

    def match(self, names: Collection[str], beside: str = "") -> dict[str, list[str]]:
        """The files that each name of one label file can mean. `beside` is that file's folder in the root."""
        matches, claims = {}, defaultdict(list)
        named_folders = cache(lambda: _Folders.of(map(_path_of, names)))
        for name in names:
            length, files = self._find(name, beside)
            if files and files[0] != name and self._contradicts(name, files, named_folders()):
                self._refused[name], files = files[0], []
            matches[name] = files
            if len(files) == 1:
                claims[files[0]].append((length, name))
        for claimants in claims.values():
            if len(claimants) > 1:
                matches.update({name: [] for name in _false_claims(claimants)})
        return matches

    def notes(self) -> list[str]:
        return [
            f"{said}: {examples([f'{name} → {file}' for name, file in pairs.items()], 2)}.{advice}"
            for pairs, said, advice in (
                (self._crossed, "Matched in a folder of another name", ""),
                (
                    self._refused,
                    "Not matched, as the file of that name is in another folder",
                    " If the folder was renamed, choose it as the images, or correct the names.",
                ),
            )
            if pairs
        ]

    def _find(self, name: str, beside: str) -> tuple[int, list[str]]:
        path = _path_of(name)
        for exact in (beside + path, path):
            if exact in self._exact:
                return exact.count("/") + 1, [exact]
        for index, spelling in self._attempts(name, path):
            for ending in _endings(_parts(beside + spelling)):
                if files := index.by_ending.get(ending):
                    whole = index.whole.get(ending, [])
                    if len(whole) == 1 and len(ending) > 1:
                        return len(ending), whole
                    # Letter case decides between files only when it is all that tells them apart.
                    same_case = [file for file in whole if f"/{path}".endswith(f"/{file}")]
                    return len(ending), same_case if len(same_case) == 1 and len(whole) == len(files) else files
        return 0, []

    def _attempts(self, name: str, path: str) -> Iterator[tuple[Index, str]]:
        spellings = dict.fromkeys((path, unquote(path), bare := _UPLOAD_PREFIX.sub(r"\1", path)))
        yield from ((self._by_ending, spelling) for spelling in spellings)
        yield from ((self._by_loose_ending, spelling) for spelling in spellings)
        if _UPLOAD.search(name):
            yield self._by_upload_name, bare
            yield self._by_upload_name, _UPLOAD_SUFFIX.sub("", bare)

    def _contradicts(self, name: str, files: list[str], named: _Folders) -> bool:
        """Whether the name puts the image in another folder than these files'.

        A folder is no contradiction where it tells nothing apart: it is a server's or another computer's, or the
        whole collection was renamed.
        """
        differing = [self._first_difference(name, file, named) for file in files[:_TIES_LOOKED_AT]]
        if not differing[0] or not all(differing):
            return False
        ours, theirs = differing[0]
        is_unrelated = (
            ours not in self._folders.any and theirs not in named.any and _unnumbered(ours) != _unnumbered(theirs)
        )
        is_renamed = ours in named.all and (theirs in self._folders.all or bool(_ELSEWHERE.match(name)))
        if is_unrelated and (is_renamed or _ADDRESS.match(name)):
            self._crossed[name] = files[0]
            return False
        return True

    def _first_difference(self, name: str, file: str, named: _Folders) -> tuple[str, str] | None:
        """The root's own name counts where the labels use it too."""
        ours, theirs = (
            _parts(_path_of(name))[-2::-1],
            (*_parts(file)[-2::-1], *[self._root] * (self._root in named.any - named.all)),
        )
        return next(((a, b) for a, b in zip(ours, theirs, strict=False) if unquote(a) != unquote(b)), None)


def _unnumbered(folder: str) -> str:
    return re.sub(r"\d+|(?<![^\W_])\w$", "", folder)


def folders_differ(first: str, second: str) -> bool:
    """Whether two names lie in other folders, as far as both say."""
    ours, theirs = (_parts(_path_of(name))[-2::-1] for name in (first, second))
    return any(a != b for a, b in zip(ours, theirs, strict=False))


def _false_claims(claimants: list[tuple[int, str]]) -> list[str]:
    """cam1/a.jpg and cam2/a.jpg are two images, so at most the one with the longer ending is the file."""
    rivals = sorted(
        {(length, _parts(_path_of(name))): (length, name) for length, name in claimants}.values(), reverse=True
    )
    return [
        name
        for length, name in claimants
        if any(folders_differ(name, rival) for _, rival in takewhile(lambda rival: rival[0] >= length, rivals))  # noqa: B023
    ]


def rows_named(images: pd.Index, names: Sequence[str]) -> np.ndarray:
    """For each name in another file, the position of its image, or -1 where it means none or several."""
    if ((rows := images.get_indexer(names)) >= 0).all():
        return rows
    matches = Matcher(images.tolist()).match(set(names) - {""})
    meant = {
        name: files[0] for name, files in matches.items() if len(files) == 1 and not folders_differ(name, files[0])
    }
    return images.get_indexer([meant.get(name, "") for name in names])
