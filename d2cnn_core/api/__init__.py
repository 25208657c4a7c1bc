"""The Python API. It runs the same jobs as the app and the command line, so its runs open in both."""

from d2cnn_core.api.functions import clean, load, predict, projects
from d2cnn_core.api.result import Result

__all__ = ["Result", "clean", "load", "predict", "projects"]
