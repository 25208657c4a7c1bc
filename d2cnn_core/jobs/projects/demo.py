"""The demo that ships with the product."""

from functools import lru_cache

import pandas as pd

from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.images.sources import open_source
from d2cnn_core.data.importing.assembly import Imported, assemble
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.importing.rules import NO_RULES, ClassRules
from d2cnn_core.jobs.projects.importing import read, store
from d2cnn_core.jobs.results.pictures import data_address
from d2cnn_core.paths import app_folder
from d2cnn_core.workspace import Workspace
from d2cnn_core.workspace.dataset_files import keep_upload
from d2cnn_core.workspace.versions import Version

DEMO_FOLDER = app_folder() / "assets" / "demo"
DEMO_NAME = "Fashion-MNIST demo"


def read_demo(workspace: Workspace, rules: ClassRules = NO_RULES) -> Imported:
    """The images are copied in, so that the workspace does not depend on where the product is installed."""
    images = keep_upload(workspace.folder, "demo.zip", (DEMO_FOLDER / "images.zip").read_bytes())
    return read([DEMO_FOLDER / "candidates.csv"], images, ImportOptions(), DEMO_FOLDER / "truth.csv", rules)


def store_demo(workspace: Workspace) -> Version:
    return store(workspace, read_demo(workspace), name=DEMO_NAME).version


@lru_cache(maxsize=1)
def demo_sample(images: int) -> tuple[Dataset, list[str]]:
    """The demo's first images, with their candidates. It touches no workspace."""
    # Enough rows to meet every class, so that each has the colour that it has in the whole demo.
    sample = assemble([pd.read_csv(DEMO_FOLDER / "candidates.csv", nrows=100)], None, ImportOptions()).dataset
    source = open_source(DEMO_FOLDER / "images.zip")
    return sample, [data_address(source.read(name)) for name in sample.names[:images]]
