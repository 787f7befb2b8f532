"""The graph that TensorRT is handed for a model, and the proof that its engine is sound."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight.detection.half import to_half
from goosesight.detection.model import Model, bundled_model, read_model
from goosesight.detection.settings import DetectorSettings

log = logging.getLogger(__name__)

# Wide enough for INT8's rounding. It catches overflow and wrong kernels; `model build` looks closer.
TOLERANCE, AGREEING_SHARE = 0.1, 0.98


@dataclass(frozen=True)
class Blueprint:
    model: Model
    precision: str

    @classmethod
    def of(cls, model: Model, settings: DetectorSettings) -> "Blueprint":
        if settings.model is None:
            return cls(read_model(bundled_model(int8=True), settings), "int8")
        if model.precision == "fp32" and settings.fp16:
            log.info(
                "%s: a float model, so it runs in FP16; `goosesight model quantize` makes INT8",
                model.path.name,
            )
            return cls(model, "fp16")
        return cls(model, model.precision)

    def graph(self) -> bytes:
        if self.precision == self.model.precision:
            return self.model.graph
        return bytes(to_half(self.model.graph).SerializeToString())

    def check(self, tensor: Array, run: Callable[[], list[Array]]) -> None:
        """Fills an engine's input with a pattern, and compares its answer with ONNX Runtime's."""
        from goosesight.detection.onnx_runtime import run_once

        blotches = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
        self.model.recipe.normalize(cv2.resize(blotches, tensor.shape[:1:-1]), tensor[0])
        for output, got, expected in zip(
            self.model.outputs, run(), run_once(self.model.graph, tensor), strict=True
        ):
            # Sorted, because a model that keeps its best rows may order near ties differently.
            got, expected = (
                np.sort(a.astype(np.float32), axis=int(np.argmax(a.shape))) for a in (got, expected)
            )
            close = np.isclose(got, expected, TOLERANCE, TOLERANCE)
            if close.mean() < AGREEING_SHARE or np.isfinite(got).sum() < np.isfinite(expected).sum():
                mend = "; set `fp16 = false`" if self.precision != self.model.precision else ""
                raise GoosesightError(
                    f"the {self.precision} engine disagrees with ONNX Runtime on {1 - close.mean():.1%} of "
                    f"{output.name}{mend}"
                )
