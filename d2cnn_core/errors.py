"""The errors that a user can act on, and how they are put into words."""

import errno
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import starmap
from typing import Any, NamedTuple


class Choice(NamedTuple):
    """One way to settle a question, and the import options that take it."""

    description: str
    options: Mapping[str, Any]


class Message(str):
    """Words that hold in every front end. Each adds its own names for the settings and choices."""

    settings: tuple[str, ...]
    choices: tuple[Choice, ...]

    def __new__(cls, text: str, *settings: str, choices: Iterable[Choice] = ()) -> "Message":
        message = super().__new__(cls, text)
        message.settings, message.choices = settings, tuple(choices)
        return message


def worded(text: str, name: Callable[[str], str], assign: Callable[[str, Any], str], between: str = " ") -> str:
    """The text with its settings as `name` calls them, and its choices as `assign` writes them."""
    if not isinstance(text, Message):
        return text
    ways = [f"  {way.description}: {between.join(starmap(assign, way.options.items()))}" for way in text.choices]
    pointer = f" See {', '.join(map(name, text.settings))}." if text.settings else ""
    return "\n".join([text + pointer, *ways])


class _Explained(Exception):
    def __init__(self, text: str, *settings: str, choices: Iterable[Choice] = ()) -> None:
        self.message = text if isinstance(text, Message) else Message(text, *settings, choices=choices)
        super().__init__(self.message)

    def __str__(self) -> str:
        return worded(self.message, "`{}`".format, "{}={!r}".format, ", ")


class InputError(_Explained, ValueError):
    """Something the user gave cannot be used. The message says what, where, and what to do."""


class GoneError(InputError):
    """The run or project was deleted, perhaps in another window."""


class RunError(_Explained, RuntimeError):
    """Training could not go on. The message names the setting to change."""


_DISK_FULL = "The disk is full. Free some space (the workspace's cache folder is safe to delete), then try again."
_READ_ONLY = "Make it writable, or choose another place."


def explain(error: BaseException) -> str | None:
    """A message with a way forward for a failure that is no bug of ours, or None."""
    if isinstance(error, InputError | RunError):
        return error.message
    if isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error):
        return Message("The machine ran out of memory. Lower the batch size and start a new run.", "batch_size")
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _DISK_FULL
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            cause = f"No permission to use {error.filename2 or error.filename}, or another program has it open."
            return Message(f"{cause} {_READ_ONLY}", "workspace", "out")
        return str(error)
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return f"The workspace could not be written ({error}). Is its drive still there? If so: {_DISK_FULL}"
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            return Message(f"The workspace is read-only. {_READ_ONLY}", "workspace")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return (
                "A database in the workspace is damaged. Delete the workspace's cache folder; "
                "if this message stays, restore workspace.sqlite from a backup."
            )
    return None


def prefixed(lead: str, text: str) -> str:
    return Message(lead + text, *text.settings, choices=text.choices) if isinstance(text, Message) else lead + text


@contextmanager
def without_settings(advice: str) -> Iterator[None]:
    """For a file that the reading options do not apply to."""
    try:
        yield
    except InputError as error:
        if error.message.settings or error.message.choices:
            raise InputError(f"{error.message.rpartition('. ')[0] or error.message.rstrip('.')}. {advice}") from None
        raise
