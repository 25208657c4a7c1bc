"""The deep methods. A new one is one file here, and a line in `catalogue.METHODS`."""

from pkgutil import resolve_name

from d2cnn_core.catalogue import METHODS
from d2cnn_core.methods.base import Method


def method_class(name: str) -> type[Method]:
    return resolve_name(f"{__name__}.{METHODS[name].home}")
