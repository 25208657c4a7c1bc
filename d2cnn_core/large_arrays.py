"""Going through arrays that are too large to copy, or to keep in memory."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator

import numpy as np

LARGE = 10_000_000
"""In cells."""


def chunks_of(array: np.ndarray, cells: int = 2_000_000) -> Iterator[slice]:
    """Ranges of its rows, small enough that what is computed from one takes little memory."""
    step = max(1, cells * len(array) // max(1, array.size))
    return (slice(start, start + step) for start in range(0, len(array), step))


def taken(array: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """A copy of these rows. What was read of a mapped file is let go, or all of it would come to count as memory."""
    copy = np.array(array[rows], order="C")
    if isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)
    return copy


def pieces_of(array: np.ndarray) -> Iterator[np.ndarray]:
    return (taken(array, part) for part in chunks_of(array))


def gathered(shape: tuple[int, ...], pieces: Iterable[np.ndarray]) -> np.ndarray:
    """One array of float32. A large one is mapped from a temporary file, which goes when the array does."""
    if np.prod(shape) <= LARGE:
        return np.concatenate(list(pieces), dtype=np.float32)
    with tempfile.TemporaryFile() as file:
        for piece in pieces:
            file.write(np.ascontiguousarray(piece, np.float32).data)
        file.flush()
        return np.memmap(file, np.float32, "r", shape=shape)


def row_reader(array: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For scattered rows, again and again. They are read from a mapped array's file, so that none stays in memory."""
    if not (
        isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap) and array.filename and hasattr(os, "pread")
    ):
        return array.__getitem__
    file, size, start = os.open(array.filename, os.O_RDONLY), array[0].nbytes, array.offset

    def read(rows: np.ndarray) -> np.ndarray:
        content = bytearray().join([os.pread(file, size, at) for at in (start + size * rows).tolist()])
        return np.frombuffer(content, array.dtype).reshape(len(rows), *array.shape[1:])

    weakref.finalize(read, os.close, file)
    return read
