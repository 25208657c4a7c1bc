"""`d2cnn check` on a million rows, beside the released commit: python -m benchmarks.reading."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.released import both_versions
from benchmarks.reporting import seconds, show

ROWS = 1_000_000


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    random, classes = np.random.default_rng(0), np.array([f"species {letter}" for letter in "abcdefghij"])
    images, truth = np.array([f"cam{n % 50}/{n}.jpg" for n in range(ROWS)]), random.integers(10, size=ROWS)
    cast = np.where(random.random((3, ROWS)) < 0.7, truth, random.integers(10, size=(3, ROWS)))
    voters = np.char.add("w", (np.arange(ROWS) % 200).astype(str))
    long = {"image": np.repeat(images, 3)[:ROWS], "worker": voters, "label": classes[cast.T.ravel()[:ROWS]]}
    yield "one vote per row", pd.DataFrame(long)
    yield "annotator columns", pd.DataFrame({"image": images} | {f"rater{n}": classes[cast[n]] for n in range(3)})
    yield (
        "class columns",
        pd.DataFrame({"image": images} | {name: (cast == k).sum(0) for k, name in enumerate(classes)}),
    )
    lists = ["|".join(dict.fromkeys(row)) for row in classes[cast.T].tolist()]
    yield "candidate lists", pd.DataFrame({"image": images, "candidates": lists})


def main() -> None:
    times: dict[str, dict[str, float]] = {}
    with both_versions() as versions, tempfile.TemporaryDirectory() as scratch:
        for layout, table in tables():
            table.to_csv(file := Path(scratch) / "votes.csv", index=False)
            times[layout] = {}
            for name, folder in versions.items():
                command = [sys.executable, "-m", "d2cnn_core", "check", str(file), "--workspace", f"{scratch}/{name}"]
                check = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
                times[layout][name] = min(seconds(check) for _ in range(2))
    show("Seconds to check a million rows", pd.DataFrame(times).T.eval("ratio = now / released"))


if __name__ == "__main__":
    main()
