"""A square training picture, and the geometry of putting photos on it."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from goosesight.core.boxes import areas, centres, clip, from_centres, intersections, sizes
from goosesight.core.units import Array
from goosesight_tools.train.network import LARGE, PREPROCESS
from goosesight_tools.train.stock import Photo
from goosesight_tools.train.targets import MIN_VISIBLE, NO_CLASS, SIZE_SLACK

SIDE_PX = 256
MAX_COVERED = 0.15  # of an object already on the canvas, by a new paste


@dataclass(frozen=True)
class View:
    """A window on a photo: the photo's point `centre` lands in its middle, through the 2x2 map `linear`."""

    photo: Photo
    centre: Array
    linear: Array
    width: int
    height: int

    def pixels(self, backdrop: Array | None = None) -> Array:
        """Drawn over `backdrop`, or over grey."""
        (a, b), (c, d) = self.linear.tolist()
        halvings = int(0.3 - 0.5 * math.log2(abs(a * d - b * c)))
        source = self.photo.pyramid[min(max(halvings, 0), len(self.photo.pyramid) - 1)]
        scaled = self.linear * (self.photo.size / source.shape[1::-1])
        # OpenCV puts pixel centres on integers; boxes put pixel edges there.
        shift = self._shift() + scaled.sum(axis=1) / 2 - 0.5
        grey = PREPROCESS.pad_value
        matrix = np.concatenate([scaled, shift[:, None]], axis=1)
        border = cv2.BORDER_CONSTANT if backdrop is None else cv2.BORDER_TRANSPARENT
        size = self.width, self.height
        return cv2.warpAffine(
            source, matrix, size, backdrop, borderMode=border, borderValue=(grey, grey, grey, 0)
        )

    def leaves_gaps(self) -> bool:
        return bool((np.abs(self.linear) @ self.photo.size < (self.width, self.height)).any())

    def boxes(self) -> Array:
        """Turned as the ellipses inside them would be: turning the corners makes a box too large."""
        boxes = self.photo.boxes
        extent = np.sqrt(sizes(boxes) ** 2 @ self.linear.T**2)
        return from_centres(centres(boxes) @ self.linear.T + self._shift(), extent)

    def _shift(self) -> Array:
        shift: Array = (self.width / 2, self.height / 2) - self.linear @ self.centre
        return shift


@dataclass
class Canvas:
    bgr: Array
    boxes: Array = field(default_factory=lambda: np.zeros((0, 4)))
    labels: Array = field(default_factory=lambda: np.zeros(0, int))

    @classmethod
    def of(cls, view: View, backdrop: Array | None = None) -> "Canvas":
        boxes = view.boxes()
        seen = areas(clip(boxes, (0, 0, view.width, view.height))) > 0
        return cls(view.pixels(backdrop), boxes[seen], view.photo.labels[seen])

    def trimmed(self) -> "Canvas":
        """Fit to be pasted: boxes end where the pixels do, and what is mostly cut off is ignored."""
        if not len(self.boxes):
            return self
        seen = clip(self.boxes, (0, 0, self.bgr.shape[1], self.bgr.shape[0]))
        kept = sizes(self.boxes).max(axis=1) < LARGE.max_px * SIZE_SLACK
        labels = np.where(areas(seen) >= MIN_VISIBLE * areas(self.boxes), self.labels, NO_CLASS)
        return Canvas(self.bgr, seen[kept], labels[kept])

    def find_room(self, width: int, height: int, rng: np.random.Generator) -> tuple[int, int] | None:
        """A corner at which a paste hides no object."""
        corners = (rng.random((8, 2)) * (SIDE_PX - width + 1, SIDE_PX - height + 1)).astype(int)
        places = np.concatenate([corners, np.add(corners, (width, height))], axis=1)
        free = (intersections(places, self.boxes) <= MAX_COVERED * areas(self.boxes)).all(axis=1)
        x, y = corners[free.argmax()].tolist()
        return (x, y) if free.any() else None

    def paste(self, patch: "Canvas", x: int, y: int, alpha: Array | None) -> None:
        """`alpha` is float32 in 0..1; None leaves a hard edge."""
        height, width = patch.bgr.shape[:2]
        under = self.bgr[y : y + height, x : x + width]
        under[:] = patch.bgr if alpha is None else cv2.blendLinear(patch.bgr, under, alpha, 1 - alpha)
        if len(patch.boxes):
            self.boxes = np.concatenate([self.boxes, np.add(patch.boxes, (x, y, x, y))])
            self.labels = np.concatenate([self.labels, patch.labels])

    def shade(self, alpha: Array, x: int, y: int) -> None:
        """Darken by `alpha`, as much of it as fits."""
        left, top = max(x, 0), max(y, 0)
        under = self.bgr[top : max(y + alpha.shape[0], 0), left : max(x + alpha.shape[1], 0)]
        under[:] = under * (1 - alpha[top - y :, left - x :][: under.shape[0], : under.shape[1], None])


def feather(width: int, height: int, edge_px: float) -> Array:
    """An alpha that rises from the rim to 1 over `edge_px`."""
    across, down = (np.arange(0.5, n, dtype=np.float32) / np.float32(edge_px) for n in (width, height))
    across, down = (np.minimum(np.minimum(ramp, ramp[::-1]), 1) for ramp in (across, down))
    alpha: Array = down[:, None] * across
    return alpha
