"""Finds each track again between detections, by normalized cross-correlation on a small window."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from goosesight.core.detections import Detections
from goosesight.core.frame import Frame
from goosesight.core.result import Detection
from goosesight.core.tracking import Expected
from goosesight.core.units import NS_PER_S, Array

LONGEST_NS = NS_PER_S  # after the detection that a template was cut from
CONTEXT_PX = 2  # the ground round it gives even a plain blob an edge
SEARCH_PX = 10  # to each side of where it is expected, and more for a large box
LARGEST_PX = 32  # larger boxes are matched on every n-th pixel
MIN_CORRELATION, MIN_CONTRAST = 0.6, 3.0
MAX_FOLLOWED = 64  # bounds the time


@dataclass(frozen=True)
class Template:
    seen: Detection
    exposure_ns: int
    green: Array  # the channel with the most detail and the least noise
    stride: int
    box_px: Array  # the detection's box, from the template's corner


class Follower:
    """Templates come from detections alone and are never refreshed by a match, so they cannot drift."""

    def __init__(self) -> None:
        self._templates: dict[int, Template] = {}

    def learn(self, frame: Frame, detections: Iterable[Detection]) -> None:
        for seen in detections:
            box = np.array(seen.box_xyxy_px)
            corner, stride = (
                box[:2].astype(int) - CONTEXT_PX,
                1 + int((box[2:] - box[:2]).max() // LARGEST_PX),
            )
            green, corner = _window(frame, corner, box[2:].astype(int) + CONTEXT_PX + 1, stride)
            if seen.target_id and green.std() >= MIN_CONTRAST:
                inner_px = box - np.tile(corner, 2)
                self._templates[seen.target_id] = Template(seen, frame.exposure_ns, green, stride, inner_px)

    def follow(self, frame: Frame, expected: Expected) -> Detections:
        """Those of these tracks that are found near where they are expected."""
        oldest_ns = frame.exposure_ns - LONGEST_NS
        self._templates = {id: one for id, one in self._templates.items() if one.exposure_ns >= oldest_ns}
        known = [
            (id, box)
            for id, box in zip(expected.ids.tolist(), expected.boxes, strict=True)
            if id in self._templates
        ]
        matches = [
            (id, self._templates[id].seen, *match)
            for id, box in known[:MAX_FOLLOWED]
            if (match := _match(frame, self._templates[id], (box[:2] + box[2:]) / 2))
        ]
        if not matches:
            return Detections(follows=np.zeros(0, int))
        found_ids, seen, boxes, correlations = zip(*matches, strict=True)
        return Detections(
            boxes=np.array(boxes),
            scores=np.array(correlations),
            labels=np.array([one.label for one in seen], object),
            keep_clear=np.array([one.role == "keep_clear" for one in seen]),
            follows=np.array(found_ids),
        )


def _match(frame: Frame, template: Template, centre_px: Array) -> tuple[Array, float] | None:
    stride, size = template.stride, np.array(template.green.shape[::-1])
    reach = size * stride // 2 + SEARCH_PX * stride
    window, corner = _window(frame, centre_px.astype(int) - reach, centre_px.astype(int) + reach, stride)
    if (window.shape[::-1] < size).any():
        return None
    _, correlation, _, place = cv2.minMaxLoc(cv2.matchTemplate(window, template.green, cv2.TM_CCOEFF_NORMED))
    if not correlation >= MIN_CORRELATION:
        return None
    return template.box_px + np.tile(corner + stride * np.array(place), 2), min(correlation, 1.0)


def _window(frame: Frame, low: Array, high: Array, stride: int) -> tuple[Array, Array]:
    """The part of it that is in the picture, and that part's corner."""
    low, high = np.maximum(low, 0), np.maximum(high, 0)
    return np.ascontiguousarray(frame.bgr[low[1] : high[1] : stride, low[0] : high[0] : stride, 1]), low
