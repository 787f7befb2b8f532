"""What a detector saw in one frame."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np

from goosesight.core.health import Fault
from goosesight.core.units import Array

Region = tuple[int, int, int, int]  # x1, y1, x2, y2 in camera pixels


class Rejection(msgspec.Struct, frozen=True):
    """A box that a second look has struck out."""

    label: str
    score: float
    box_xyxy_px: tuple[float, float, float, float]
    reason: str


@dataclass(frozen=True)
class Detections:
    """Parallel arrays, one row a box. A place or a class that was not searched is no evidence of absence."""

    boxes: Array = field(default_factory=lambda: np.zeros((0, 4)))  # x1, y1, x2, y2 in camera pixels
    scores: Array = field(default_factory=lambda: np.zeros(0))
    labels: Array = field(default_factory=lambda: np.zeros(0, object))  # class names
    keep_clear: Array = field(default_factory=lambda: np.zeros(0, bool))  # the role: False for a target
    regions: tuple[Region, ...] = ()  # where the detector looked
    classes: frozenset[str] = frozenset()  # what it looked for
    bad_rows: int = 0  # rows of the network's output that held NaN or infinity
    broken: bool = False  # the output was mostly such rows, so an empty list means nothing
    follows: Array | None = None  # for boxes that no detector found: the track that each was followed from
    sure_score: float = 0.0  # a box under this is doubtful: it counts only if large enough, and moving
    rejected: tuple[Rejection, ...] = ()

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def doubtful(self) -> Array:
        return self.scores < self.sure_score

    @property
    def fault(self) -> Fault:
        return Fault.BROKEN_INFERENCE if self.broken else Fault.BAD_ROWS if self.bad_rows else Fault.NONE

    def select(self, rows: Array) -> "Detections":
        """The rows picked by a mask or by indices."""
        return replace(
            self,
            boxes=self.boxes[rows],
            scores=self.scores[rows],
            labels=self.labels[rows],
            keep_clear=self.keep_clear[rows],
            follows=None if self.follows is None else self.follows[rows],
        )
