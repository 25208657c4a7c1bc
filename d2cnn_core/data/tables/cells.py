"""What one cell can hold: a list of labels, a number of votes, or JSON."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from d2cnn_core.data import limits
from d2cnn_core.data.names import spelling_key, split_names
from d2cnn_core.errors import InputError

NO_VOTE = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"})
_PLACEHOLDER = re.compile(
    r"[-‐‑‒–—―−_./?*…]{1,4}|\\N"
    r"|[(<\[#]?(null|nil|undefined|missing|skip|skipped|n[./] ?[ad]\.?|k\. ?a\.?|s[./]o\.?)[)>\]!]?"
    r"|#(nv|n/b|н/д)|н/д|\((blank|empty|leer|vide)\)|no (vote|answer)",
    re.IGNORECASE,
)
_TICKED = ("true", "yes", "y", "x", "✓", "✔", "wahr", "vrai", "verdadero", "ja", "oui", "sí", "si")
_UNTICKED = ("", "false", "no", "n", "falsch", "faux", "falso", "nein", "non", "none")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
_NESTED = re.compile(r"""(Counter\()?(\[\s*)?\{\s*(["'][^"']*["']|-?\d+|np\.\w+\([^()]*\))\s*:|\[\s*[\[(]\s*["'\d]""")
_TALLY = re.compile(r"\s*([^\W\d][^:=|;,()]*?)\s*(?:[:=]\s*(\d+(?:\.\d+)?)|\((\d+)\))\s*")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((.*)\)", re.DOTALL)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_NOTHING = re.compile(r"\b(null|None|nan|NaN|NA)\b")
_MARKS = ("|", ";", "\n", ",")


def parse_json(text: str, where: str) -> Any:
    if text.count("[") + text.count("{") > limits.NESTING.most:
        brackets = re.findall(r"[\[\]{}]", _JSON_STRING.sub("", text))
        limits.NESTING.check(max(accumulate(1 if mark in "[{" else -1 for mark in brackets), default=0), where)
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}.") from None


def json_names(value: Any) -> list[str]:
    """The distinct names in a JSON value that is one name or a list of them."""
    items = value if isinstance(value, list) else [value]
    return [
        name for name in dict.fromkeys(_whole(item) for item in items if isinstance(item, str | int | float)) if name
    ]


def _whole(item: object) -> str:
    """JSON can hold half a character."""
    return str(item).encode(errors="replace").decode().strip()


def json_objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_placeholder(cell: str) -> bool:
    """Whether it is what people, spreadsheets and databases write for "nothing here"."""
    return cell in NO_VOTE or bool(_PLACEHOLDER.fullmatch(cell))


def parse_number(cell: str) -> float | None:
    cell = cell.replace("−", "-")
    return number if _NUMBER.fullmatch(cell) and math.isfinite(number := float(cell.replace(",", "."))) else None


def is_nested(cell: str) -> bool:
    """Whether it holds an object, or a list of objects or of lists."""
    return bool(_NESTED.match(cell))


def parse_nested(cell: str, where: str) -> Any:
    """A value as JSON or Python writes it."""
    try:
        return parse_json(cell, where)
    except InputError as refusal:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(re.sub(r"^Counter(?=\()", "", _NUMPY_SCALAR.sub(r"\1", cell)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise refusal from None


def parse_tally(cell: str) -> dict[str, float] | None:
    """From horse:2|mule:1, or horse (2), mule (1)."""
    entries = [_TALLY.fullmatch(entry) for entry in re.split(r"[|;,]", cell)]
    tally = {entry[1]: float(entry[2] or entry[3]) for entry in entries if entry}
    return tally if len(tally) == len(entries) else None


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return _whole(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, np.ndarray | list | tuple | dict):
        return json.dumps(
            value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item), skipkeys=True
        )
    return str(value)


def parse_count(cell: str) -> float | None:
    """A number of votes, or a tick. None if the cell is neither."""
    if cell.casefold() in _TICKED + _UNTICKED or is_placeholder(cell):
        return float(cell.casefold() in _TICKED)
    try:
        count = float(cell.replace(",", "."))
    except ValueError:
        return None
    # 1,234 is a thousand in one country and little more than one in the next.
    is_ambiguous = re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell)
    return count if math.isfinite(count) and 0 <= count < 1e9 and not is_ambiguous else None


def _literal_list(cell: str) -> list[str] | None:
    """A list as JSON, Python, NumPy or R writes it."""
    if not (found := _BRACKETED.fullmatch(cell)):
        return None
    inside = _NUMPY_SCALAR.sub(r"\1", found[found.lastindex or 0])
    if not _NOTHING.sub("", _QUOTED.sub("", inside)).strip(", \n"):
        try:
            with warnings.catch_warnings(action="ignore"):
                return [name for item in _QUOTED.findall(inside) if (name := _whole(_unquote(item)))]
        except (ValueError, SyntaxError):
            return None
    if re.fullmatch(r"[-\d.,\s]+", numbers := _NOTHING.sub("", inside)):
        return [item.rstrip(".") for item in re.split(r"[,\s]+", numbers) if item]
    if "," in inside and not set("[]{}()") & set(inside):
        return [item.strip().strip("'\"") for item in inside.split(",")]
    return None


def _unquote(item: str) -> str:
    return json.loads(item) if item[0] == '"' and "\\x" not in item else ast.literal_eval(item)


def parse_lists(
    cells: Iterable[str], separator: str | None, lists_expected: bool = True, repeats: bool = False
) -> dict[str, tuple[str, ...]]:
    """The labels in each distinct cell of a column.

    A column has one main separator. Any other splits a cell only into labels that are seen elsewhere, so
    "Smith, Jo|Lee" keeps its comma. Among votes, where lists are rare, only the bar is a main separator.
    """
    literal = {cell: _literal_list(cell) for cell in set(cells)}
    if any(names and cell.startswith("[") for cell, names in literal.items()):
        # [mule] is a name, unless it stands among lists.
        literal |= {
            cell: [cell[1:-1]] for cell, names in literal.items() if names is None and re.fullmatch(r"\[.*\]", cell)
        }
    plain = [cell for cell, names in literal.items() if names is None]
    marks = _MARKS if lists_expected else _MARKS[:1]
    main = separator or next((mark for mark in marks if any(mark in cell for cell in plain)), "|")
    parsed = {cell: _split(cell, main) if names is None else names for cell, names in literal.items()}
    if separator is None:
        known = {spelling_key(name) for names in parsed.values() for name in names}
        parsed |= {cell: [part for name in parsed[cell] for part in _split_known(name, known)] for cell in plain}
    listed = {cell: tuple(filter(None, map(str.strip, names))) for cell, names in parsed.items()}
    return listed if repeats else {cell: tuple(dict.fromkeys(names)) for cell, names in listed.items()}


def _split(cell: str, separator: str) -> list[str]:
    if separator == "none":
        return [cell]
    return split_names(cell) if separator == "|" else cell.split(separator)


def _split_known(name: str, known: set[str]) -> list[str]:
    parts = [part for part in re.split(r"[;,\n]", name) if part.strip()]
    return parts if len(parts) > 1 and all(spelling_key(part) in known for part in parts) else [name]
