"""The deep methods, each declared once. Nothing here loads torch, so flags and forms can list them."""

from typing import NamedTuple


class Listing(NamedTuple):
    title: str
    home: str
    """Its module and class, under `d2cnn_core.methods`."""
    tunable: bool = False
    """Whether it has α and T_max."""
    weighs_evidence: bool = False
    """Whether its target weighs the labels against the picture, so that it needs held-out heads and can overrule."""


METHODS = {
    "d2cnn-votes": Listing("D²CNN with weighed evidence", "d2cnn_votes:FusedD2CNN", tunable=True, weighs_evidence=True),
    "d2cnn": Listing("D²CNN as published", "d2cnn:D2CNN", tunable=True),
    "dcnn": Listing("DCNN", "dcnn:DCNN"),
    "cc": Listing("CC", "cc:CC"),
    "proden": Listing("PRODEN", "proden:PRODEN"),
    "crdpll": Listing("CRDPLL", "crdpll:CRDPLL"),
}
