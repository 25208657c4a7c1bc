"""Each case of samples/readings/cases.toml, through `d2cnn check`."""

import tomllib

import pytest
from PIL import Image

from tests.helpers import SAMPLES, read_csv, write

FOLDER = SAMPLES / "readings"
CASES = tomllib.loads((FOLDER / "cases.toml").read_text("utf-8"))["case"]


def tally(cell):
    entries = (entry.partition(":") for entry in cell.removeprefix("'").split("|") if entry)
    return {label: float(count or 1) for label, _, count in entries}


def says(text, words):
    return all(any(way.casefold() in text.casefold() for way in word.split("|")) for word in words)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_it_is_read_right_or_asked_about(case, d2cnn):
    for shade, name in enumerate(case.get("images", [])):
        Image.new("L", (8, 8), 20 * shade).save(write(f"photos/{name}", ""))
    labels = [FOLDER / file for file in case["files"]] or ["photos"]
    images = ["--images", "photos"] if case["files"] and "images" in case else []

    def check(*more):
        done = d2cnn("check", *labels, *images, *case.get("flags", []), *more, "--out", "out.csv", status=None)
        text = done.out + done.err
        for file in case["files"]:
            text = text.replace(file.rpartition("/")[2], "FILE")
        return done.status, text

    code, said = check()
    if code == 2 and "may_ask" in case:
        assert says(said, case["may_ask"])
        code, more = check(*case["then"])
        said += more
    if code == 2 and "refused" in case:
        assert says(said, case["refused"])
        return
    assert code == 0, said
    assert says(said, case.get("mentions", []))
    column = "votes" if "votes" in case else "candidates"
    found = {
        row["image"] if "images" in case else row["image"].rpartition("/")[2]: tally(row[column] or row["candidates"])
        for row in read_csv("out.csv").to_dict("records")
    }
    assert found == {image: tally(cell) for image, cell in case[column].items()}
