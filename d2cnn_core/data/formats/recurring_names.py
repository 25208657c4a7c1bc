"""Proposing classes: the names that recur in captions."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

_MOST = 200
_WORD = re.compile(r"[^\W\d_]\.(?!\w)|[^\W\d_]+(?:[-'’][^\W\d_]+)*|\S")
_PARTICLES = {"al", "bin", "da", "de", "del", "der", "di", "du", "el", "la", "le", "van", "von"}
_NO_NAMES = {
    *("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
    *("january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november"),
    *("december", "mr", "mrs", "ms", "dr", "sir", "president", "prime", "minister", "senator", "secretary", "mayor"),
    *("chancellor", "governor", "coach", "actor", "actress", "singer", "photo", "photos", "image", "images", "file"),
    *("picture", "left", "right", "centre", "center", "reuters", "ap", "afp", "getty"),
}


class Recurring(NamedTuple):
    spellings: list[str]
    """The fullest first, and then its shorter forms."""
    captions: int


def recurring_names(captions: Sequence[str]) -> list[Recurring]:
    """Runs of capitalised words or, where captions hardly have any, the words that carry meaning."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    texts = [[re.sub(r"['’]s$", "", word) for word in _WORD.findall(caption)] for caption in captions]
    written, plain = Counter(word for words in texts for word in words), _NO_NAMES | ENGLISH_STOP_WORDS

    def is_name(word: str) -> bool:
        return word[0].isupper() and word.lower() not in plain and written[word.lower()] <= written[word] / 4

    found = [set(_runs(words, list(map(is_name, words)))) for words in texts]
    proposed = _recurring(found, _full_names(found))
    names = {spelling for each in proposed for spelling in each.spellings}
    if len(proposed) > 1 and 2 * sum(not names.isdisjoint(each) for each in found) >= len(found):
        return proposed
    found = _terms([[word.lower() for word in words] for words in texts], ENGLISH_STOP_WORDS)
    every = set().union(*found)
    return _recurring(found, {word + end: word for word in sorted(every) for end in ("s", "es") if word + end in every})


def _terms(texts: list[list[str]], plain: Collection[str]) -> list[set[str]]:
    """The words of each text, with those joined that hardly ever stand apart."""
    words, pairs = Counter(chain(*texts)), Counter(chain(*map(pairwise, texts)))
    found = []
    for text in texts:
        terms = [""]
        for before, word in pairwise(["", *text]):
            if len(word) < 2 or word in plain:
                terms.append("")
            elif terms[-1] and pairs[before, word] >= 0.9 * max(2, words[before], words[word]):
                terms[-1] += f" {word}"
            else:
                terms.append(word)
        found.append(set(terms) - {""})
    return found


def _runs(words: list[str], is_name: list[bool]) -> Iterator[str]:
    run: list[str] = []
    for word, counts, goes_on in zip([*words, "."], [*is_name, False], [*is_name[1:], False, False], strict=False):
        if counts or (run and goes_on and word in _PARTICLES):
            run.append(word)
        elif run:
            if len(name := " ".join(run)) > 2:
                yield name
            run = []


def _full_names(found: list[set[str]]) -> dict[str, str]:
    """For each name that ends only one longer name, that one."""
    sizes, longer = Counter(name for names in found for name in names), defaultdict(list)
    for name in (name for name, size in sizes.items() if size > 1):
        for space in re.finditer(" ", name):
            longer[name[space.end() :]].append(name)
    return {short: full[0] for short, full in longer.items() if len(full) == 1 and short in sizes}


def _recurring(found: list[set[str]], same: dict[str, str]) -> list[Recurring]:
    sizes = Counter(name for names in found for name in {same.get(name, name) for name in names})
    least = 2 if len(found) < 200 else 3
    usual = sorted((name for name, size in sizes.items() if size >= least), key=lambda name: (-sizes[name], name))
    return [
        Recurring([name, *sorted(short for short, full in same.items() if full == name)], sizes[name])
        for name in usual[:_MOST]
    ]
