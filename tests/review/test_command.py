"""`review` from a source to a folder, and that folder back into training."""

import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from pycocotools.coco import COCO
from pytest import approx

from goosesight.cli.replay import replay
from goosesight.core.errors import GoosesightError
from goosesight_tools.datasets.names import flight_and_track
from goosesight_tools.datasets.sources import read_folder
from goosesight_tools.review.command import review
from tests.kit.folders import write_clip, write_image
from tests.kit.models import goose_model

BOX = (300, 220, 340, 260)


def run(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def crops_in(out):
    return sorted((out / "crops").rglob("*.png"))


@pytest.fixture
def flight(tmp_path):
    folder = tmp_path / "North pond"
    for index in range(6):
        write_image(folder / f"color/{index}.png", 100 + index)
    return write_clip(folder, frames=0)


@pytest.fixture
def model(tmp_path):
    return goose_model(tmp_path / "goose.onnx", BOX, 0.8)


def test_a_track_gives_one_crop_whose_name_tells_flight_and_track(flight, model, tmp_path):
    said = run(review, flight, "--model", model, "--out", out := tmp_path / "review")
    [crop] = crops_in(out)
    name, track = flight_and_track(crop.stem)
    assert (name[:-6], track, crop.parent.name) == ("North-pond-", "track0001", "uncertain")
    assert cv2.imread(str(crop)).shape == (80, 80, 3)
    assert "model-labelled" in said


def test_the_frames_are_coco_that_training_reads_back(flight, model, tmp_path):
    run(review, flight, "--model", model, "--out", out := tmp_path / "review")
    coco = COCO(out / "annotations.json")
    assert "Model-labelled" in coco.dataset["info"]["description"]
    assert [box["bbox"] for box in coco.anns.values()] == [[300, 220, 40, 40]]
    [picture] = read_folder(out)
    assert (picture.labels, picture.load()[1].tolist()) == (("goose",), [approx(BOX)])
    # A labelling tool drops the field, and the name must then tell the flight.
    flight_name = coco.dataset["images"][0].pop("scene")
    (out / "annotations.json").write_text(json.dumps(coco.dataset))
    assert read_folder(out)[0].scene == picture.scene == flight_name


def test_two_flights_of_one_name_do_not_share_file_names(flight, model, tmp_path):
    run(review, flight, "--model", model, "--out", tmp_path / "a")
    write_image(flight / "color/0.png", 99)
    run(review, flight, "--model", model, "--out", tmp_path / "b")
    assert crops_in(tmp_path / "a")[0].name != crops_in(tmp_path / "b")[0].name


def test_a_recording_is_reviewed_as_it_was_flown_unless_a_model_is_given(flight, model, tmp_path):
    run(replay, flight, "--model", model, "--record", recording := tmp_path / "flight.mcap")
    model.unlink()
    run(review, recording, "--out", tmp_path / "flown")
    other = goose_model(tmp_path / "other.onnx", (10, 10, 20, 20))
    run(review, recording, "--model", other, "--out", tmp_path / "again")
    [flown], [again] = (map(cv2.imread, map(str, crops_in(tmp_path / name))) for name in ("flown", "again"))
    assert (len(flown), len(again)) == (80, 20)
    assert np.abs(flown - 100.0).max() < 7


@pytest.mark.parametrize(("second", "folders"), [(BOX, ["uncertain"]), ((50, 50, 90, 90), ["disputed"] * 2)])
def test_two_detectors_give_one_box_where_they_agree_and_a_dispute_where_not(
    flight, model, tmp_path, second, folders
):
    goose_model(tmp_path / "second.onnx", second, 0.8)
    (config := tmp_path / "two.toml").write_text(
        '[[detector]]\nmodel = "goose.onnx"\n[[detector]]\nmodel = "second.onnx"\n'
    )
    run(review, flight, "--config", config, "--out", out := tmp_path / "review")
    assert [crop.parent.name for crop in crops_in(out)] == folders
    assert len(read_folder(out)[0].labels) == len(folders)


def test_a_sorted_folder_is_left_as_it_is(flight, model, tmp_path):
    sorted_crop = write_image(tmp_path / "review/crops/goose/a.png", 7, (8, 8, 3))
    with pytest.raises(GoosesightError, match="already holds something"):
        run(review, flight, "--model", model, "--out", tmp_path / "review")
    assert list((tmp_path / "review").rglob("*.*")) == [sorted_crop]


def test_a_flight_with_no_detections_says_so(flight, model, tmp_path):
    said = run(review, flight, "--model", model, "--min-score", 0.9, "--out", tmp_path / "review")
    assert "nothing was detected" in said
