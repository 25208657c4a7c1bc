"""The headings by which columns of labels, annotators and counts are recognised."""

import re

from d2cnn_core.data.tables.table import column_key

LIST_NAMES = ("candidates", "candidatelabels", "candidateset", "labels", "classes", "names", "tags", "options")
LABEL_NAMES = (
    *("label", "class", "candidate", "category", "species", "vote", "answer", "choice", "annotation", "tag"),
    *("response", "classname", "labelname", "truth", "truelabel"),
)
_PEOPLE = (
    "annotator",
    "worker",
    "rater",
    "labeler",
    "labeller",
    "user",
    "volunteer",
    "coder",
    "judge",
    "observer",
    "reviewer",
    "performer",
    "expert",
)
ANNOTATOR_NAMES = tuple(person + ending for person in _PEOPLE for ending in ("", "id", "name"))
COUNT_NAMES = ("count", "votes", "nvotes", "numvotes", "votecount", "n", "freq", "frequency")
CAPTION_NAMES = ("caption", "captions", "text", "description", "alttext")
_NUMBERED_ANNOTATOR = re.compile(rf"({'|'.join(_PEOPLE)}).+|(ann|label|vote|answer|reader|[arw])\d+")
_NUMBERED_CANDIDATE = re.compile(r"(candidate|cand|option|guess|choice)\d+")


def is_annotator_column(name: str) -> bool:
    key = column_key(name)
    return bool(_NUMBERED_ANNOTATOR.fullmatch(key)) and key not in ANNOTATOR_NAMES


def is_candidate_column(name: str) -> bool:
    return bool(_NUMBERED_CANDIDATE.fullmatch(column_key(name)))
