"""Plain warnings about a run that went wrong, each with the setting to change."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from d2cnn_core.catalogue import METHODS
from d2cnn_core.data.regions.naming import UNNAMED
from d2cnn_core.errors import Message
from d2cnn_core.presets import Recipe
from d2cnn_core.wording import examples


def run_warnings(
    figures: pd.DataFrame, label: np.ndarray, candidates: np.ndarray, classes: Sequence[str], recipe: Recipe
) -> list[str]:
    """`figures` runs up to the epoch that `label` comes from. Early epochs are given time to settle."""
    if len(figures) < 0.6 * recipe.epochs or recipe.is_blind:
        return []
    recipe = recipe.at(len(figures))
    warnings: list[str] = []
    sizes = candidates.sum(axis=1)
    informative = sizes < len(classes)
    expected = np.einsum("i,ij->j", (informative / sizes).astype(np.float32), candidates)
    vanished = (expected >= 5) & (np.bincount(label, minlength=len(classes)) < 0.05 * expected)
    vanished[-1] &= classes[-1] != UNNAMED
    if vanished.any():
        overrules = recipe.overrule is not False and METHODS[recipe.method].weighs_evidence
        warnings.append(
            Message(
                f"Hardly any image is labelled {examples(compress(classes, vanished))}, "
                "though it is often a candidate. "
                f"If the class does occur, lower α or T_max{', or forbid overruling' * overrules}.",
                "alpha",
                "t_max",
                *["overrule"] * overrules,
            )
        )
    covering, chance = figures["covering_rate"].iloc[-1], sizes.mean() / len(classes)
    if _locked_in(figures, recipe):
        warnings.append(
            "Early mistakes seem to have locked in: the network follows its own past predictions even where they "
            f"are not candidates. Lower {'T_max' if recipe.t_max > 3 else 'α'}, or train for more epochs."
        )
    elif informative.any() and covering - chance < 0.15 * (1 - chance):
        warnings.append(
            "The pictures predict the labels little better than chance, so the labels rest on the votes or on "
            "guesses. Check that names and files match, or try another backbone."
        )
    return warnings


def _locked_in(figures: pd.DataFrame, recipe: Recipe) -> bool:
    """In a sound run the fidelity loss keeps falling. When self-teaching takes over, it stalls or climbs."""
    if "discrimination" not in figures or (recipe.t_max <= 3 and recipe.alpha <= 0.1):
        return False
    fidelity = figures["fidelity"]
    unfitted = recipe.on_pixels and not recipe.holdout and figures["covering_rate"].iloc[-1] < 0.97
    return bool(unfitted or fidelity.iloc[-1] > 1.5 * fidelity.min())
