import json

import numpy as np
import pytest
import torch
import transformers
from click.testing import CliRunner

from goosesight.core.errors import GoosesightError
from goosesight.detection.detector import Detector
from goosesight.detection.model import read_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.sources import read_folder
from goosesight_tools.evaluate.scoring import Outcome, match
from goosesight_tools.export import export

NAMES = {0: "Goose", 1: "person"}
SMALL = {"id2label": NAMES, "d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "num_queries": 20}
SMALL |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
REAL_TIME = SMALL | {
    "encoder_hidden_dim": 32,
    "decoder_in_channels": [32] * 3,
    "encoder_in_channels": [16, 24, 32],
}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1] * 4, "layer_type": "basic"}


def small_config(family):
    if family == "detr":
        return transformers.DetrConfig(backbone_config=transformers.ResNetConfig(**RESNET), **SMALL)
    backbone = transformers.RTDetrResNetConfig(out_indices=[2, 3, 4], **RESNET)
    return transformers.AutoConfig.for_model(family, backbone_config=backbone, **REAL_TIME)


def saved(folder, family):
    """A detector of the real architecture, small and untrained, saved as the hub keeps them."""
    torch.manual_seed(0)
    network = transformers.AutoModelForObjectDetection.from_config(small_config(family))
    # Heads that start at zero and untrained batch norms would make every query tie with every other.
    with torch.no_grad():
        for weight in network.parameters():
            weight.add_(0.05 * torch.randn_like(weight))
        for _ in range(30):
            network.train()(pixel_values=torch.rand(2, 3, 96, 128))
    network.eval().save_pretrained(folder)
    processor = {"do_normalize": family == "detr", "size": {"width": 128, "height": 96}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return network


def run(*arguments):
    return CliRunner().invoke(export, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("family", ["detr", "rt_detr", "rt_detr_v2", "d_fine"])
def test_the_service_gives_the_scores_that_torch_gives(tmp_path, family):
    network = saved(tmp_path / "model", family)
    run(tmp_path / "model", "--out", out := tmp_path / "a.onnx")
    bgr = np.random.default_rng(1).integers(0, 256, (96, 128, 3), np.uint8)
    rgb = bgr[..., ::-1] / 255
    rgb = (rgb - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225) if family == "detr" else rgb
    logits = network(pixel_values=torch.tensor(rgb).float().permute(2, 0, 1)[None]).logits[0].detach()
    scores = logits.softmax(dim=1) if family == "detr" else logits.sigmoid()
    with Detector(DetectorSettings(model=out, min_score=1e-4, nms_iou=1)) as detector:
        found = detector.detect(bgr)
    assert detector.model.names == ("goose", "person")
    assert found.scores[found.labels == "person"].max() == pytest.approx(scores[:, 1].max().item(), abs=1e-3)


def test_detr_from_the_hub_finds_real_geese(tmp_path, shared):
    run("facebook/detr-resnet-50", "--out", out := tmp_path / "detr.onnx", "--size", "448x320")
    assert read_model(out).fixed_size == (448, 320)
    singles = [p for p in read_folder(shared / "data" / "geese_photos") if len(p.labels) == 1]
    outcomes = []
    with Detector(DetectorSettings(model=out)) as detector:
        for picture in singles[::25]:
            bgr, truth = picture.load()
            found = detector.detect(bgr)
            labels = np.where(found.labels == "bird", "goose", found.labels)
            outcomes.append(Outcome(picture, truth, found.boxes, found.scores, labels))
    assert match(outcomes, "goose").ap_coco > 0.5


def test_an_existing_file_is_kept(tmp_path):
    (out := tmp_path / "a.onnx").write_text("mine")
    with pytest.raises(GoosesightError, match="--force"):
        run(tmp_path, "--out", out)
    with pytest.raises(GoosesightError, match="model type is None"):
        run(tmp_path, "--out", out, "--force")
    assert out.read_text() == "mine"
    assert list(tmp_path.iterdir()) == [out]


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(GoosesightError, match="its model type is 'bert'"):
        run(tmp_path, "--out", tmp_path / "a.onnx")


def test_a_size_that_no_network_takes_is_bad_usage(tmp_path):
    assert run(tmp_path, "--out", tmp_path / "a.onnx", "--size", "641x480").exit_code == 2
