"""A small picture of each track, from about its largest and surest box."""

import math

import cv2

from goosesight.core.units import Array
from goosesight.output import overlay
from goosesight.recording.reader import Box, Recorded

SIDE_PX, JPEG_QUALITY = 96, 70
CONTEXT, LEAST_CROP_PX = 2.0, 32
# Decoding a picture costs more than all else that a frame needs, so one must be worth it.
BETTER, BETTER_EVERY_S = 1.3, 1.0


class Thumbnails:
    def __init__(self) -> None:
        self.jpegs: dict[int, bytes] = {}  # by track id
        self._worth: dict[int, float] = {}
        self._decoded_s = -math.inf

    def add(self, t_s: float, recorded: Recorded) -> None:
        if not recorded.color:
            return
        better = [
            (box.target_id, box, worth)
            for box in recorded.boxes
            if box.target_id
            and not box.age_s
            and (worth := _worth(box, recorded.step.size)) > BETTER * self._worth.get(box.target_id, 0)
        ]
        first = any(track not in self.jpegs for track, _, _ in better)
        if not first and (not better or t_s - self._decoded_s < BETTER_EVERY_S):
            return
        self._decoded_s = t_s
        if (frame := recorded.frame(0, with_pixels=True)).has_pixels:
            for track, box, worth in better:
                self.jpegs[track], self._worth[track] = _cut(frame.bgr, box), worth


def _worth(box: Box, size_px: tuple[int, int]) -> float:
    x1, y1, x2, y2 = box.box_xyxy_px
    whole = min(x1, y1, size_px[0] - x2, size_px[1] - y2) >= 1
    return box.score * math.sqrt((x2 - x1) * (y2 - y1)) * (1 if whole else 0.1)


def _cut(bgr: Array, box: Box) -> bytes:
    """Marked at the corners of its box, as a flock puts several birds in one crop."""
    x1, y1, x2, y2 = box.box_xyxy_px
    side = max(LEAST_CROP_PX, round(CONTEXT * max(x2 - x1, y2 - y1)))
    crop = cv2.getRectSubPix(bgr, (side, side), ((x1 + x2 - 1) / 2, (y1 + y2 - 1) / 2))
    small = cv2.resize(
        crop, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA if side > SIDE_PX else cv2.INTER_CUBIC
    )
    reach = [round(SIDE_PX / 2 * length / side) + 4 for length in (x2 - x1, y2 - y1)]
    for right, down in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        x, y = SIDE_PX // 2 + right * reach[0], SIDE_PX // 2 + down * reach[1]
        for end in ((x - 5 * right, y), (x, y - 5 * down)):
            cv2.line(small, (x, y), end, overlay.UNCONFIRMED)
    return cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes()
