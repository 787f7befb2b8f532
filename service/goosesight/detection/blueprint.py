"""The graph that TensorRT is handed for a model, and the proof that its engine is sound."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import cv2
import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight.detection import engine_cache
from goosesight.detection.model import Model, bundled_model, read_model
from goosesight.detection.settings import DetectorSettings

# Wide enough for INT8's rounding. It catches overflow and wrong kernels; `model build` looks closer.
TOLERANCE, AGREEING_SHARE = 0.1, 0.98
BEST_ROWS, FAINTEST_SCORE, SCORE_FACTOR = 10, 0.01, 3


@dataclass(frozen=True)
class Blueprint:
    model: Model
    precision: str
    cache: Path

    @classmethod
    def of(cls, model: Model, settings: DetectorSettings) -> "Blueprint":
        cache = settings.engine_cache or engine_cache.default_folder()
        if settings.model is None:
            return cls(read_model(bundled_model(int8=True), settings), "int8", cache)
        if model.precision == "fp32" and settings.fp16:
            return cls(model, "fp16", cache)
        return cls(model, model.precision, cache)

    def engine_path(self, width: int, height: int) -> Path:
        """For the network's input of this size."""
        return engine_cache.engine_path(self.cache, self.model.path, width, height)

    def graph(self) -> bytes:
        if self.precision == self.model.precision:
            return self.model.graph
        from goosesight.detection.half import to_half  # slow to import, and needed only for a build

        return bytes(to_half(self.model.graph).SerializeToString())

    def check(self, tensor: Array, run: Callable[[], list[Array]]) -> None:
        """Compares an engine's answer for a picture of simulated geese and people with ONNX Runtime's."""
        from goosesight.detection.onnx_runtime import run_once

        picture = np.frombuffer((resources.files(__package__) / "check.jpg").read_bytes(), np.uint8)
        self.model.preprocessor(tensor)(np.asarray(cv2.imdecode(picture, cv2.IMREAD_COLOR)))
        for output, got, expected in zip(
            self.model.outputs, run(), run_once(self.model.graph, tensor), strict=True
        ):
            if not _agree(got, expected):
                mend = "; set `fp16 = false`" if self.precision != self.model.precision else ""
                raise GoosesightError(
                    f"the {self.precision} engine disagrees with ONNX Runtime on {output.name}{mend}"
                )


def _agree(got: Array, expected: Array) -> bool:
    # Each column is sorted, because a model that keeps its best rows may order near ties differently.
    axis = int(np.argmax(expected.shape))
    got, expected = (np.sort(np.moveaxis(a.astype(np.float32), axis, 0), axis=0) for a in (got, expected))
    close = np.isclose(got, expected, TOLERANCE, TOLERANCE).mean() >= AGREEING_SHARE
    # Nearly all scores are nearly 0, so that test would pass an engine that sees nothing: compare the best.
    best, expected_best = got[-BEST_ROWS:].mean(axis=0), expected[-BEST_ROWS:].mean(axis=0)
    scores = (expected[0] >= 0) & (expected[-1] <= 1) & (expected_best > FAINTEST_SCORE)
    ratios = best[scores] / expected_best[scores]
    sees = ((ratios > 1 / SCORE_FACTOR) & (ratios < SCORE_FACTOR)).all()
    return bool(close and sees and np.isfinite(got).sum() >= np.isfinite(expected).sum())
