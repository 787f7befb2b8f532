import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from goosesight.core.errors import GoosesightError
from goosesight.detection.card import find_card
from goosesight.detection.model import read_model
from goosesight_tools.evaluate.command import evaluate
from tests.datasets.folders import write_coco, write_image
from tests.kit.command import refusal
from tests.kit.models import constant_model, goose_model, yolov8_output

SEEN, ELSEWHERE = [300, 220, 340, 260], [20, 20, 100, 100]
GREY = np.full((480, 640, 3), 90, np.uint8)


def run(*arguments):
    return CliRunner().invoke(evaluate, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def field(tmp_path):
    """For a model that always sees a goose at SEEN: a find, a miss, a person taken for one, and nothing."""
    labelled = [([SEEN], ["goose"]), ([ELSEWHERE], ["goose"]), ([SEEN], ["person"]), ([], [])]
    folder = write_coco(tmp_path / "field", [(GREY, *labels) for labels in labelled])
    return folder, "--model", goose_model(tmp_path / "model.onnx", SEEN)


def test_the_report_of_a_model_whose_answers_are_known(field, tmp_path):
    write_image(tmp_path / "ground" / "a.png", GREY)
    text = run(*field, "--ground", tmp_path / "ground", "--out", out := tmp_path / "report").output
    figures = json.loads((out / "figures.json").read_text())
    goose = figures["real"][0]
    assert (goose["precision"], goose["recall"], goose["false_alarms_per_frame"]) == (0.25, 0.5, 0.75)
    assert goose["f1"] == pytest.approx(1 / 3)
    assert figures["confusion"] == [[1, 0, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0], [3, 0, 0, 0]]
    assert list(figures["ladder"]) == ["8", "12", "16", "24", "32", "64"]
    assert "on 3 real pictures with no goose: 1.000" in text
    assert "boxed as goose: 1 of 1" in text
    for name in ("precision_recall", "reliability", "confusion", "ladder", "errors_real", "errors_ladder"):
        assert cv2.imread(str(out / f"{name}.png")).std() > 0


def test_a_higher_threshold_changes_recall_but_not_ap(field, tmp_path):
    rows = []
    for score in ("0.5", "0.95"):
        run(*field, "--min-score", score, "--out", tmp_path / score)
        rows.append(json.loads((tmp_path / score / "figures.json").read_text())["real"][0])
    assert [row["recall"] for row in rows] == [0.5, 0]
    assert rows[0]["ap"] == rows[1]["ap"] > 0


def test_an_earlier_report_is_kept(field, tmp_path):
    with pytest.raises(GoosesightError, match="already holds something"):
        run(*field, "--out", tmp_path)


def test_a_missing_folder_is_one_line(field, tmp_path):
    assert "nowhere: is not a folder" in refusal("model", "eval", tmp_path / "nowhere", *field[1:])


def test_the_card_holds_the_ladder_in_the_networks_pixels_and_what_is_normal(tmp_path):
    lawn = np.full((480, 640, 3), (51, 204, 102), np.uint8)
    folder = write_coco(tmp_path / "field", [(lawn, [ELSEWHERE], ["goose"])] * 2)
    for number in range(18):
        write_image(tmp_path / "ground" / f"{number}.png", lawn)
    output = yolov8_output([((10, 10, 50, 50), 0.9, 0)], 1, 10)
    model = constant_model(tmp_path / "half.onnx", output, shape=(1, 3, 240, 320), names=["goose"])
    run(folder, "--model", model, "--ground", tmp_path / "ground", "--ladder-passes", 1, "--card")
    card = find_card(read_model(model))
    assert [rung.span_px for rung in card.ladder] == [4, 6, 8, 12, 16, 32]
    assert card.normal.brightness.median == pytest.approx(0.8, abs=0.01)
    assert (card.normal.scores, card.overhead_recall) == (None, None)


def test_a_card_says_what_it_lacks_and_is_never_overwritten(field, tmp_path):
    text = run(*field, "--card").output
    assert "no ladder" in text
    assert "cannot flag drift" in text
    with pytest.raises(GoosesightError, match=r"model\.card\.json: already exists"):
        run(*field, "--card")
