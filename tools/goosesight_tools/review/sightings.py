"""What one turn of the loop offers for review."""

from dataclasses import dataclass

import cv2
import numpy as np

from goosesight.core.result import Detection
from goosesight.core.units import Array
from goosesight.detection.decode import suppress
from goosesight.runtime.loop import Outcome
from goosesight_tools.review.disputes import disputed

DOUBLE_IOU = 0.5
THUMBNAIL_PX = 12


@dataclass(frozen=True)
class Sightings:
    """One box for each thing seen, however many detectors saw it."""

    frame: int
    exposure_ns: int
    bgr: Array | None  # None where a recording did not keep the picture
    detections: list[Detection]
    boxes: Array
    disputed: Array
    coasting: list[int]  # the targets that were looked for and missed
    late: tuple[Detection, ...] = ()  # in earlier pictures, so only their scores are of use

    @classmethod
    def of(cls, outcome: Outcome) -> "Sightings":
        frame, result = outcome.frame, outcome.result
        own = tuple(one for one in result.detections if not one.age_s)  # a late box is of another picture
        boxes = np.reshape([one.box_xyxy_px for one in own], (-1, 4))
        rows = _without_doubles(own, boxes)
        return cls(
            frame=frame.index,
            exposure_ns=frame.exposure_ns,
            bgr=frame.bgr if frame.has_pixels else None,
            detections=[own[row] for row in rows],
            boxes=boxes[rows],
            disputed=disputed(
                boxes[rows],
                [
                    found
                    for one in (outcome.step, *outcome.step.late)
                    for found in one.detections
                    if found.follows is None
                ],
            ),
            coasting=[target.id for target in result.targets if target.coasting],
            late=tuple(one for one in result.detections if one.age_s and not one.followed),
        )

    @property
    def doubt(self) -> float:
        """Roughly, how many mistakes a person would find in this frame."""
        unsure = sum(1 - one.score for one in self.detections)
        return unsure + int(self.disputed.sum()) + len(self.coasting) / 2


def _without_doubles(detections: tuple[Detection, ...], boxes: Array) -> list[int]:
    """Of two boxes of one role in one place, the one with a track stays, or else the surer."""
    ranks = np.array([one.score + bool(one.target_id) for one in detections])
    roles = np.array([one.role == "target" for one in detections], int)
    return sorted(np.asarray(suppress(boxes, ranks, roles, DOUBLE_IOU)).tolist()) if detections else []


def thumbnail(bgr: Array) -> Array:
    return cv2.resize(bgr, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA).astype(np.float32)


def difference(thumbnails: Array, other: Array) -> Array:
    """The root mean square, in grey levels, between `other` and one thumbnail or a stack of them."""
    levels: Array = np.sqrt(((thumbnails - other) ** 2).mean(axis=(-3, -2, -1)))
    return levels
