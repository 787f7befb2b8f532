"""Runs a network with TensorRT 10 or later, through pycuda."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight.detection import engine_cache
from goosesight.detection.engine import build_plan, make_logger
from goosesight.detection.model import Model
from goosesight.detection.onnx_file import Tensor


@dataclass(frozen=True)
class _Buffer:
    host: Array  # page-locked, so that copies are asynchronous
    device: Any


class TensorRTBackend:
    """One engine, one stream, and buffers that are allocated once.

    Each method makes the CUDA context current for its own duration, so whichever thread calls owns it.
    """

    def __init__(self, model: Model, cache: Path | None = None) -> None:
        try:
            import pycuda.driver as cuda
            import tensorrt as trt
        except ImportError as error:
            raise GoosesightError(str(error)) from error
        if int(trt.__version__.split(".")[0]) < 10:
            raise GoosesightError(f"TensorRT {trt.__version__} is older than 10")
        self._trt, self._cuda, self._model = trt, cuda, model
        self._cache = cache or engine_cache.default_folder()
        try:
            cuda.init()
            device = cuda.Device(0)
            # The primary context is the one that TensorRT's own CUDA calls use.
            self._context = device.retain_primary_context()
        except cuda.Error as error:
            raise GoosesightError(f"CUDA does not start: {error}") from error
        self._gpu = "{} sm_{}{}".format(device.name(), *device.compute_capability())
        self.name = f"tensorrt {trt.__version__} ({self._gpu}, {model.precision})"
        self._logger = make_logger(trt)
        self._buffers: list[_Buffer] = []  # the input, then the outputs in the model's order
        self._runtime: Any = None
        self._engine: Any = None
        self._execution: Any = None
        self._stream: Any = None

    def input_buffer(self, width: int, height: int) -> Array:
        shape = (1, 3, height, width)
        if not self._buffers or self._buffers[0].host.shape != shape:
            with self._current():
                self._release()
                self._load(shape)
        return self._buffers[0].host

    def run(self) -> list[Array]:
        image, *outputs = self._buffers
        with self._current():
            self._cuda.memcpy_htod_async(image.device, image.host, self._stream)
            started = self._execution.execute_async_v3(self._stream.handle)
            for output in outputs if started else ():
                self._cuda.memcpy_dtoh_async(output.host, output.device, self._stream)
            self._stream.synchronize()
        if not started:
            raise GoosesightError(f"TensorRT could not run the engine: {self._logger.cause()}")
        return [output.host for output in outputs]

    def close(self) -> None:
        if self._context is not None:
            with self._current():
                self._release()
            self._context.detach()
            self._context = None

    @contextmanager
    def _current(self) -> Iterator[None]:
        try:
            self._context.push()
            try:
                yield
            finally:
                self._cuda.Context.pop()
        except self._cuda.Error as error:
            raise GoosesightError(f"CUDA failed: {error}") from error

    def _load(self, shape: tuple[int, ...]) -> None:
        model, trt = self._model, self._trt
        path = engine_cache.engine_path(self._cache, model.path, shape)
        wanted = engine_cache.Provenance(model.sha256, trt.__version__, self._gpu, model.precision, shape)
        plan = engine_cache.cached_plan(
            path, wanted, lambda: build_plan(trt, self._logger, model.graph, shape)
        )
        self._runtime = trt.Runtime(self._logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._execution = None if self._engine is None else self._engine.create_execution_context()
        if self._execution is None or not self._execution.set_input_shape(model.input.name, shape):
            raise GoosesightError(f"TensorRT could not load {path}: {self._logger.cause()}")
        self._stream = self._cuda.Stream()
        for tensor in (model.input, *model.outputs):
            self._bind(tensor)

    def _bind(self, tensor: Tensor) -> None:
        shape = tuple(self._execution.get_tensor_shape(tensor.name))
        if min(shape, default=1) < 0:
            raise GoosesightError(
                f"the size of output {tensor.name} depends on the picture; export without NMS"
            )
        # The network is strongly typed, so its tensors have the types that the file declares.
        host = self._cuda.pagelocked_empty(shape, tensor.dtype)
        self._buffers.append(buffer := _Buffer(host, self._cuda.mem_alloc(host.nbytes)))
        if not self._execution.set_tensor_address(tensor.name, int(buffer.device)):
            raise GoosesightError(f"TensorRT refuses a buffer for {tensor.name}: {self._logger.cause()}")

    def _release(self) -> None:
        # TensorRT's objects must go in the reverse order of their making.
        self._execution = None
        self._engine = None
        self._runtime = None
        while self._buffers:
            self._buffers.pop().device.free()
        self._stream = None
