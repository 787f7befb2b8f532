"""Train a few steps, export, and run the result as the service does."""

import json

import numpy as np
import onnx
import pytest
import torch
from click.testing import CliRunner

from goosesight.core.boxes import iou
from goosesight.core.errors import ConfigError, GoosesightError
from goosesight.detection.detector import Detector
from goosesight.detection.engine import build_plan, make_logger
from goosesight.detection.model import bundled_model, read_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.train.command import train
from goosesight_tools.train.graph import read_weights
from goosesight_tools.train.trainer import Trainer
from tests.datasets.folders import spotted, write_coco
from tests.kit.command import refusal

RECIPE = """
[training]
batch = 2
processes = {processes}
round_steps = {round_steps}

[[data]]
path = {path}
validation = 0.3
"""


def run(*arguments):
    threads = torch.get_num_threads()
    result = CliRunner().invoke(train, [*map(str, arguments), "--threads", "1"], catch_exceptions=False)
    torch.set_num_threads(threads)
    assert result.exit_code == 0, result.output


def recipe_for(folder, round_steps, processes=1):
    path = folder.parent / f"rounds of {round_steps}.toml"
    path.write_text(RECIPE.format(path=json.dumps(folder.name), round_steps=round_steps, processes=processes))
    return path


def weights(folder):
    with np.load(folder / "detector.npz") as file:
        return np.concatenate([file[name].ravel() for name in file if name != "classes"])


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    pictures = [spotted(seed, count=seed % 4) for seed in range(32)]
    return write_coco(tmp_path_factory.mktemp("data") / "spots", pictures)


@pytest.fixture(scope="module")
def trained(spots, tmp_path_factory):
    run("--recipe", recipe_for(spots, 50), "--steps", 150, "--out", out := tmp_path_factory.mktemp("run"))
    return out


@pytest.mark.parametrize("size", [(160, 128), (640, 480), (333, 201)])
def test_the_service_finds_what_was_taught_at_any_picture_size(trained, size):
    bgr, truth, _ = spotted(100, size)
    with Detector(DetectorSettings(model=trained / "detector.onnx")) as detector:
        found = detector.detect(bgr)
    assert found.labels[:3].tolist() == ["goose"] * 3
    assert iou(truth, found.boxes[:3]).max(axis=1).min() > 0.4


def test_the_file_says_how_to_run_it(trained):
    notes = {
        entry.key: json.loads(entry.value) for entry in onnx.load(trained / "detector.onnx").metadata_props
    }
    figures = json.loads((trained / "validation" / "figures.json").read_text())
    assert notes["names"] == ["goose", "person", "dog"]
    assert {"layout", "color_order", "scale", "mean", "std", "temperature"} <= set(notes["goosesight"])
    assert notes["goosesight"]["min_score"] == figures["min_score"]


def test_the_curves_show_the_loss_falling(trained):
    curves = np.genfromtxt(trained / "curves.csv", delimiter=",", names=True)
    assert curves["step"].tolist() == [50, 100, 150]
    assert curves["score_loss"][-1] < curves["score_loss"][0] / 2
    assert (trained / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_tensorrt_builds_the_export(trained, tmp_path):
    trt = pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for x86-64 only")
    graph = read_model(trained / "detector.onnx").graph
    assert len(build_plan(trt, make_logger(trt), graph, (1, 3, 480, 640), tmp_path / "timings")) > 100_000


@pytest.mark.parametrize("processes", [1, 2])
def test_a_cut_and_resumed_run_ends_as_an_unbroken_one(spots, tmp_path, monkeypatch, processes):
    options = "--recipe", recipe_for(spots, 3, processes), "--steps", 6, "--out"
    run(*options, tmp_path / "whole")
    run(*options, tmp_path / "other seed", "--seed", 1)
    run_round = Trainer.run_round

    def cut_in_the_second_round(trainer, *arguments):
        run_round(trainer, *arguments)
        if trainer.step > 3:
            raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run_round", cut_in_the_second_round)
        with pytest.raises(InterruptedError):
            run(*options, tmp_path / "cut")
    run(*options, tmp_path / "cut", "--resume")
    assert np.array_equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    assert not np.array_equal(weights(tmp_path / "other seed"), weights(tmp_path / "whole"))


def test_fine_tuning_starts_from_the_bundled_weights(spots, tmp_path):
    run(spots, "--from", "bundled", "--general", 0, "--steps", 2, "--batch", 2, "--out", tmp_path)
    before, after = (
        read_weights(path, ["goose"]).up16.block[0].weight.detach()
        for path in (bundled_model(), tmp_path / "detector.npz")
    )
    assert 0 < (after - before).norm() < 0.05 * before.norm()


def test_a_class_keeps_its_head_wherever_it_is_listed(trained):
    usual, other = (
        read_weights(trained / "detector.npz", classes).small.scores.weight
        for classes in (["goose", "person", "dog"], ["swan", "goose"])
    )
    assert torch.equal(other[4:], usual[:4])


def test_an_earlier_run_is_never_overwritten(spots, trained):
    before = (trained / "detector.onnx").read_bytes()
    assert "--resume" in refusal("model", "train", spots, "--out", trained)
    with pytest.raises(GoosesightError, match="began with other settings"):
        run(spots, "--out", trained, "--resume")
    assert (trained / "detector.onnx").read_bytes() == before


def test_pictures_without_a_target_are_refused_with_their_labels(tmp_path):
    bgr, boxes, _ = spotted(0)
    folder = write_coco(tmp_path / "swans", [(bgr, boxes, ["Swan"] * 3)], names=["Swan"])
    with pytest.raises(GoosesightError, match=r"labels found: swan.*--target"):
        run(folder, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_file_that_holds_no_weights_is_named(spots, tmp_path):
    (tmp_path / "a.npz").write_text("honk")
    with pytest.raises(ConfigError, match=r"a\.npz: is not a weights file"):
        run(spots, "--from", tmp_path / "a.npz", "--out", tmp_path / "run")
