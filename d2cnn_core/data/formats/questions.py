"""A labelling tool's export may hold answers to several questions. One of them is the class."""

from collections.abc import Collection

from d2cnn_core.data.importing.options import ImportOptions
from d2cnn_core.errors import InputError
from d2cnn_core.wording import examples


def choose_question(asked: Collection[str], options: ImportOptions, file: str) -> str:
    if not asked:
        raise InputError(f"{file} holds no answers that choose a class. Export it again once images are labelled.")
    chosen = list(options.label_columns or asked)
    if len(chosen) > 1 or chosen[0] not in asked:
        raise InputError(f"{file} answers these questions: {examples(asked, 20)}. Name one with --label-column.")
    return chosen[0]
