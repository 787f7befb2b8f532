"""From a network's output to boxes in model pixels. Rows are thresholded first, so that few are decoded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.units import Array
from goosesight.detection import layouts
from goosesight.detection.model import Model
from goosesight.detection.roles import Roles

MAX_CANDIDATES = 3000  # bounds NMS, whose time grows with the square


@dataclass(frozen=True)
class Candidates:
    boxes: Array  # (N, 4) float64: the area of a large box overflows float16
    scores: Array
    classes: Array
    bad_rows: int  # held NaN or infinity
    total_rows: int


class Decoder:
    def __init__(self, model: Model, roles: Roles, min_scores: Array) -> None:
        """`min_scores` has a threshold for each class."""
        self._layout = model.layout
        self._min_scores, self._min_score = min_scores, float(min_scores.min())
        self._keep_clear = np.array([name in roles.keep_clear for name in model.names])
        self._kept = self._keep_clear | [name in roles.target for name in model.names]
        self._kept_classes = np.flatnonzero(self._kept)

    def __call__(self, outputs: Sequence[Array], size: tuple[int, int]) -> Candidates:
        """`size` is the network input's width and height."""
        with np.errstate(all="ignore"):
            if self._layout == "end_to_end":
                return self._end_to_end(outputs[0][0])
            if self._layout in ("detr", "detr_sigmoid"):
                return self._detr(outputs, size)
            return self._yolo(outputs[0], size)

    def _yolo(self, output: Array, size: tuple[int, int]) -> Candidates:
        table = (
            output[0].T if layouts.channels_first(self._layout, output.shape, len(self._kept)) else output[0]
        )
        first_score = layouts.BOX_COLUMNS[self._layout]
        objectness = first_score == 5
        best = table[:, 4] if objectness else table.T[first_score + self._kept_classes].max(axis=0, initial=0)
        picked = np.flatnonzero(~(best < self._min_score))  # written so that NaN is picked, and counted
        rows = table[picked].astype(np.float64)
        centres, sizes = rows[:, :2], rows[:, 2:4]
        if self._layout == "yolox":
            cells = _yolox_cells(*size)[picked]
            centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:]
        scores = rows[:, first_score:] * rows[:, 4:5] if objectness else rows[:, first_score:]
        return self._choose_classes(geometry.from_centres(centres, sizes), scores, len(table))

    def _detr(self, outputs: Sequence[Array], size: tuple[int, int]) -> Candidates:
        which = layouts.detr_logits([output.shape for output in outputs]) or 0
        logits, boxes = outputs[which][0].astype(np.float32), outputs[1 - which][0].astype(np.float64)
        if self._layout == "detr":
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            scores = odds[:, :-1] / odds.sum(axis=1, keepdims=True)  # the last class is "no object"
        else:
            scores = 1 / (1 + np.exp(-logits))
        corners = geometry.from_centres(boxes[:, :2] * size, boxes[:, 2:] * size)
        return self._choose_classes(corners, scores.astype(np.float64), len(boxes))

    def _choose_classes(self, boxes: Array, scores: Array, total_rows: int) -> Candidates:
        """A row counts as its best class, and also as any keep-clear class that passes the threshold."""
        best, kept = scores.max(axis=1, keepdims=True), self._kept_classes
        finite, scores = np.isfinite(boxes.sum(axis=1) + scores.sum(axis=1)), scores[:, kept]
        eligible = (self._keep_clear[kept] | (scores == best)) & (scores >= self._min_scores[kept])
        rows, columns = np.nonzero(eligible & finite[:, None])
        bad_rows = len(finite) - np.count_nonzero(finite)
        return Candidates(boxes[rows], scores[rows, columns], kept[columns], int(bad_rows), total_rows)

    def _end_to_end(self, table: Array) -> Candidates:
        rows = table[~(table[:, 4] < self._min_score)].astype(np.float64)
        sound = np.isfinite(rows.sum(axis=1)) & (rows[:, 5] >= 0) & (rows[:, 5] < len(self._kept))
        rows = rows[sound]
        classes = rows[:, 5].astype(int)
        rows = rows[self._kept[classes] & (rows[:, 4] >= self._min_scores[classes])]
        return Candidates(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), int((~sound).sum()), len(table))


@cache
def _yolox_cells(width: int, height: int) -> Array:
    """(N, 3): column, row and stride of each output row."""
    levels = []
    for stride in layouts.STRIDES:
        rows, columns = np.indices((-(-height // stride), -(-width // stride))).reshape(2, -1)
        levels.append(np.stack([columns, rows, np.full_like(rows, stride)], axis=1))
    return np.concatenate(levels)


def suppress(boxes: Array, scores: Array, classes: Array, max_iou: float) -> Array:
    """Per-class non-maximum suppression: the indices to keep, best first."""
    if len(scores) < 2:
        return np.arange(len(scores))
    # Moving each class to a place of its own keeps classes from suppressing one another.
    apart = classes[:, None] * (boxes.max() - boxes.min() + 1)
    xywh = np.concatenate([boxes[:, :2] + apart, geometry.sizes(boxes)], axis=1)
    kept = cv2.dnn.NMSBoxes(xywh, scores.astype(np.float32), 0.0, max_iou, top_k=MAX_CANDIDATES)  # type: ignore[arg-type]
    return np.asarray(kept, int)
