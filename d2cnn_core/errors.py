"""The errors that a user can act on, and how they are put into words."""

import errno
import sqlite3


class InputError(ValueError):
    """Something the user gave cannot be used. The message says what, where, and what to do."""


class GoneError(InputError):
    """The run or project was deleted, perhaps in another window."""


class RunError(RuntimeError):
    """Training could not go on. The message names the setting to change."""


_DISK_FULL = "The disk is full. Free some space (the workspace's cache folder is safe to delete), then try again."
_READ_ONLY = "Make it writable, or choose another place (--workspace, --out)."


def explain(error: BaseException) -> str | None:
    """A message with a way forward for a failure that is no bug of ours, or None."""
    if isinstance(error, InputError | RunError):
        return str(error)
    if isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error):
        return "The machine ran out of memory. Lower the batch size (--batch-size) and start a new run."
    if isinstance(error, RuntimeError) and str(error).startswith(("Could not determine home", "Symlink loop")):
        return f"A path cannot be followed: {str(error).rstrip('.')}. Check it, or give the full path."
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _DISK_FULL
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            return f"No permission to use {error.filename}. {_READ_ONLY}"
        return str(error)
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return f"The workspace could not be written ({error}). Is its drive still there? If so: {_DISK_FULL}"
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            return f"The workspace is read-only. {_READ_ONLY}"
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return (
                "A database in the workspace is damaged. Delete the workspace's cache folder; "
                "if this message stays, restore workspace.sqlite from a backup."
            )
    return None
