"""The deep methods. A new one is one file here, and a line in `catalogue.METHODS`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from d2cnn_core.catalogue import METHODS

if TYPE_CHECKING:  # The evidence is read by pages that must open without torch.
    from d2cnn_core.methods.base import Method


def method_class(name: str) -> "type[Method]":
    return resolve_name(f"{__name__}.{METHODS[name].home}")
