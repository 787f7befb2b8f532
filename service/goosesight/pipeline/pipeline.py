"""One step of perception. It reads no clock and runs no network, so the same steps give the same results."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.lens import Lens
from goosesight.core.placing import PoseAccuracy, place
from goosesight.core.pose import Mount, Pose
from goosesight.core.ranging import Ranged, Ranger
from goosesight.core.result import Detection, Measures, Result, Step
from goosesight.core.stereo import clearance_m, surface_depths
from goosesight.core.tracking import NOTHING_EXPECTED, Expected, Memory, Tracker
from goosesight.core.units import NS_PER_S, Array
from goosesight.core.view import View
from goosesight.pipeline.reports import detection_records, target_records
from goosesight.pipeline.settings import TrackingSettings

# Of the smaller of two boxes. Geese in a flock overlap a good deal, so a double must share more.
COVERED_SHARE, DOUBLED_SHARE = 0.5, 0.8
THINNEST_PX = 0.01  # a box that is clipped to less has left the picture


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
        self._pose: Pose | None = None  # of the last step

    @property
    def memory(self) -> Memory:
        return Memory(self._tracker.tracks.copy(), self._tracker.next_id, self._tracker.time_ns, self._pose)

    @memory.setter
    def memory(self, memory: Memory) -> None:
        tracker, self._pose = self._tracker, memory.pose
        tracker.tracks, tracker.next_id, tracker.time_ns = (
            memory.tracks.copy(),
            memory.next_id,
            memory.time_ns,
        )

    def expected(self, frame: Frame, pose: Pose | None) -> Expected:
        """The tracks in a frame that is yet to be searched."""
        view = self._view(frame, pose)
        if _epoch(view.pose) != _epoch(self._pose):
            return NOTHING_EXPECTED
        return self._tracker.expected(frame.exposure_ns, view)

    def update(self, step: Step) -> Result:
        step = measured(step)
        assert step.measures is not None
        frame, faults, view = step.frame, all_faults(step, self._has_mount), self._view(step.frame, step.pose)
        if _epoch(self._pose) != _epoch(view.pose):
            self._tracker.change_frame(View.of(view.lens, self._mount, self._pose), view)
        self._pose = view.pose
        self._tracker.advance(frame.exposure_ns, view)
        records = [record for late in step.late for record in self._take_in_late(late, frame, view)]
        records += self._take_in(step, view)
        targets = target_records(
            self._tracker.tracks, view, frame.lens is not None, frame.exposure_ns, self._ttl_s
        )
        looks = [found for one in (step, *step.late) for found in one.detections]
        return Result(
            frame=frame.index,
            exposure_ns=frame.exposure_ns,
            detections=tuple(records),
            targets=() if faults.health == "blind" else tuple(targets),
            faults=faults,
            clearance_m=step.measures.clearance_m,
            pose=view.pose,
            guarded=step.guarded,
            bad_rows=sum(found.bad_rows for found in looks),
            rejected=tuple(box for found in looks for box in found.rejected),
        )

    def _view(self, frame: Frame, pose: Pose | None) -> View:
        usable = pose if self._has_mount and frame.lens else None
        return View.of(frame.lens or _stand_in_lens(frame), self._mount, usable)

    def _take_in_late(self, late: Step, frame: Frame, view: View) -> list[Detection]:
        """From its own pose; or, across a change of frame, from the present one: a person must count."""
        then = self._view(late.frame, late.pose)
        with self._tracker.rewound(late.frame.exposure_ns):
            age_s = (frame.exposure_ns - late.frame.exposure_ns) / NS_PER_S
            return self._take_in(late, then if _epoch(then.pose) == _epoch(view.pose) else view, age_s)

    def _take_in(self, step: Step, view: View, age_s: float = 0.0) -> list[Detection]:
        assert step.measures is not None
        sound = [
            pair for pair in zip(step.detections, step.measures.surfaces, strict=True) if not pair[0].broken
        ]
        # Where any detector sees, or lately saw, a person or a dog.
        zones = np.concatenate(
            [
                self._tracker.keep_clear_boxes(view),
                *(found.boxes[found.keep_clear & ~found.doubtful] for found, _ in sound),
            ]
        )
        records: list[Detection] = []
        for found, surfaces in sound:
            if len(found):
                ranged, ids = self._observe(found, surfaces, zones, view)
                records += detection_records(found, ranged, ids, step.frame.lens is not None, age_s)
            else:
                self._tracker.observe_nothing(found, view)
        self._tracker.outrank(zones, view)
        return records

    def _observe(self, found: Detections, surfaces: Array, zones: Array, view: View) -> tuple[Ranged, Array]:
        """Each box's range, and its track's id."""
        flapping = geometry.inside(geometry.centres(found.boxes), self._tracker.flying_boxes(view))
        ranged = self._range(found, surfaces, view, flapping)
        points = place(ranged, view, self._accuracy)
        if found.follows is not None:
            self._tracker.follow(found.follows, ranged, points)
            return ranged, found.follows
        return ranged, self._tracker.observe(
            found, ranged, points, ranged.possible & ~_covered(found, zones), view
        )


def all_faults(step: Step, has_mount: bool) -> Fault:
    """Those that the step was given, and those that it shows."""
    faults = step.faults
    if not has_mount:
        faults |= Fault.NO_MOUNT
    if step.frame.lens is None:
        faults |= Fault.NO_LENS
    for found in step.detections:
        if found.bad_rows or found.broken:
            faults |= found.fault
    return faults


def measured(step: Step, clearance: Callable[[Frame], float | None] = clearance_m) -> Step:
    """With its boxes clipped to the picture and its depth read, after which it has no need of the pixels."""
    if step.measures:
        return step
    frame, lens = step.frame, step.frame.lens
    detections = tuple(_in_picture(found, frame) for found in step.detections)
    surfaces = tuple(surface_depths(frame.depth if lens else None, found.boxes) for found in detections)
    measures = Measures(surfaces, clearance(frame))
    return Step(
        frame, step.pose, detections, step.faults, step.guarded, measures, tuple(map(measured, step.late))
    )


def _epoch(pose: Pose | None) -> int | None:
    return pose.epoch if pose else None


def _in_picture(detections: Detections, frame: Frame) -> Detections:
    boxes = geometry.clip(detections.boxes, (0, 0, frame.bgr.shape[1], frame.bgr.shape[0]))
    if (wide := geometry.sizes(boxes) > THINNEST_PX).all() and (boxes == detections.boxes).all():
        return detections
    return replace(detections, boxes=boxes).select(wide[:, 0] & wide[:, 1])


def _covered(detections: Detections, zones: Array) -> Array:
    """Target boxes that a keep-clear zone outranks, or that are a part or a double of a surer one."""
    count, boxes = len(detections), np.concatenate([detections.boxes, zones])
    shared = geometry.intersections(detections.boxes, boxes)
    if np.count_nonzero(shared) == count:  # each box meets only itself
        return np.zeros(count, bool)
    areas = geometry.areas(boxes)
    shares = shared / np.minimum(areas[:count, None], areas)
    rank = np.argsort(np.argsort(-detections.scores, kind="stable"))
    doubled = (shares[:, :count] > DOUBLED_SHARE) & (rank[:, None] > rank)
    outranked = shares[:, count:] > COVERED_SHARE
    covered: Array = (doubled.any(axis=1) | outranked.any(axis=1)) & ~detections.keep_clear
    return covered


def _stand_in_lens(frame: Frame) -> Lens:
    """Lets boxes be followed where the lens is unknown. No bearing or range from it is ever reported."""
    height, width = frame.bgr.shape[:2]
    return Lens(width, height, width, width, width / 2, height / 2)
