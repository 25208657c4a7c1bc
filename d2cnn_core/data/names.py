"""How names are compared, listed in a cell, and kept from running as spreadsheet formulas."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_INVISIBLE = re.compile("[\u200b\ufeff\u00ad\u200e\u200f]")


def tidy(name: str) -> str:
    """A name without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def spelling_key(name: str) -> str:
    """Equal for two spellings of one name."""
    return tidy(unicodedata.normalize("NFKC", name)).casefold().replace("’", "'")


def join_names(names: Iterable[str]) -> str:
    return "|".join(name.replace("\\", "\\\\").replace("|", "\\|") for name in names)


def split_names(cell: str) -> list[str]:
    """The inverse of `join_names`."""
    if "\\" not in cell:
        return [part for part in cell.split("|") if part]
    return [re.sub(r"\\([\\|])", r"\1", part) for part in re.findall(r"(?:\\[\\|]|[^|])+", cell)]


def guard_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unguard_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def unused_name(name: str, taken: Iterable[str]) -> str:
    keys = set(map(spelling_key, taken))
    numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(free for free in numbered if spelling_key(free) not in keys)
