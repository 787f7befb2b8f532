"""The range ladder: real photos, shrunk to the size that a goose has at each range."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from goosesight.core.boxes import centres, clip, intersections, sizes
from goosesight.core.units import Array
from goosesight_tools.datasets.picture import Picture

SPANS_PX = (8, 12, 16, 24, 32, 64)
FRAME_SIZE = (640, 480)
PHOTOS_PER_FRAME = 6  # at most, and as many without a target
MAX_TILE_SIZE = (320, 240)  # a photo of distant geese is cropped to this, or it would fill the frame
BODY_M, FOCAL_PX = 0.35, 385  # a goose, and a D455 at 640x480

Tile = tuple[Array, Array, list[str]]  # BGR, boxes in its pixels, labels


def range_m(span_px: float) -> float:
    return BODY_M * FOCAL_PX / span_px


class Ladder:
    """Each photo with a target is pasted beside a target-free one of the same size, so seams tell nothing."""

    def __init__(self, photos: Sequence[Picture], ground: Sequence[Picture], target: str) -> None:
        self._target, self._ground = target, ground
        self._subjects = [photo for photo in photos if target in photo.labels]
        self._distractors = [photo for photo in photos if target not in photo.labels] or ground

    def __bool__(self) -> bool:
        return bool(self._subjects and self._ground)

    def rung(self, span_px: int, passes: int) -> Iterator[Picture]:
        """Frames that hold every photo `passes` times, shrunk until its largest target spans `span_px`."""
        rng = np.random.default_rng(span_px)
        order = np.concatenate([rng.permutation(len(self._subjects)) for _ in range(passes)])
        waiting = [tile for index in order if (tile := self._shrink(self._subjects[index], span_px))]
        number = 0
        while waiting:
            number += 1
            yield self._frame(f"{span_px} px, frame {number}", waiting, rng)

    def _shrink(self, photo: Picture, span_px: int) -> Tile | None:
        """None where the target is already smaller: enlarging would show a blur, not a nearer goose."""
        bgr, boxes = photo.load()
        spans = sizes(boxes).max(axis=1) * photo.rows(self._target)
        if spans.max() < span_px:
            return None
        size = np.maximum(np.round(np.array(bgr.shape[1::-1]) * span_px / spans.max()), 1).astype(int)
        bgr = cv2.resize(bgr, size.tolist(), interpolation=cv2.INTER_AREA)
        boxes = photo.boxes * np.tile(size, 2)
        width, height = kept = np.minimum(size, MAX_TILE_SIZE)
        x, y = (centres(boxes)[spans.argmax()] - kept / 2).clip(0, size - kept).astype(int)
        boxes = clip(boxes - (x, y, x, y), (0, 0, width, height))
        seen = (sizes(boxes) > 0).all(axis=1)
        return bgr[y : y + height, x : x + width], boxes[seen], np.array(photo.labels)[seen].tolist()

    def _distractor(self, size: tuple[int, ...], rng: np.random.Generator) -> Tile:
        photo = self._distractors[int(rng.integers(len(self._distractors)))]
        bgr = cv2.resize(photo.load()[0], size, interpolation=cv2.INTER_AREA)
        return bgr, photo.boxes * np.tile(size, 2), list(photo.labels)

    def _frame(self, name: str, waiting: list[Tile], rng: np.random.Generator) -> Picture:
        """Takes from `waiting` what fits, which is always at least one."""
        frame = _crop_to_frame(self._ground[int(rng.integers(len(self._ground)))].load()[0], rng)
        taken, boxes, labels = np.zeros((0, 4)), [], []
        for _ in range(min(PHOTOS_PER_FRAME, len(waiting))):
            size = waiting[-1][0].shape[1::-1]
            places = _two_places(size, taken, rng)
            if places is None:
                break
            taken = np.concatenate([taken, places])
            for (x1, y1, x2, y2), tile in zip(
                places, (waiting.pop(), self._distractor(size, rng)), strict=True
            ):
                frame[y1:y2, x1:x2] = tile[0]
                boxes.append(np.add(tile[1], (x1, y1, x1, y1)))
                labels += tile[2]
        return Picture.from_pixels(name, frame, np.concatenate(boxes), labels)


def _crop_to_frame(bgr: Array, rng: np.random.Generator) -> Array:
    size = np.array(bgr.shape[1::-1])
    if (size < FRAME_SIZE).any():
        return cv2.resize(bgr, FRAME_SIZE)
    x, y = rng.integers(size - FRAME_SIZE + 1)
    return bgr[y : y + FRAME_SIZE[1], x : x + FRAME_SIZE[0]].copy()


def _two_places(size: tuple[int, ...], taken: Array, rng: np.random.Generator) -> Array | None:
    """Two free boxes of `size`. The frame's corners are among the tries, so an empty frame has room."""
    room = np.subtract(FRAME_SIZE, size)
    corners = np.concatenate([rng.integers(room + 1, size=(60, 2)), room * [[0, 0], [1, 1]]])
    places = np.concatenate([corners, corners + size], axis=1)
    places = places[~intersections(places, taken).any(axis=1)]
    pairs = np.argwhere(intersections(places, places) == 0)
    return places[pairs[0]] if len(pairs) else None
