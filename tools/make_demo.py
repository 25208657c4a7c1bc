"""Rebuild assets/demo from Fashion-MNIST: its first 6,000 images, with three synthetic wrong labels each."""

import io
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from d2cnn_core.data.synthetic import Ambiguity, make_candidates
from d2cnn_core.jobs.benchmark.images import FASHION_CLASSES, fashion_mnist
from d2cnn_core.jobs.projects.demo import DEMO_FOLDER

IMAGES = 6000


def main() -> None:
    pixels, truth = (array[:IMAGES] for array in fashion_mnist(None, Path(tempfile.gettempdir())))
    names = [f"{number:04}.png" for number in range(IMAGES)]
    with zipfile.ZipFile(DEMO_FOLDER / "images.zip", "w") as archive:
        for name, picture in zip(names, pixels, strict=True):
            buffer = io.BytesIO()
            Image.fromarray(picture[..., 0]).save(buffer, "PNG", optimize=True)
            archive.writestr(zipfile.ZipInfo(name), buffer.getvalue())
    classes = np.array(FASHION_CLASSES)
    sets = ["|".join(classes[row]) for row in make_candidates(truth, len(classes), Ambiguity(wrong=3), seed=0)]
    pd.DataFrame({"image": names, "candidates": sets}).to_csv(DEMO_FOLDER / "candidates.csv", index=False)
    pd.DataFrame({"image": names, "label": classes[truth]}).to_csv(DEMO_FOLDER / "truth.csv", index=False)


if __name__ == "__main__":
    main()
