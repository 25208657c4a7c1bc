"""From label files to a dataset: read each, match names to files, merge, tidy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from d2cnn_core.data import limits
from d2cnn_core.data.dataset import Dataset
from d2cnn_core.data.formats import Labels, read_labels
from d2cnn_core.data.images.matching import Matcher, plain_name
from d2cnn_core.data.images.sources import ImageSource, has_image_suffix
from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.data.importing.rules import NO_RULES, ClassRules
from d2cnn_core.data.importing.tidying import tidy_votes
from d2cnn_core.data.votes import Ballot, Reading, votes_table
from d2cnn_core.errors import InputError
from d2cnn_core.wording import counted, examples


@dataclass(frozen=True)
class Imported:
    """A dataset as it was read, and what the report needs to say about how it came about."""

    dataset: Dataset
    source: ImageSource | None
    readings: dict[str, Reading]
    notes: list[str]
    ties: dict[str, list[str]]
    unlabelled: list[str]
    labels: list[Path]
    other_files: list[Path]
    """Whatever else was read for it, such as a list of classes."""
    rules: ClassRules
    gold: pd.DataFrame
    """image, label and annotator, where the labelling tool marks one label as trusted."""
    truth: np.ndarray | None = None
    contents: pd.DataFrame | None = None
    """What each image holds, once its file has been looked at: path, checksum, picture, and any problem."""

    @property
    def root(self) -> Path:
        """Where the images, or the features, are."""
        return self.source.root if self.source else self.labels[0]

    @property
    def inputs(self) -> list[Path]:
        return [*self.labels, *self.other_files, *([self.source.root] if self.source else [])]


def assemble(
    labels: Sequence[Labels], source: ImageSource | None, options: ImportOptions, inherited: ClassRules = NO_RULES
) -> Imported:
    files = _distinct_names(labels)
    readings = {name: read_labels(file, options) for name, file in files.items()}
    notes = [f"{name}: {note}" for name, reading in readings.items() for note in reading.notes]
    features = next((reading.features for reading in readings.values() if reading.features is not None), None)
    if features is not None and (len(readings) > 1 or source):
        raise InputError("A .mat file brings its own features. Give it alone, without images or other labels.")

    matcher = Matcher(source.images) if source else None
    ties: dict[str, list[str]] = {}
    tables = {}
    for name, reading in readings.items():
        table = votes_table(reading.ballots)
        reading.ballots = []  # The table holds them now, in far less memory.
        tables[name] = _locate(table, matcher, _folder_within(files[name], source), ties)
    votes = tidy_votes(_merge(tables, readings), options, inherited, notes)

    gold = _gold(votes, notes)

    named = set(votes["image"].unique()).union(*ties.values())
    unlabelled = [path for path in source.images if path not in named and has_image_suffix(path)] if source else []
    if options.include_unlabelled and unlabelled:
        votes = pd.concat([votes, votes_table([Ballot(path, ()) for path in unlabelled]).assign(state="ok")])
    if source and source.outside:
        notes.append(f"Passed over, as they lead outside the images: {examples(source.outside)}.")
    control = next((reading.studio_control for reading in readings.values() if reading.studio_control), {})
    paths = [file for file in files.values() if isinstance(file, Path)]
    class_list = [options.classes.resolve()] if isinstance(options.classes, Path) else []
    dataset, rules = _index(votes, options.min_share, control, features), inherited.then(ClassRules.of(options))
    return Imported(dataset, source, readings, notes, ties, unlabelled, paths, class_list, rules, gold)


def _gold(votes: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    gold = votes.loc[votes["gold"] & (votes["label"] != ""), ["image", "label", "annotator"]].drop_duplicates(
        ["image", "label"]
    )
    if (several := gold["image"].duplicated(keep=False)).any():
        notes.append(
            f"Gold labels that name several classes count only as votes: {examples(gold['image'][several].unique())}."
        )
    if not several.all():
        notes.append(f"Marked as gold, and so taken as answers: {counted(int((~several).sum()), 'label')}.")
    return gold[~several]


def _distinct_names(labels: Sequence[Labels]) -> dict[str, Labels]:
    """Name each file by as little of its path as tells it from the others. A file given twice counts once."""
    if not labels:
        raise InputError("Give at least one label file.")
    paths = list(dict.fromkeys(file.expanduser().resolve() for file in labels if isinstance(file, Path)))
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    frames = [frame for frame in labels if not isinstance(frame, Path)]
    return {"/".join(path.parts[-depth:]): path for path in paths} | {
        f"table {number}": frame for number, frame in enumerate(frames, 1)
    }


def _folder_within(file: Labels, source: ImageSource | None) -> str:
    if source and isinstance(file, Path):
        folder = file if file.is_dir() else file.parent
        if source.root in folder.parents:
            return folder.relative_to(source.root).as_posix() + "/"
    return ""


def _locate(table: pd.DataFrame, matcher: Matcher | None, beside: str, ties: dict[str, list[str]]) -> pd.DataFrame:
    """Replace each name by its file's path, and record whether there is one."""
    codes, names = pd.factorize(table["image"])
    if matcher is None:
        return table.assign(image=pd.Index([plain_name(name) for name in names])[codes], state="ok")
    matches = matcher.match(names, beside)
    ties.update({plain_name(name): files for name, files in matches.items() if len(files) > 1})
    paths = [files[0] if len(files) == 1 else plain_name(name) for name, files in matches.items()]
    states = [("missing", "ok", "ambiguous")[min(len(files), 2)] for files in matches.values()]
    return table.assign(image=pd.Index(paths)[codes], state=pd.Index(states)[codes])


def _merge(tables: dict[str, pd.DataFrame], readings: dict[str, Reading]) -> pd.DataFrame:
    if len(tables) == 1:
        return next(iter(tables.values()))
    overlap = pd.concat([table["image"].drop_duplicates() for table in tables.values()]).duplicated().any()
    ballots_so_far = 0
    for name, table in tables.items():
        if readings[name].local_annotators:
            numbered = table["annotator"].str.fullmatch(r"[\d.]+")
            table.loc[numbered, "annotator"] = name + " #" + table.loc[numbered, "annotator"]
        if overlap and table["count"].isna().all():
            # Plain lists about the same images are one annotator each.
            table["annotator"] = name
            table["count"] = 1 / table.groupby("ballot")["label"].transform("size")
        table["ballot"] += ballots_so_far
        ballots_so_far = table["ballot"].max() + 1
    return pd.concat(tables.values(), ignore_index=True)


def _natural_order(name: str) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())], name


def _index(votes: pd.DataFrame, min_share: float, control: dict[str, str], features: np.ndarray | None) -> Dataset:
    votes = votes.assign(row=pd.factorize(votes["image"])[0], task=votes["task"].where(votes["task"] != ""))
    images = votes.groupby("row").agg(
        image=("image", "first"), state=("state", "first"), task=("task", "first"), set_aside=("set_aside", "any")
    )
    images = images.assign(state=images["state"].mask(images["set_aside"], "excluded"), task=images["task"].fillna(""))
    votes = votes[(votes["label"] != "") & (votes["count"] != 0)]
    if votes.empty:
        raise InputError("No image has a label. Check the label column (--label-column).")
    distinct = votes["label"].unique()
    limits.CLASSES.check(len(distinct), f"The label column, with {counted(len(distinct), 'different name')},")
    classes = sorted(distinct, key=_natural_order)
    annotators = sorted(set(votes["annotator"].unique()) - {""}, key=_natural_order)
    table = pd.DataFrame(
        {
            "row": votes["row"].to_numpy(np.int32),
            "label": pd.Index(classes).get_indexer(votes["label"]).astype(np.int32),
            "annotator": pd.Index(annotators, dtype=str).get_indexer(votes["annotator"]).astype(np.int32),
            "count": votes["count"].to_numpy(),
        }
    )
    table["candidate"] = _reaches_share(table, min_share) if min_share else True
    images = images[["image", "state", "task"]].reset_index(drop=True)
    return Dataset(images, table, classes, annotators, control, features)


def _reaches_share(votes: pd.DataFrame, min_share: float) -> pd.Series:
    """An image's most voted labels always stay candidates, as do those of a plain set."""
    tally = votes.groupby(["row", "label"])["count"].transform("sum")
    needed = np.minimum(
        min_share * votes.groupby("row")["count"].transform("sum"), tally.groupby(votes["row"]).transform("max")
    )
    return (tally >= needed - 1e-9) | votes["count"].isna()
