"""Known votes, written in a layout that a seed draws."""

import csv
import io
import json
import random
from collections import Counter
from string import ascii_lowercase

CLASSES = [
    ["horse", "donkey", "mule", "zebra", "pony", "okapi", "tapir"],
    ["Möwe", "Krähe", "Specht", "Reiher", "Amsel", "Meise", "Eule"],
    ["red fox", "roe deer", "wild boar", "pine marten", "badger", "brown hare", "stoat"],
    list("0123456"),
    list("1234567"),
]
PLACEHOLDERS = ["", "", "-", "NA", "NULL", "n/a", "—", "?", "\\N", "#N/A", "."]
USUAL = {
    "image": ["image", "filename", "image_path", "File"],
    "label": ["label", "class", "species", "Answer"],
    "annotator": ["annotator", "worker_id", "rater", "User"],
    "count": ["votes", "count"],
    "list": ["labels", "candidates"],
    "person": ["annotator_{}", "rater{}", "Grader {}"],
}
REMARKS = ["too dark to be sure of it", "blurry", "ask again about this one", "partly hidden by a tree", "duplicate?"]
LAYOUTS = ["long", "wide", "counts", "tallies", "lists", "form", "map", "objects"]


class Drawn:
    def __init__(self, seed, clean):
        self.chance = chance = random.Random(seed)
        self.clean, self.neutral = clean, not clean and chance.random() < 0.6
        self.layout = chance.choice(LAYOUTS)
        self.classes = chance.choice(CLASSES)[: chance.randint(2 + clean, 7)]
        self.people = [f"w{number}" for number in range(1, chance.randint(3, 6) + 1)]
        self.truth = {f"p{n:03}.jpg": chance.choice(self.classes) for n in range(chance.choice([8, 15, 40, 120]))}
        accuracy, coverage = chance.uniform(0.6, 0.9), chance.choice([1, 1, 0.7])
        self.cast = {
            image: {
                person: label if chance.random() < accuracy else chance.choice(self.classes)
                for person in [each for each in self.people if chance.random() < coverage] or self.people[:2]
            }
            for image, label in self.truth.items()
        }
        self.votes = {image: dict(Counter(cast.values())) for image, cast in self.cast.items()}
        self.gap = "" if clean else chance.choice(PLACEHOLDERS + ["-1"] * 6 * self.classes[0].isdigit())
        self.name, self.text = getattr(self, f"_{self.layout}")()

    def _word(self):
        return "".join(self.chance.choices(ascii_lowercase, k=7))

    def _heading(self, role):
        return self._word() if self.neutral else self.chance.choice(USUAL[role])

    def _decoys(self, images):
        chance = self.chance
        cameras = {image: chance.choice(["north", "south", "ridge"]) for image in images}
        kinds = {
            "row": lambda at, image: at + 1,
            "timestamp": lambda at, image: f"2024-05-{chance.randint(10, 28)} 09:{chance.randint(10, 59)}:00",
            "seconds": lambda at, image: round(chance.uniform(0.5, 9), 2),
            "confidence": lambda at, image: chance.randint(1, 5),
            "sureness": lambda at, image: chance.choice(["high", "low"]),
            "notes": lambda at, image: chance.choice(REMARKS) if chance.random() < 0.25 else "",
            "camera": lambda at, image: cameras[image],
            "width": lambda at, image: 640,
        }
        if self.layout == "long":
            kinds["truth"] = lambda at, image: self.truth[image]
        names = [] if self.clean else chance.sample(list(kinds), chance.randint(0, 3))
        return [
            [self._word() if self.neutral else name, *(kinds[name](*row) for row in enumerate(images))]
            for name in names
        ]

    def _table(self, rows):
        """The first column names the images."""
        columns = [*zip(*rows, strict=True), *self._decoys([row[0] for row in rows[1:]])]
        if not self.clean:
            self.chance.shuffle(columns)
        return self._csv(zip(*columns, strict=True))

    def _csv(self, rows):
        csv.writer(text := io.StringIO(), delimiter=self.chance.choice(",;\t")).writerows(rows)
        return "votes.csv", text.getvalue()

    def _long(self):
        rows = [
            [image, person, cast.get(person, self.gap)] for image, cast in self.cast.items() for person in self.people
        ]
        rows = [row for row in rows if row[2]]
        if self.chance.random() < 0.5:
            self.chance.shuffle(rows)
        return self._table([list(map(self._heading, ("image", "annotator", "label"))), *rows])

    def _wide(self):
        pattern = self._heading("person") + " {}" * self.neutral
        is_named = self.neutral and self.chance.random() < 0.5
        people = [self._word() if is_named else pattern.format(at + 1) for at in range(len(self.people))]
        rows = [[image, *(cast.get(person, self.gap) for person in self.people)] for image, cast in self.cast.items()]
        return self._table([[self._heading("image"), *people], *rows])

    def _counts(self):
        rows = [[image, *(votes.get(label, 0) for label in self.classes)] for image, votes in self.votes.items()]
        return self._table([[self._heading("image"), *self.classes], *rows])

    def _tallies(self):
        rows = [[image, *entry] for image, votes in self.votes.items() for entry in votes.items()]
        return self._table([list(map(self._heading, ("image", "label", "count"))), *rows])

    def _lists(self):
        write = self.chance.choice(["|".join, json.dumps, repr])
        rows = [[image, write(list(cast.values()))] for image, cast in self.cast.items()]
        return self._table([list(map(self._heading, ("image", "list"))), *rows])

    def _form(self):
        question = self.chance.choice(["{}", "Which is it? [{}]", "{} - Which is it?", "What do you see in {}?"])
        rows = [
            [f"5/{at + 1}/2024 9:02:11", *(cast.get(person, self.gap) for cast in self.cast.values())]
            for at, person in enumerate(self.people)
        ]
        return self._csv([["Timestamp", *map(question.format, self.cast)], *rows])

    def _map(self):
        is_counted = self.chance.random() < 0.5 or (self.clean and self.classes[0].isdigit())
        return "votes.json", json.dumps(self.votes if is_counted else self.cast)

    def _objects(self):
        image, listed, person, label = map(self._heading, ("image", "list", "annotator", "label"))
        records = [
            {image: name, listed: [{person: who, label: vote} for who, vote in cast.items()]}
            for name, cast in self.cast.items()
        ]
        return "votes.json", json.dumps({self._word(): records} if self.chance.random() < 0.5 else records)
