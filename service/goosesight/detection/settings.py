"""What a `[[detector]]` table, or a model's own metadata, can say."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from goosesight.detection.preprocess import ColorOrder, Padding

Layout = Literal["yolov8", "yolov5", "yolox", "yolox_decoded", "end_to_end", "detr", "detr_sigmoid"]
BackendName = Literal["auto", "tensorrt", "cuda", "cpu"]
Fraction = Annotated[float, Meta(gt=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Finite = Annotated[float, Meta(ge=-1e6, le=1e6)]
Side = Annotated[int, Meta(ge=32, le=4096)]


class Description(msgspec.Struct, frozen=True, kw_only=True):
    """What a graph alone cannot tell. The config outranks the metadata, and that the layout's custom."""

    layout: Layout | None = None
    names: tuple[str, ...] | Literal["coco"] | None = None
    # Width and height, where the model takes any. Never a lone `Side` as well: msgspec crashes the
    # interpreter on a union of a constrained int and a tuple.
    input_size: tuple[Side, Side] | None = None
    color_order: ColorOrder | None = None
    scale: Positive | None = None
    mean: tuple[Finite, Finite, Finite] | None = None
    std: tuple[Positive, Positive, Positive] | None = None
    padding: Padding | None = None
    pad_value: Annotated[int, Meta(ge=0, le=255)] | None = None
    min_score: Fraction | None = None
    nms_iou: Fraction | None = None


class DetectorSettings(Description, frozen=True, kw_only=True, forbid_unknown_fields=True):
    model: Path | None = None  # None is the bundled detector
    target: tuple[str, ...] | None = None  # None is whichever of goose and bird the model knows
    keep_clear: tuple[str, ...] = ()  # besides person and dog, which always are
    backend: BackendName = "auto"
    threads: Annotated[int, Meta(ge=1, le=256)] | None = None
    fp16: bool = True  # TensorRT runs a float model in FP16
    engine_cache: Path | None = None
    rate_hz: Annotated[float, Meta(ge=1, le=1000)] | None = None  # None is every frame
    tiles: bool = False  # sweep full-resolution tiles, in place of the whole picture
    budget_ms: Annotated[float, Meta(ge=0.1, le=10_000)] | None = None  # do so if the whole takes longer
    verifier: Path | None = None  # a second look at each new box
    guard: bool = False  # trusted to watch for people
