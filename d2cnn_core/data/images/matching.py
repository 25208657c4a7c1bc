"""Finding the file that a name in a label file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from urllib.parse import unquote

from d2cnn_core.data.images.sources import has_image_suffix

_UPLOAD_PREFIX = re.compile(r"(^|/)[0-9a-f]{8}-(?=[^/]+$)")
_UPLOAD = re.compile(r"(?:^|/)data/upload/(?:\d+/)?([^/]+)$")
_LOCAL_FILES = re.compile(r"/data/local-files/?\?d=([^&]+)")
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*/([^?#]*)", re.IGNORECASE)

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


def _index(spellings: Iterable[tuple[str, str]]) -> dict[Parts, list[str]]:
    index = defaultdict(list)
    for spelling, file in spellings:
        for ending in _endings(_parts(spelling)):
            index[ending].append(file)
    return index


class Matcher:
    """Tries the exact relative path, then the longest ending. A tie is reported, never broken."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        self._exact = set(files)

    @cached_property
    def _by_ending(self) -> dict[Parts, list[str]]:
        return _index((file, file) for file in self._files)

    @cached_property
    def _by_loose_ending(self) -> dict[Parts, list[str]]:
        """Files without their extension, upload prefix or percent-encoding."""
        return _index(
            (spelling, file)
            for file in self._files
            for spelling in {file.rpartition(".")[0], _UPLOAD_PREFIX.sub(r"\1", file), unquote(file)} - {file}
        )

    def match(self, names: Iterable[str], beside: str = "") -> dict[str, list[str]]:
        """The files that each name of one label file can mean. `beside` is that file's folder in the root."""
        matches, claims = {}, defaultdict(list)
        for name in names:
            length, matches[name] = self._find(name, beside)
            if len(matches[name]) == 1:
                claims[matches[name][0]].append((length, name))
        for claimants in claims.values():
            if len(claimants) > 1:
                matches.update({name: [] for name in _false_claims(claimants)})
        return matches

    def _find(self, name: str, beside: str) -> tuple[int, list[str]]:
        path = _path_of(name)
        for exact in (beside + path, path):
            if exact in self._exact:
                return exact.count("/") + 1, [exact]
        spellings = dict.fromkeys((path, unquote(path), _UPLOAD_PREFIX.sub(r"\1", path)))
        for loose in (False, True):
            index = self._by_loose_ending if loose else self._by_ending
            for spelling in spellings:
                for ending in _endings(_parts(beside + spelling)):
                    if files := index.get(ending):
                        same_case = [file for file in files if f"/{path}".endswith(f"/{file}")]
                        whole = [file for file in files if len(_parts(file)) == len(ending) > 1]
                        return len(ending), whole if len(whole) == 1 else _unless_tie(same_case, files)
        return 0, []


def _unless_tie(same_case: list[str], files: list[str]) -> list[str]:
    """Letter case decides between files only when it is all that tells them apart."""
    return same_case if len(same_case) == 1 and len(set(map(_parts, files))) == 1 else files


def folders_differ(first: str, second: str) -> bool:
    """Whether two names lie in other folders, as far as both say."""
    ours, theirs = (_parts(_path_of(name))[-2::-1] for name in (first, second))
    return any(a != b for a, b in zip(ours, theirs, strict=False))


def _false_claims(claimants: list[tuple[int, str]]) -> list[str]:
    """cam1/a.jpg and cam2/a.jpg are two images, so at most the one with the longer ending is the file."""
    return [
        name
        for length, name in claimants
        if any(rival_length >= length and folders_differ(name, rival) for rival_length, rival in claimants)
    ]
