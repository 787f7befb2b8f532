"""The seam between a detector and what runs its network."""

from dataclasses import dataclass
from typing import Protocol

from goosesight.core.errors import ConfigError, DeviceError, GoosesightError
from goosesight.core.units import Array
from goosesight.detection.model import Model
from goosesight.detection.settings import BackendName, DetectorSettings

BEST_FIRST: tuple[BackendName, ...] = ("tensorrt", "cuda", "cpu")


class Backend(Protocol):
    slow_to_resize: bool  # another input size needs another engine, so a smaller picture is better padded

    @property
    def name(self) -> str:
        """What really runs the network, with its version."""

    def input_buffer(self, width: int, height: int) -> Array:
        """The (1, 3, height, width) tensor that `run` reads. Asking for another size voids the last one."""

    def run(self) -> list[Array]:
        """The outputs, which the next call may overwrite."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Opened:
    backend: Backend
    kind: BackendName
    model: Model  # the file that really runs
    choice: str  # its name, and why no better one was taken


def open_backend(model: Model, settings: DetectorSettings, size: tuple[int, int]) -> Opened:
    """A back end that has run the model once at this input size. Only `auto` falls back."""
    passed_over: list[str] = []
    for name in BEST_FIRST if settings.backend == "auto" else (settings.backend,):
        try:
            backend, running = _proven(name, model, settings, size)
        except GoosesightError as error:
            passed_over.append(f"{name}: {error}")
            failure = DeviceError if isinstance(error, DeviceError) else ConfigError
            continue
        return Opened(backend, name, running, "; not ".join([backend.name, *passed_over]))
    mend = "" if settings.backend in ("auto", "cpu") else '; mend that, or set `backend` to "auto" or "cpu"'
    raise failure(f"{model.path}: cannot run on {passed_over[-1]}{mend}")


def _proven(
    name: BackendName, model: Model, settings: DetectorSettings, size: tuple[int, int]
) -> tuple[Backend, Model]:
    backend: Backend
    if name == "tensorrt":
        from goosesight.detection.tensorrt_backend import TensorRTBackend

        backend = engine = TensorRTBackend(model, settings)
        model = engine.blueprint.model
    else:
        from goosesight.detection.onnx_runtime import OnnxRuntimeBackend

        backend = OnnxRuntimeBackend(model.graph, model.input.dtype, name == "cuda", settings.threads)
    try:
        backend.input_buffer(*size).fill(0)
        backend.run()
    except BaseException:
        backend.close()
        raise
    return backend, model
