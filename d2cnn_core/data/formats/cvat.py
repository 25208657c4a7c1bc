"""CVAT for images 1.1. Tags carry no annotator, so each file stands for one."""

import io

from defusedxml.ElementTree import ParseError, iterparse

from d2cnn_core.data import limits
from d2cnn_core.data.votes import Ballot, Reading
from d2cnn_core.errors import InputError


def read(data: bytes, name: str) -> Reading:
    ballots, depth = [], 0
    try:
        for event, element in iterparse(io.BytesIO(data), events=("start", "end")):
            depth += 1 if event == "start" else -1
            limits.NESTING.check(depth, name)
            if event == "end" and element.tag == "image" and element.get("name"):
                labels = [tag.get("label") for tag in element.findall("tag") if tag.get("label")]
                ballots.append(Ballot(element.get("name"), list(dict.fromkeys(labels))))
                element.clear()
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is not plain, valid XML: {error}. Export it again from CVAT.") from None
    if not any(ballot.labels for ballot in ballots):
        raise InputError(f'{name} has no image tags. Export it from CVAT as "CVAT for images 1.1", with tags.')
    return Reading("CVAT", ballots)
