"""A verifier in flight. To this one, blue is a swan, green a goose and red a rock."""

import cv2
import numpy as np
import pytest

from tests.kit.command import refusal, replay
from tests.kit.folders import write_clip
from tests.kit.models import constant_model, yolov8_output
from tests.kit.verifiers import colour_verifier

SWAN, GOOSE, ROCK = np.eye(3, dtype=np.uint8) * 200


@pytest.fixture
def fly(tmp_path):
    """Replays a box of this class over pictures of these colours."""

    def fly(colours, label="goose", more=()):
        folder = write_clip(tmp_path / "clip", len(colours), depth=False)
        for index, colour in enumerate(colours):
            cv2.imwrite(str(folder / f"color/{index}.png"), np.full((480, 640, 3), colour))
        output = yolov8_output([((300, 220, 340, 260), 0.9, int(label == "person"))], 2, 10)
        constant_model(tmp_path / "m.onnx", output, shape=(1, 3, 480, 640), names=["goose", "person"])
        colour_verifier(tmp_path / "v.onnx", ("swan", "goose", "rock"), keep_clear=["swan"])
        (tmp_path / "c.toml").write_text(
            '[[detector]]\nmodel = "m.onnx"\nverifier = "v.onnx"\n[recorder]\nmin_free_gb = 0'
        )
        return replay(folder, "--config", tmp_path / "c.toml", *more)

    return fly


def test_a_rejected_box_leaves_the_detections_and_is_recorded_with_its_reason(fly, tmp_path):
    flown = fly([ROCK] * 6, more=("--record", tmp_path / "f.mcap"))
    for line in (*flown, *replay(tmp_path / "f.mcap")):
        assert (line["detections"], line["targets"]) == ([], [])
        assert [(box["label"], box["reason"]) for box in line["rejected"]] == [
            ("goose", "verifier: rock (1.00)")
        ]


def test_a_verified_track_is_not_rejected_later(fly):
    assert [len(line["detections"]) for line in fly([GOOSE] * 4 + [ROCK] * 3)] == [1] * 7


def test_a_goose_that_proves_a_swan_is_kept_clear_of_at_once(fly):
    roles = [[(one["label"], one["role"]) for one in line["targets"]] for line in fly([GOOSE] * 4 + [SWAN])]
    assert roles[-2:] == [[("goose", "target")], [("swan", "keep_clear")]]


@pytest.mark.parametrize("colour", [ROCK, GOOSE])
def test_it_cannot_clear_a_person(fly, colour):
    [line] = fly([colour], "person")
    assert ([one["role"] for one in line["targets"]], line["rejected"]) == (["keep_clear"], [])


def test_a_missing_verifier_stops_the_start(tmp_path):
    (tmp_path / "c.toml").write_text('[[detector]]\nverifier = "gone.onnx"')
    assert "gone.onnx: no such file" in refusal(
        "replay", write_clip(tmp_path / "clip"), "--config", tmp_path / "c.toml", status=78
    )


def test_a_verifier_given_as_a_detector_is_named_for_what_it_is(tmp_path):
    assert "is a verifier" in refusal("model", "inspect", colour_verifier(tmp_path / "v.onnx"), status=78)
