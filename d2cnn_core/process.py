"""Settings of the whole process, for the programs that own theirs. The Python API leaves them alone."""

import ctypes
import platform
from functools import cache


@cache
def keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, and every step then pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)
        mallopt(top_pad, 64 << 20)
