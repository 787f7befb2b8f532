"""What the preview shows. The loop only leaves its newest outcome here; a viewer's thread does the work."""

import base64
import threading
import time
from collections.abc import Callable
from typing import Any

import cv2
import msgspec
import numpy as np

from goosesight.core.frame import Depth
from goosesight.core.health import EXPLANATIONS, Fault
from goosesight.core.units import NS_PER_MS, NS_PER_S, Array
from goosesight.output.overlay import annotate
from goosesight.runtime.loop import Outcome

DRAW_PERIOD_NS = NS_PER_S // 5  # however many are watching, and however fast they ask
STALE_NS = NS_PER_S
JPEG_QUALITY = 75
DEPTH_WIDTH_PX = 320
FAR_M = 20.0  # where the colour scale ends; the D455 sees little beyond
MAX_ROWS = 50  # people and dogs come first


class Screen:
    """`faults` tells why the source gives no frames."""

    def __init__(self, faults: Callable[[], Fault] | None = None) -> None:
        self._faults = faults
        self._newest: tuple[Outcome, int] | None = None  # and when it came
        self._drawing = threading.Lock()  # among viewers: the loop never takes it
        self._drawn: Outcome | None = None
        self._drawing_due_ns = 0
        self._frame: dict[str, Any] | None = None

    def show(self, outcome: Outcome) -> None:
        self._newest = outcome, time.monotonic_ns()

    def state(self) -> bytes:
        """JSON. The pictures are in it, so that they and the table are always of one frame."""
        with self._drawing:
            newest, now_ns = self._newest, time.monotonic_ns()
            if newest and newest[0] is not self._drawn and now_ns >= self._drawing_due_ns:
                self._drawn, self._drawing_due_ns = newest[0], now_ns + DRAW_PERIOD_NS
                self._frame = _described(newest[0])
            frame = self._frame
        if newest and now_ns - newest[1] < STALE_NS:
            faults, fresh = newest[0].result.faults, True
        else:
            faults, fresh = Fault.STALLED | (self._faults() if self._faults else Fault.NONE), False
        return msgspec.json.encode(
            {
                "health": faults.health,
                "faults": [": ".join(words) for fault, words in EXPLANATIONS.items() if fault & faults],
                "fresh": fresh,
                "age_s": (now_ns - newest[1]) / NS_PER_S if newest else None,
                "frame": frame,
            }
        )


def _described(outcome: Outcome) -> dict[str, Any]:
    frame, result, pose = outcome.frame, outcome.result, outcome.result.pose
    return {
        "index": result.frame,
        "picture": _data_url(annotate(frame, result)),
        "depth": _data_url(_colored(frame.depth)) if frame.depth else None,
        "far_m": FAR_M,
        "latency_ms": outcome.latency_ns / NS_PER_MS,
        "clearance_m": result.clearance_m,
        "agl_m": pose.agl_m if pose else None,
        "pose": "none" if pose is None else "global" if pose.origin else "local",
        "guarded": result.guarded,
        "target_count": len(result.targets),
        "targets": result.targets[:MAX_ROWS],
    }


def _colored(depth: Depth) -> Array:
    """Red is near, blue is far, and black is no reading. The scale is fixed, so colours can be compared."""
    stride = max(1, depth.counts.shape[1] // DEPTH_WIDTH_PX)
    counts = depth.counts[::stride, ::stride]
    levels = cv2.convertScaleAbs(counts, alpha=255 * depth.scale_m / FAR_M)
    # The map's two ends are nearly black.
    bgr: Array = cv2.applyColorMap(cv2.convertScaleAbs(levels, alpha=-0.8, beta=230), cv2.COLORMAP_TURBO)
    bgr[(counts == 0) | (counts == np.iinfo(np.uint16).max)] = 0
    return bgr


def _data_url(bgr: Array) -> str:
    jpeg = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
