"""Builds a TensorRT engine from an ONNX graph. Needs no GPU context of its own."""

import logging
from types import ModuleType
from typing import Any

from goosesight.core.errors import GoosesightError

log = logging.getLogger(__name__)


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


def build_plan(trt: ModuleType, logger: Any, graph: bytes, shape: tuple[int, ...]) -> bytes:
    """A serialized engine for one input shape, in the precisions that the graph itself states."""
    builder = trt.Builder(logger)
    # Strong typing is the one way to choose precision that TensorRT 10 and 11 share.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        error = parser.get_error(0)
        raise GoosesightError(
            f"TensorRT refuses node {error.node_name()} ({error.node_operator()}): "
            + " ".join(error.desc().split())
        )
    config = builder.create_builder_config()
    image = network.get_input(0)
    if -1 in tuple(image.shape):
        profile = builder.create_optimization_profile()
        profile.set_shape(image.name, shape, shape, shape)
        config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise GoosesightError(f"TensorRT could not build an engine: {logger.cause()}")
    return bytes(plan)
