"""Runs a network with TensorRT 10 or later, through pycuda."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from goosesight.core.errors import DeviceError, GoosesightError
from goosesight.core.units import Array
from goosesight.detection import engine_cache
from goosesight.detection.blueprint import Blueprint
from goosesight.detection.engine import build_plan, make_logger
from goosesight.detection.model import Model
from goosesight.detection.onnx_file import Tensor
from goosesight.detection.settings import DetectorSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Buffer:
    host: Array  # page-locked, so that copies are asynchronous
    device: Any


class TensorRTBackend:
    """One engine, one stream, and buffers that are allocated once.

    Each method makes the CUDA context current for its own duration, so whichever thread calls owns it.
    """

    slow_to_resize = True

    def __init__(self, model: Model, settings: DetectorSettings) -> None:
        try:
            import pycuda.driver as cuda
            import tensorrt as trt
        except ImportError as error:
            raise GoosesightError(str(error)) from error
        if int(trt.__version__.split(".")[0]) < 10:
            raise GoosesightError(f"TensorRT {trt.__version__} is older than 10")
        self._trt, self._cuda, self.blueprint = trt, cuda, Blueprint.of(model, settings)
        if self.blueprint.precision != self.blueprint.model.precision:
            log.info("%s: a float model, so it runs in FP16; `model quantize` makes INT8", model.path.name)
        try:
            cuda.init()
            device = cuda.Device(0)
            # The primary context is the one that TensorRT's own CUDA calls use.
            self._context = device.retain_primary_context()
        except cuda.Error as error:
            raise DeviceError(f"CUDA does not start: {error}") from error
        self._gpu = "{} sm_{}{}".format(device.name(), *device.compute_capability())
        self.name = f"tensorrt {trt.__version__} ({self._gpu}, {self.blueprint.precision})"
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
                try:
                    self._prepare(shape)
                except BaseException as error:
                    self._release()  # an engine that was refused must never run
                    if isinstance(error, TypeError | RuntimeError | ValueError):  # how the bindings fail
                        raise GoosesightError(f"TensorRT failed: {error}; {self._logger.cause()}") from error
                    raise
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
            raise DeviceError(f"CUDA failed: {error}") from error

    def _prepare(self, shape: tuple[int, ...]) -> None:
        """Loads the cached engine; or builds one, and caches it only if it answers as the CPU does."""
        blueprint, trt = self.blueprint, self._trt
        path = blueprint.engine_path(shape[3], shape[2])
        wanted = engine_cache.Provenance(
            blueprint.model.sha256, trt.__version__, self._gpu, blueprint.precision, shape
        )
        if engine_cache.was_rejected(path, wanted):
            raise GoosesightError(
                "`goosesight model build` rejected this engine; mend the cause and run it again"
            )
        try:
            return self._load(engine_cache.read_plan(path, wanted), shape)
        except (ValueError, GoosesightError) as reason:
            log.info("building %s, which can take minutes: %s", path.name, reason)
            self._release()
        plan = build_plan(trt, self._logger, blueprint.graph(), shape, blueprint.cache / "timings.cache")
        self._load(plan, shape)
        blueprint.check(self._buffers[0].host, self.run)
        return engine_cache.write_plan(path, wanted, plan)

    def _load(self, plan: bytes, shape: tuple[int, ...]) -> None:
        model, trt = self.blueprint.model, self._trt
        self._runtime = trt.Runtime(self._logger)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._execution = None if self._engine is None else self._engine.create_execution_context()
        if self._execution is None or not self._execution.set_input_shape(model.input.name, shape):
            raise GoosesightError(f"TensorRT could not load the engine: {self._logger.cause()}")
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
