"""Runs a network with ONNX Runtime, on the CPU or through CUDA."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import onnxruntime as ort
from numpy.typing import DTypeLike

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
MAX_DEFAULT_THREADS = 4  # nano networks gain little from more, and the camera and links need a core
FATAL_ONLY = 4  # failures reach us as exceptions; the library need not print them as well


class OnnxRuntimeBackend:
    slow_to_resize = False

    def __init__(
        self, graph: bytes, dtype: DTypeLike, cuda: bool = False, threads: int | None = None
    ) -> None:
        provider = CUDA if cuda else CPU
        if provider not in ort.get_available_providers():
            raise GoosesightError("this onnxruntime runs on the CPU only")
        options = ort.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        # The library's default counts the machine's cores, not those that this process may use.
        options.intra_op_num_threads = threads or min(len(os.sched_getaffinity(0)), MAX_DEFAULT_THREADS)
        # Workers spin between layers, which is fast, but sleep between frames.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        with _one_line():
            self._session = ort.InferenceSession(graph, options, [provider], enable_fallback=0)
        if (loaded := self._session.get_providers()[0]) != provider:
            raise GoosesightError(f"{provider} is listed, but the model loaded on {loaded}")
        where = "CUDA" if cuda else f"CPU, {options.intra_op_num_threads} threads"
        self.name = f"onnxruntime {ort.__version__} ({where})"
        self._input_name = self._session.get_inputs()[0].name
        self._input: Array = np.empty(0, dtype)

    def input_buffer(self, width: int, height: int) -> Array:
        if self._input.shape != (1, 3, height, width):
            self._input = np.empty((1, 3, height, width), self._input.dtype)
        return self._input

    def run(self) -> list[Array]:
        with _one_line():
            return list(self._session.run(None, {self._input_name: self._input}))

    def close(self) -> None:
        self._session = None


def run_once(graph: bytes, tensor: Array) -> list[Array]:
    """The CPU's answer for one input. Raises ValueError with the cause."""
    try:
        with closing(OnnxRuntimeBackend(graph, tensor.dtype)) as backend:
            backend.input_buffer(tensor.shape[3], tensor.shape[2])[:] = tensor
            return backend.run()
    except GoosesightError as error:
        raise ValueError(str(error)) from error


@contextmanager
def _one_line() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library's exceptions share no other base
        raise GoosesightError(f"onnxruntime failed: {' '.join(str(error).split())}") from error
