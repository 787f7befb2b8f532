"""A second look at a detector's boxes, by a small classifier that was taught a site's look-alikes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import cv2
import msgspec
import numpy as np
import onnxruntime as ort

from goosesight.core.boxes import centres, sizes
from goosesight.core.errors import ConfigError
from goosesight.core.units import Array
from goosesight.detection.onnx_file import VERIFIER_KEY
from goosesight.detection.onnx_runtime import CPU, FATAL_ONLY
from goosesight.detection.roles import NEVER_APPROACHED

MIN_CROP_PX = 8
MAX_CROP_PX = 256  # a larger square is sampled down to this, so a near goose costs no more than a far one
INPUT_PX = 64
BATCH = 64  # crops a run; bounds the memory that a crowded frame takes
MAX_FILE_BYTES = 2**27
MEND = "make one with `goosesight model train --verifier DIR`"


class Classes(msgspec.Struct, frozen=True):
    """What a verifier file says of itself."""

    names: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]
    targets: tuple[str, ...]
    keep_clear: tuple[str, ...] = ()


class Verifier:
    """`targets` are the classes that it was trained to let through; `keep_clear`, those never approached."""

    def __init__(self, path: Path) -> None:
        content = _read(path)
        self.path, self.sha256 = path, hashlib.sha256(content).hexdigest()
        self._session = _open(path, content)
        classes = self._check()
        self.names = classes.names
        self.keep_clear = frozenset(classes.keep_clear) | NEVER_APPROACHED.intersection(self.names)
        self.targets = frozenset(classes.targets) - self.keep_clear
        self._labels = np.array(self.names, object)

    def classify(self, bgr: Array, boxes: Array) -> tuple[Array, Array]:
        """The class of each of (N, 4) boxes, and its score in 0..1. The tuned threshold is in the graph."""
        boxes = np.reshape(boxes, (-1, 4))
        scores = np.empty((len(boxes), len(self.names)))
        for start in range(0, len(boxes), BATCH):
            scores[start : start + BATCH] = self.scores(as_input(crops(bgr, boxes[start : start + BATCH])))
        return self._labels[scores.argmax(axis=1)], scores.max(axis=1)

    def scores(self, batch: Array) -> Array:
        """(N, classes) for what `as_input` gives. Each row adds up to 1."""
        scores: Array = self._session.run(["scores"], {"crops": batch})[0]
        return scores

    def _check(self) -> Classes:
        """Tried once now, so that a bad file stops the start and not the flight."""
        stated = self._session.get_modelmeta().custom_metadata_map
        if VERIFIER_KEY not in stated:
            raise ConfigError(f"{self.path}: is an ONNX model, but no verifier; {MEND}")
        try:
            classes = msgspec.json.decode(stated[VERIFIER_KEY], type=Classes)
            scores = self.scores(np.zeros((2, INPUT_PX, INPUT_PX, 3), np.uint8))
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            cause = " ".join(str(error).split())
            raise ConfigError(f"{self.path}: is a damaged verifier ({cause}); {MEND}") from error
        if scores.shape != (2, len(classes.names)) or not np.isfinite(scores).all():
            raise ConfigError(f"{self.path}: does not give a score for each of its classes; {MEND}")
        return classes


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise ConfigError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}; {MEND}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: is too large to be a verifier; {MEND}")
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; check its permissions") from error


def _open(path: Path, content: bytes) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = 1  # the graph is too small to share out, and the detector has the cores
    try:
        return ort.InferenceSession(content, options, [CPU], enable_fallback=0)
    except Exception as error:
        raise ConfigError(f"{path}: is cut off or is not an ONNX model; copy it again, or {MEND}") from error


def crops(bgr: Array, boxes: Array) -> list[Array]:
    """For each box, the centred square of twice its longer side. Past the picture, its edge is repeated."""
    sides_px = np.maximum(np.round(2 * sizes(boxes).max(axis=1)), MIN_CROP_PX)
    corners_px = np.round(centres(boxes) - sides_px[:, None] / 2)
    return [_square(bgr, x, y, side) for (x, y), side in zip(corners_px, sides_px, strict=True)]


def _square(bgr: Array, x: float, y: float, side_px: float) -> Array:
    size = int(min(side_px, MAX_CROP_PX))
    step = side_px / size
    # OpenCV puts pixel centres on integers; boxes put pixel edges there.
    picture_from_crop = np.array([[step, 0, x + (step - 1) / 2], [0, step, y + (step - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(bgr, picture_from_crop, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def as_input(squares: Sequence[Array]) -> Array:
    """(N, INPUT_PX, INPUT_PX, 3) BGR bytes: all else that a verifier needs is in its graph."""
    batch = np.empty((len(squares), INPUT_PX, INPUT_PX, 3), np.uint8)
    for square, row in zip(squares, batch, strict=True):
        how = cv2.INTER_AREA if len(square) > INPUT_PX else cv2.INTER_LINEAR
        cv2.resize(square, (INPUT_PX, INPUT_PX), row, interpolation=how)
    return batch
