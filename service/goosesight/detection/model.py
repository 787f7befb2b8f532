"""Everything that must be known to feed a detector and read its answer."""

import hashlib
import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np

from goosesight.core.errors import ConfigError
from goosesight.core.units import Array
from goosesight.detection import layouts
from goosesight.detection.coco import COCO_NAMES
from goosesight.detection.onnx_file import Tensor, load_graph, stated_description, tensors
from goosesight.detection.preprocess import Preprocessor, Recipe
from goosesight.detection.settings import Description, Layout

DEFAULT_MIN_SCORE = 0.3
DEFAULT_NMS_IOU = 0.5
INPUT_STEP_PX = 32  # the coarsest stride of these networks
MAX_NATIVE_SIDE_PX = 1920  # larger pictures are shrunk even for a model that would take them
PROBE_SIZE = (640, 480)


@dataclass(frozen=True)
class Model:
    path: Path
    graph: bytes = field(repr=False)  # the serialized ONNX model, weights included
    input: Tensor
    outputs: tuple[Tensor, ...]
    fixed_size: tuple[int, int] | None  # width and height; None where it follows the picture
    layout: Layout
    names: tuple[str, ...]
    recipe: Recipe
    min_score: float
    nms_iou: float
    precision: str  # int8, fp16 or fp32

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.graph).hexdigest()

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        """The network's width and height for a picture of this size."""
        if self.fixed_size:
            return self.fixed_size
        zoom = min(1, MAX_NATIVE_SIDE_PX / max(width, height))
        across, down = (math.ceil(round(side * zoom, 3) / INPUT_STEP_PX) for side in (width, height))
        return across * INPUT_STEP_PX, down * INPUT_STEP_PX

    def preprocessor(self, tensor: Array) -> Preprocessor:
        """A picture is enlarged only for a model that takes no other size."""
        return Preprocessor(self.recipe, tensor, enlarge=bool(self.fixed_size))


def bundled_model(int8: bool = False) -> Path:
    name = "detector_int8.onnx" if int8 else "detector.onnx"
    return Path(str(resources.files("goosesight_models") / name))


def read_model(path: Path | None = None, config: Description | None = None) -> Model:
    """Describe an ONNX file, or the bundled detector."""
    path = Path(path or bundled_model())
    try:
        return _read(path, config or Description())
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from error


def _read(path: Path, config: Description) -> Model:
    proto = load_graph(path)
    given = {
        name: value for name in Description.__struct_fields__ if (value := getattr(config, name)) is not None
    }
    said = msgspec.structs.replace(stated_description(proto), **given)
    inputs, outputs = tensors(proto)
    image = _image_input(inputs)
    size = _fixed_size(image, said.input_size)
    graph = proto.SerializeToString()
    operations = {node.op_type for node in proto.graph.node}
    shapes = _output_shapes(graph, image, outputs, size or PROBE_SIZE)
    names = COCO_NAMES if said.names == "coco" else said.names or ()
    layout = said.layout or layouts.guess_layout(
        shapes, size or PROBE_SIZE, len(names) or None, "Exp" in operations
    )
    if layout is None:
        raise ValueError(
            f"the layout of its output {', '.join(map(str, shapes))} cannot be told"
            f"{f' for {len(names)} class names' if names else ''}; in [[detector]] set `names`, and "
            f"`layout` to one of {', '.join(get_args(Layout))}"
        )
    stated_recipe = {f.name: value for f in fields(Recipe) if (value := getattr(said, f.name)) is not None}
    half = image.dtype == np.float16 or any(w.data_type == w.FLOAT16 for w in proto.graph.initializer)
    return Model(
        path=path,
        graph=graph,
        input=image,
        outputs=tuple(outputs),
        fixed_size=size,
        layout=layout,
        names=_checked_names(names, layouts.class_count(layout, shapes, len(names) or None)),
        recipe=replace(layouts.CUSTOMARY_RECIPES[layout], **stated_recipe),
        min_score=said.min_score or DEFAULT_MIN_SCORE,
        nms_iou=said.nms_iou or DEFAULT_NMS_IOU,
        precision="int8" if any("Quantize" in name for name in operations) else "fp16" if half else "fp32",
    )


def _image_input(inputs: list[Tensor]) -> Tensor:
    if len(inputs) == 1 and len((image := inputs[0]).shape) == 4 and image.dtype.kind == "f":
        batch, channels, _, _ = image.shape
        if batch in (1, None) and channels in (3, None):
            return image
    raise ValueError(
        f"it takes {' and '.join(map(str, inputs)) or 'no input'}; export it with one float input of shape "
        "(1, 3, height, width)"
    )


def _fixed_size(image: Tensor, size: tuple[int, int] | None) -> tuple[int, int] | None:
    _, _, height, width = image.shape
    if size is None:
        return (width or PROBE_SIZE[0], height or PROBE_SIZE[1]) if width or height else None
    if (width or size[0], height or size[1]) != size:
        raise ValueError(f"it takes {image}, not {size[0]}x{size[1]}; remove `input_size`")
    return size


def _output_shapes(
    graph: bytes, image: Tensor, outputs: list[Tensor], size: tuple[int, int]
) -> list[layouts.Shape]:
    """As declared or, where the file leaves them open, as they come out of one run."""
    if all(output.shape and all(output.shape) for output in outputs):
        return [tuple(side or 0 for side in output.shape) for output in outputs]
    from goosesight.detection.onnx_runtime import run_once

    return [result.shape for result in run_once(graph, np.zeros((1, 3, size[1], size[0]), image.dtype))]


def _checked_names(names: tuple[str, ...], count: int | None) -> tuple[str, ...]:
    if not names and count == len(COCO_NAMES):
        return COCO_NAMES
    if not names:
        raise ValueError(
            f"its {f'{count} ' if count else ''}classes have no names; in [[detector]] set "
            '`names = ["goose", ...]`, or `names = "coco"`'
        )
    if count not in (None, len(names)):
        raise ValueError(f"it has {count} classes but {len(names)} names; give one name for each class")
    return tuple(name.strip().lower() for name in names)
