"""The deep methods. A new one is one file, a line here, and its title in `settings.METHOD_TITLES`."""

from d2cnn_core.methods.base import Method
from d2cnn_core.methods.cc import CC
from d2cnn_core.methods.crdpll import CRDPLL
from d2cnn_core.methods.d2cnn import D2CNN
from d2cnn_core.methods.dcnn import DCNN
from d2cnn_core.methods.fusion import VoteFusion
from d2cnn_core.methods.proden import PRODEN

METHODS: dict[str, type[Method]] = {
    "d2cnn-votes": VoteFusion,
    "d2cnn": D2CNN,
    "dcnn": DCNN,
    "cc": CC,
    "proden": PRODEN,
    "crdpll": CRDPLL,
}
