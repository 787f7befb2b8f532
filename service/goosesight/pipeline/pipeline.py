"""One step of perception. It reads no clock and runs no network, so the same steps give the same results."""

import math
from dataclasses import replace

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.lens import Lens
from goosesight.core.placing import PoseAccuracy, place
from goosesight.core.pose import Mount
from goosesight.core.ranging import Ranger
from goosesight.core.result import Detection, Result, Step
from goosesight.core.stereo import clearance_m
from goosesight.core.tracking import Tracker
from goosesight.core.units import Array
from goosesight.core.view import View
from goosesight.pipeline.reports import detection_records, target_records
from goosesight.pipeline.settings import TrackingSettings

COVERED_SHARE = 0.5  # of a target's box; with more inside a keep-clear box, it is taken for that


class Pipeline:
    def __init__(self, mount: Mount | None, settings: TrackingSettings | None = None) -> None:
        settings = settings or TrackingSettings()
        self._has_mount = mount is not None
        self._mount = mount or Mount()
        self._ttl_s = settings.ttl_s
        self._accuracy = PoseAccuracy(
            tilt_rad=math.radians(settings.tilt_sigma_deg),
            yaw_rad=math.radians(settings.yaw_sigma_deg),
            horizontal_m=settings.position_sigma_m,
            vertical_m=settings.height_sigma_m,
            timing_s=settings.timing_sigma_ms / 1000,
        )
        self._range = Ranger(settings.stereo_trusted_m, settings.height_sigma_m, self._accuracy.tilt_rad)
        self._tracker = Tracker(settings.coast_s)
        self._epoch: int | None = None  # None while tracking in the body frame

    def update(self, step: Step) -> Result:
        frame, faults = step.frame, self._faults(step)
        pose = step.pose if self._has_mount and frame.lens else None
        view = View.of(frame.lens or _stand_in_lens(frame), self._mount, pose)
        if self._epoch != (epoch := pose.epoch if pose else None):
            self._epoch = epoch
            self._tracker.clear()
        self._tracker.advance(frame.exposure_ns, view)
        records = [
            record
            for found in step.detections
            if not found.broken
            for record in self._observe(found, frame, view)
        ]
        targets = target_records(
            self._tracker.tracks, view, frame.lens is not None, frame.exposure_ns, self._ttl_s
        )
        return Result(
            frame=frame.index,
            exposure_ns=frame.exposure_ns,
            detections=tuple(records),
            targets=() if faults.health == "blind" else tuple(targets),
            faults=faults,
            clearance_m=clearance_m(frame.depth, frame.lens) if frame.depth and frame.lens else None,
            pose=pose,
            guarded=step.guarded,
            bad_rows=sum(found.bad_rows for found in step.detections),
        )

    def _observe(self, detections: Detections, frame: Frame, view: View) -> list[Detection]:
        detections = _in_picture(detections, view.lens)
        if not len(detections):
            self._tracker.observe_nothing(detections, view)
            return []
        ranged = self._range(detections, frame.depth if frame.lens else None, view)
        usable = ranged.possible & ~_covered(detections)
        ids = self._tracker.observe(detections, ranged, place(ranged, view, self._accuracy), usable, view)
        return list(detection_records(detections, ranged, ids, frame.lens is not None))

    def _faults(self, step: Step) -> Fault:
        faults = step.faults
        if not self._has_mount:
            faults |= Fault.NO_MOUNT
        if step.frame.lens is None:
            faults |= Fault.NO_LENS
        for found in step.detections:
            if found.bad_rows:
                faults |= Fault.BROKEN_INFERENCE if found.broken else Fault.BAD_ROWS
        return faults


def _in_picture(detections: Detections, lens: Lens) -> Detections:
    boxes = geometry.clip(detections.boxes, (0, 0, lens.width, lens.height))
    if (boxes == detections.boxes).all() and (boxes[:, 2:] > boxes[:, :2]).all():
        return detections
    return replace(detections, boxes=boxes).select(geometry.sizes(boxes).min(axis=1) > 0)


def _covered(detections: Detections) -> Array:
    """Target boxes that a keep-clear box outranks."""
    boxes, keep_clear = detections.boxes, detections.keep_clear
    if not keep_clear.any():
        return keep_clear
    shared = geometry.intersections(boxes, boxes[keep_clear])
    areas = geometry.areas(boxes)
    smaller = np.minimum(areas[:, None], areas[keep_clear])
    covered: Array = ~keep_clear & (shared > COVERED_SHARE * smaller).any(axis=1)
    return covered


def _stand_in_lens(frame: Frame) -> Lens:
    """Lets boxes be followed where the lens is unknown. No bearing or range from it is ever reported."""
    height, width = frame.bgr.shape[:2]
    return Lens(width, height, width, width, width / 2, height / 2)
