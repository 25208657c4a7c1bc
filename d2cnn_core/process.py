"""The whole process's memory. Only the programs that own their process change its settings, and not the API."""

import atexit
import ctypes
import gc
import platform
from functools import cache


@cache
def tune_memory() -> None:
    # Python would go through all of torch's objects many times while they load, and again at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # glibc returns large blocks to the system at once, and every step then pays to fault them in again.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)
        mallopt(top_pad, 64 << 20)


def give_back_freed_memory() -> None:
    """What a large import has left free would else stay with the process through the whole run."""
    import pyarrow

    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
