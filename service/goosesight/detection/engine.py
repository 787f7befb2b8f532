"""Builds a TensorRT engine from an ONNX graph. Needs no GPU context of its own."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from goosesight.core.errors import GoosesightError
from goosesight.detection.engine_cache import read_sealed, write_sealed

log = logging.getLogger(__name__)

PROGRESS_PERIOD_S = 5.0


def make_logger(trt: ModuleType) -> Any:
    """A TensorRT logger that keeps the errors: calls that fail return only None or False."""

    class Logger(trt.ILogger):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors = [*self.errors[:7], " ".join(message.split())]
            log.debug("TensorRT: %s", message)

        def cause(self) -> str:
            errors, self.errors = self.errors, []
            return errors[0] if errors else "it gave no reason"

    return Logger()


def _make_monitor(trt: ModuleType) -> Any:
    """Logs a line every few seconds, which suits both a terminal and the journal."""

    class Monitor(trt.IProgressMonitor):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.cancelled = False
            self._phases: dict[str, str] = {}
            self._steps: dict[str, int] = {}
            self._started_s = self._told_s = time.monotonic()

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self._steps[phase_name] = num_steps

        def step_complete(self, phase_name: str, step: int) -> bool:
            self._phases[phase_name] = f"{phase_name} {step + 1}/{self._steps.get(phase_name, '?')}"
            if (now_s := time.monotonic()) - self._told_s >= PROGRESS_PERIOD_S:
                self._told_s = now_s
                log.info("building, %.0f s: %s", now_s - self._started_s, "; ".join(self._phases.values()))
            return not self.cancelled

        def phase_finish(self, phase_name: str) -> None:
            self._phases.pop(phase_name, None)

    return Monitor()


def build_plan(trt: ModuleType, logger: Any, graph: bytes, shape: tuple[int, ...], timings: Path) -> bytes:
    """A serialized engine for one input shape, in the precisions that the graph itself states.

    The kernels' timings are kept in `timings`, which makes the next build of a like network much quicker.
    """
    builder = trt.Builder(logger)
    # Strong typing is the one way to choose precision that TensorRT 10 and 11 share.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        if not parser.num_errors:
            raise GoosesightError(f"TensorRT refuses the model: {logger.cause()}")
        error = parser.get_error(0)
        raise GoosesightError(
            f"TensorRT refuses node {error.node_name()} ({error.node_operator()}): "
            + " ".join(error.desc().split())
        )
    config = builder.create_builder_config()
    config.progress_monitor = monitor = _make_monitor(trt)
    image = network.get_input(0)
    if -1 in tuple(image.shape):
        profile = builder.create_optimization_profile()
        profile.set_shape(image.name, shape, shape, shape)
        config.add_optimization_profile(profile)
    cache = _attach_timings(config, timings)
    logger.errors.clear()  # a refused timing cache is not the cause of what may follow
    with _cancelling(monitor):
        plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise GoosesightError(f"TensorRT could not build an engine: {logger.cause()}")
    if cache is not None:
        write_sealed(timings, bytes(cache.serialize()))
    return bytes(plan)


@contextmanager
def _cancelling(monitor: Any) -> Iterator[None]:
    """TensorRT swallows a KeyboardInterrupt that is raised in its callbacks, so it is raised afterwards."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {
        number: signal.signal(number, lambda *_: setattr(monitor, "cancelled", True)) for number in numbers
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if monitor.cancelled:
        raise KeyboardInterrupt


def _attach_timings(config: Any, path: Path) -> Any:
    """The stored timings or, if those are absent or another GPU's, empty ones."""
    try:
        stored = read_sealed(path)
    except (OSError, ValueError):
        stored = b""
    for content in (stored, b""):
        cache = config.create_timing_cache(content)
        if cache is not None and config.set_timing_cache(cache, ignore_mismatch=False):
            return cache
    return None
