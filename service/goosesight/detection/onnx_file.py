"""Opens a model file, and says what to do when it is not one that can be run."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from goosesight.core.errors import ConfigError
from goosesight.detection.onnx_schema import schema
from goosesight.detection.settings import Description

if TYPE_CHECKING:
    import onnx

METADATA_KEY, VERIFIER_KEY = "goosesight", "goosesight_verifier"
MAX_MODEL_BYTES = 2**31  # protobuf's own limit
NUMPY_TYPES = (
    "float16",
    "double",
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
SEPARATE_WEIGHTS = b"\n\x08location"  # as protobuf spells that key, in whichever node or subgraph it is
YOLO_EXPORT = "yolo export model={stem}.pt format=onnx imgsz=480,640"
FOREIGN_FORMATS = {
    ".pt": f"is a PyTorch checkpoint; make an ONNX file with `{YOLO_EXPORT}`",
    ".pth": "is a PyTorch checkpoint; make an ONNX file with its trainer's exporter or `torch.onnx.export`",
    ".safetensors": "holds only weights; make an ONNX file with `goosesight model export FOLDER`",
    **dict.fromkeys(
        (".engine", ".plan", ".trt"),
        "is a TensorRT engine, which is tied to one GPU and version; goosesight builds its own from an "
        f"ONNX file, made for example with `{YOLO_EXPORT}`",
    ),
}


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype[np.generic]
    shape: tuple[int | None, ...]  # None where any size will do

    def __str__(self) -> str:
        return f"{self.name} {self.dtype} ({', '.join(str(size or '?') for size in self.shape)})"


def load_graph(path: Path) -> "onnx.ModelProto":
    if advice := FOREIGN_FORMATS.get(path.suffix.lower()):
        raise ConfigError(f"{path}: {advice.format(stem=path.stem)}")
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "no such file"
        raise ConfigError(f"{path}: {cause}; give the path of an ONNX model")
    if not 0 < (size := path.stat().st_size) < MAX_MODEL_BYTES:
        raise ConfigError(f"{path}: the file is {'over 2 GB' if size else 'empty'}; give an ONNX detector")
    try:
        graph: onnx.ModelProto = schema.ModelProto.FromString(content := path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except Exception as error:  # protobuf's DecodeError, whose class depends on its build
        raise ConfigError(f"{path}: is cut off or is not an ONNX model; copy or export it again") from error
    if not graph.graph.output or not graph.opset_import:
        raise ConfigError(f"{path}: is cut off or is not an ONNX model; copy or export it again")
    if SEPARATE_WEIGHTS in content:
        _add_separate_weights(graph, path)
    return graph


def _add_separate_weights(graph: "onnx.ModelProto", path: Path) -> None:
    import onnx

    try:
        onnx.load_external_data_for_model(graph, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise ConfigError(f"{path}: its separate weights file is missing; copy that too") from error


def tensors(graph: "onnx.ModelProto") -> tuple[list[Tensor], list[Tensor]]:
    """Inputs and outputs. Old exporters list the weights among the inputs."""
    weights = {initializer.name for initializer in graph.graph.initializer}
    inputs = [_tensor(value) for value in graph.graph.input if value.name not in weights]
    return inputs, [_tensor(value) for value in graph.graph.output]


def _tensor(value: "onnx.ValueInfoProto") -> Tensor:
    kind = value.type.tensor_type
    name = schema.TensorProto.DataType.Name(kind.elem_type).lower()
    dtype = np.dtype("float32" if name in ("float", "undefined") else name if name in NUMPY_TYPES else "void")
    shape = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in kind.shape.dim)
    return Tensor(value.name, dtype, shape)


def stated_description(graph: "onnx.ModelProto") -> Description:
    """What the file says of itself. Raises ValueError with the cause."""
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    if VERIFIER_KEY in metadata:
        raise ValueError("is a verifier, not a detector; name it as `verifier` in a [[detector]] table")
    if (task := metadata.get("task", "detect")) != "detect":
        raise ValueError(f"is a model for the task {task!r}; export one that detects boxes")
    try:
        description = msgspec.json.decode(metadata.get(METADATA_KEY, "{}"), type=Description)
        if "names" in metadata:
            description = msgspec.structs.replace(description, names=_names(metadata["names"]))
    except (ValueError, SyntaxError, TypeError, KeyError, msgspec.MsgspecError) as error:
        raise ValueError(f"its metadata cannot be read ({error}); export it again") from error
    return description


def _names(text: str) -> tuple[str, ...]:
    """A list, or a dict by class number, in JSON or as Python prints it."""
    names = ast.literal_eval(text)
    if isinstance(names, dict):
        numbered = {int(number): name for number, name in names.items()}
        names = [numbered[number] for number in range(len(numbered))]
    if not isinstance(names, list | tuple):
        raise TypeError("`names` is not a list")
    return tuple(map(str, names))
