import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goosesight_tools.datasets.picture import IGNORED, Picture
from goosesight_tools.evaluate.scoring import Outcome, confusion, match, mistaken_scores


def square(x, side=10):
    return [x, 0, x + side, side]


def outcome(truth, found):
    """`truth` holds (label, box), and `found` (label, box, score)."""
    boxes = np.array([box for _, box in truth], float).reshape(-1, 4)
    picture = Picture.from_pixels(
        "a", np.zeros((500, 500, 3), np.uint8), boxes, [label for label, _ in truth]
    )
    labels, places, scores = zip(*found, strict=True) if found else ((), (), ())
    return Outcome(picture, boxes, np.reshape(places, (-1, 4)), np.array(scores), np.array(labels, object))


def test_figures_of_a_case_worked_by_hand():
    truth = [("goose", square(0)), ("goose", square(100))]
    found = [("goose", square(0), 0.9), ("goose", square(50), 0.8), ("goose", square(100), 0.7)]
    matches = match([outcome(truth, found)], "goose")
    # Precision is 1 at the 51 recall points up to a half, and 2/3 at the other 50.
    assert matches.ap == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert (matches.precision(0.75), matches.recall(0.75), matches.f1(0.75)) == (0.5, 0.5, 0.5)
    assert (matches.f1(0.1), matches.false_alarms(0.1), matches.false_alarms(0.85)) == (0.8, 1, 0)


def test_boxes_match_from_an_iou_of_three_tenths():
    truth = [("goose", square(0))]
    assert match([outcome(truth, [("goose", square(5), 0.9)])], "goose").ap == pytest.approx(1)  # IoU 1/3
    assert match([outcome(truth, [("goose", square(6), 0.9)])], "goose").ap == 0  # IoU 1/4


def test_a_second_box_on_one_goose_is_a_false_alarm():
    found = [("goose", square(1), 0.6), ("goose", square(0), 0.9)]
    assert match([outcome([("goose", square(0))], found)], "goose").correct.tolist() == [True, False]


def test_an_ignored_box_is_neither_a_miss_nor_a_false_alarm():
    matches = match([outcome([(IGNORED, square(0, 100))], [("goose", square(20), 0.9)])], "goose")
    assert (matches.false_alarms(0.1), matches.recall(0.1), matches.ap) == (0, None, None)


def test_a_model_that_finds_nothing_scores_zero():
    matches = match([outcome([("goose", square(0))], [])], "goose")
    assert (matches.ap, matches.recall(0.1), matches.precision(0.1)) == (0, 0, None)


def test_a_person_boxed_as_a_goose_is_counted_as_such():
    truth = [("person", square(0)), ("person", square(50)), ("goose", square(100))]
    found = [("goose", square(1), 0.8), ("goose", square(100), 0.9), ("person", square(200), 0.7)]
    assert mistaken_scores([outcome(truth, found)], "person", "goose").tolist() == [0.8, 0]
    counts = confusion([outcome(truth, found)], ["goose", "person"], 0.5)
    assert counts.tolist() == [[1, 0, 0], [1, 0, 1], [0, 1, 0]]


places = st.lists(st.integers(0, 60), max_size=6)


@given(places, places)
def test_every_label_and_detection_is_counted_once(labelled, detected):
    found = [("goose", square(x), 0.9 - 0.01 * rank) for rank, x in enumerate(detected)]
    outcomes = [outcome([("goose", square(x)) for x in labelled], found)]
    matches, counts = match(outcomes, "goose"), confusion(outcomes, ["goose"], 0.5)
    assert matches.correct.sum() == (matches.truth_scores > 0).sum()
    assert (len(matches.truth_scores), len(matches.scores)) == (len(labelled), len(detected))
    assert (counts[0].sum(), counts[:, 0].sum()) == (len(labelled), len(detected))
