"""The trained network as one ONNX file, and as plain arrays for fine-tuning."""

import io
import json
import warnings
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from goosesight.core.errors import ConfigError
from goosesight.detection.onnx_file import METADATA_KEY, load_graph
from goosesight.detection.settings import Description
from goosesight_tools.export import OPSET, describe
from goosesight_tools.train.network import LEVELS, PREPROCESS, Level, Maps, Network

# The network also sees the picture at a quarter of its size. For 5% more time that finds geese which fill
# the frame, with weights that were trained on small crops only.
OVERVIEW = 4
OVERVIEW_MIN_PX = 140  # anything smaller is seen better at full size
MAX_LOG_SIZE = 3.0  # keeps exp() finite in FP16
NMS_IOU = 0.4
# The threshold is set against false geese, but a missed person costs more than a false one. The other
# classes therefore pass it at about a third of the odds.
KEEP_CLEAR_BIAS = 1.0


@dataclass(frozen=True)
class Calibration:
    """A score is sigmoid(logit / temperature + bias)."""

    temperature: float = 0.35  # about what focal loss needs; kept where there is nothing to fit on
    bias: float = 0.0
    min_score: float = 0.75  # where well-trained models have kept the limit on false alarms


class Deployed(nn.Module):
    """Answers as YOLOv8 does: (1, 4 + classes, N), centre and size in pixels, then the scores."""

    def __init__(self, network: Network, calibration: Calibration) -> None:
        super().__init__()
        self.network, self._calibration = network, calibration
        self._biases = torch.full((network.classes, 1, 1), calibration.bias + KEEP_CLEAR_BIAS)
        self._biases[0] = calibration.bias
        # Average pooling as a convolution, which ONNX Runtime runs several times faster on three channels.
        self._mean = torch.eye(3)[:, :, None, None].repeat(1, 1, OVERVIEW, OVERVIEW) / OVERVIEW**2

    def forward(self, images: Tensor) -> Tensor:
        parts = [self._decode(maps, level) for maps, level in zip(self.network(images), LEVELS, strict=True)]
        overview = self.network.large_only(functional.conv2d(images, self._mean, stride=OVERVIEW))
        return torch.cat([*parts, self._decode(overview, LEVELS[-1], OVERVIEW)], dim=2)

    def _decode(self, maps: Maps, level: Level, zoom: int = 1) -> Tensor:
        logits, boxes = maps
        offsets, log_sizes = boxes.split(2, dim=1)  # type: ignore[no-untyped-call]
        rows, columns = (torch.arange(side).float() + 0.5 for side in boxes.shape[2:])
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
        sizes = log_sizes.clamp(max=MAX_LOG_SIZE).exp() * (level.unit_px * zoom)
        # Only the peak of each hill of scores is kept: NMS alone lets twins of an 8 px box through.
        peaks = (logits == functional.max_pool2d(logits, 3, 1, 1)).float()
        if zoom > 1:
            peaks = peaks * (sizes.amax(dim=1, keepdim=True) > OVERVIEW_MIN_PX).float()
        scores = (logits / self._calibration.temperature + self._biases).sigmoid() * peaks
        return torch.cat([(cells + offsets) * (level.stride * zoom), sizes, scores], dim=1).flatten(2)


def write_onnx(network: Network, classes: list[str], calibration: Calibration, path: Path) -> None:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but needs no further package
        torch.onnx.export(
            Deployed(network, calibration).eval(),
            (torch.zeros(1, 3, 480, 640),),
            content,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["detections"],
            dynamic_axes={"images": {2: "height", 3: "width"}, "detections": {2: "cells"}},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(content.getvalue())
    batch, columns, _ = model.graph.output[0].type.tensor_type.shape.dim
    batch.dim_value, columns.dim_value = 1, 4 + len(classes)
    description = Description(
        layout="yolov8", min_score=calibration.min_score, nms_iou=NMS_IOU, **asdict(PREPROCESS)
    )
    describe(model, classes, description, temperature=calibration.temperature, score_bias=calibration.bias)
    onnx.save(model, path)


def read_calibration(weights: Path) -> Calibration:
    """That of the ONNX file beside the weights, if it is there."""
    try:
        stated = {entry.key: entry.value for entry in load_graph(weights.with_suffix(".onnx")).metadata_props}
        notes = json.loads(stated[METADATA_KEY])
        return Calibration(notes["temperature"], notes["score_bias"], notes["min_score"])
    except (ConfigError, KeyError, ValueError):
        return Calibration()


def write_weights(network: Network, classes: list[str], path: Path) -> None:
    """ONNX export folds the batch norms away, and fine-tuning needs them. Half precision is ample."""
    arrays = {name: (t.half() if t.ndim == 4 else t).numpy() for name, t in network.state_dict().items()}
    np.savez_compressed(path, classes=np.array(classes), **arrays)


def read_weights(path: Path, classes: list[str]) -> Network:
    """A class that the file knows by name keeps its head; any other starts afresh."""
    path = path.with_suffix(".npz") if path.suffix.lower() == ".onnx" else path
    network = Network(len(classes))
    try:
        with np.load(path, allow_pickle=False) as file:
            known = file["classes"].tolist()
            for name, tensor in network.state_dict().items():
                stored = torch.from_numpy(file[name])
                if ".scores." not in name:
                    tensor.copy_(stored)
                    continue
                for label, rows in zip(classes, tensor.chunk(len(classes)), strict=True):
                    if label in known:
                        rows.copy_(stored.chunk(len(known))[known.index(label)])
    except (OSError, ValueError, KeyError, RuntimeError, EOFError, TypeError, zipfile.BadZipFile) as error:
        cause = "is not a weights file of this network" if path.exists() else "no such file"
        raise ConfigError(
            f"{path}: {cause}; name a detector.npz that `goosesight model train` wrote"
        ) from error
    return network
