"""Draws results on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from goosesight.core.frame import Frame
from goosesight.core.health import Health
from goosesight.core.result import Result
from goosesight.core.units import Array
from goosesight.output.summary import counted

Color = tuple[int, int, int]  # BGR

TARGET: Color = (0, 215, 255)
KEEP_CLEAR: Color = (60, 60, 255)
UNCONFIRMED: Color = (220, 220, 220)
HEALTH: dict[Health, Color] = {"ok": (120, 230, 120), "degraded": TARGET, "blind": KEEP_CLEAR}
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.38
MARGIN_PX = 2  # keeps the outline off a bird that is only a few pixels wide
BANNER_PX = 18


def annotate(frame: Frame, result: Result) -> Array:
    """A copy of the frame, with each detection's box, its track's id and its range, under a status line."""
    picture = frame.bgr.copy()
    captions, colors = [], []
    followed = {seen.target_id for seen in result.detections if seen.followed}
    shown = [seen for seen in result.detections if not (seen.age_s and seen.target_id in followed)]
    for seen in shown:
        name = (
            f"{seen.label} {seen.score:.2f}" if seen.target_id is None else f"{seen.label} {seen.target_id}"
        )
        captions.append(name if seen.range_m is None else f"{name} {seen.range_m:.1f}m")
        colors.append(
            KEEP_CLEAR if seen.role == "keep_clear" else UNCONFIRMED if seen.target_id is None else TARGET
        )
    draw_boxes(picture, np.array([seen.box_xyxy_px for seen in shown]), captions, colors)
    picture[:BANNER_PX] //= 3
    health = " ".join([result.health, *result.faults.names])
    status = f"frame {result.frame}   {counted(len(result.targets), 'target')}   {health}"
    cv2.putText(picture, status, (6, 13), FONT, FONT_SCALE, HEALTH[result.health], 1, cv2.LINE_AA)
    return picture


def draw_boxes(bgr: Array, boxes: Array, captions: Sequence[str], colors: Sequence[Color]) -> None:
    """Draw in place. A caption that would hide a box or another caption is left out."""
    outlines = (
        (np.reshape(boxes, (-1, 4)) + np.array([-1, -1, 1, 1]) * MARGIN_PX).round().astype(int).tolist()
    )
    taken = np.zeros(bgr.shape[:2], np.uint8)
    for (x1, y1, x2, y2), color in zip(outlines, colors, strict=True):
        cv2.rectangle(bgr, (x1, y1), (x2, y2), color)
        cv2.rectangle(taken, (x1, y1), (x2, y2), 1)
    for (x1, y1, _, y2), caption, color in zip(outlines, captions, colors, strict=True):
        (width, height), below = cv2.getTextSize(caption, FONT, FONT_SCALE, 1)
        left, tall = max(0, min(x1, bgr.shape[1] - width - 2)), height + below + 1
        for top in (y1 - tall, y2 + 1, max(y1 + 1, BANNER_PX)):
            place = np.s_[top : top + tall, left : left + width + 2]
            if caption and BANNER_PX <= top <= len(bgr) - tall and not taken[place].any():
                taken[place] = 1
                bgr[place] //= 3
                cv2.putText(
                    bgr, caption, (left + 1, top + height + 1), FONT, FONT_SCALE, color, 1, cv2.LINE_AA
                )
                break
