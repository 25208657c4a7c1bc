from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulation import CASES, Case, majority_shares, simulate, train_on_features
from d2cnn_core.analysis.annotators import annotator_table
from d2cnn_core.analysis.scoring import calibration_error, wilson_interval
from d2cnn_core.methods.problem import random_places
from d2cnn_core.settings import Settings


def solve(case, **settings):
    dataset, truth = simulate(case, seed=0)
    last = train_on_features(dataset, dataset.features, np.arange(case.images), Settings(**settings))
    return dataset, truth, last


@pytest.mark.parametrize("name", CASES)
def test_never_clearly_worse_than_majority_vote(name):
    dataset, truth, last = solve(CASES[name])
    majority = majority_shares(dataset)[np.arange(len(truth)), truth]
    noise = 2 * np.sqrt(majority.var() / len(truth))
    assert (last.label == truth).mean() > majority.mean() - max(0.01, noise)


def test_confidence_is_calibrated_and_never_certain():
    _, truth, last = solve(Case())
    assert (last.label == truth).mean() > 0.97
    assert calibration_error(last.confidence, last.label == truth) < 0.05
    assert last.confidence.max() < 1


def test_held_out_predictions_cannot_echo_the_votes():
    _, truth, last = solve(Case(images=200, signal=0, accuracy=0.99))
    assert (last.prediction.argmax(axis=1) == truth).mean() < 0.22


def test_overruling_and_its_switch():
    dataset, truth, last = solve(Case(votes=1, signal=5))
    outside = ~dataset.candidates[np.arange(1000), last.label]
    assert outside.sum() > 100 and (last.label == truth)[outside].mean() > 0.95
    assert dataset.candidates[np.arange(1000), solve(Case(votes=1, signal=5), overrule=False)[2].label].all()


def test_rare_classes_keep_their_recall():
    dataset, truth, last = solve(Case(images=1500, classes=12, blank_share=0.9, accuracy=0.9))
    rare = truth > 0
    assert (last.label == truth)[rare].mean() >= majority_shares(dataset)[np.arange(1500), truth][rare].mean() - 0.01


def test_the_spammer_shows_in_the_annotator_table():
    dataset, _, last = solve(CASES["a spamming annotator"])
    table = annotator_table(dataset, last.label).set_index("annotator")
    assert table.loc["0", "estimated_accuracy"] < 0.2 < 0.6 < table.loc["1", "estimated_accuracy"]
    assert table.loc["0", "votes"] == 1000 and table.loc["0", "usual_confusions"].count("→") == 3


def test_the_frames_of_a_subject_share_a_fold():
    dataset, _ = simulate(Case(images=6), seed=0)
    places = random_places(
        replace(dataset, images=dataset.images.assign(task=["7", "", "7", "", "8", "8"])), np.arange(6), 0
    )
    assert places[0] == places[2] and places[4] == places[5] and len(set(places)) == 4


def test_the_wilson_interval():
    assert wilson_interval(90, 100) == pytest.approx((0.9, 0.8256, 0.9448), abs=1e-4)
