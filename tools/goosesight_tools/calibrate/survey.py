"""One pass over a recording, keeping only its poses and the spots in each frame."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections
from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Frame
from goosesight.core.lens import Lens
from goosesight.core.pose import Pose
from goosesight.core.pose_history import GUESSED_SHARE
from goosesight.core.units import NS_PER_S, to_ns
from goosesight.sources.clip import PoseLookup
from goosesight_tools.calibrate.ground import GroundFollower
from goosesight_tools.calibrate.marker import MarkerFinder
from goosesight_tools.calibrate.sightings import Spots
from goosesight_tools.calibrate.trajectory import STEP_S, Trajectory

log = logging.getLogger(__name__)

KINDS = ("marker", "ground", "detector")  # of still thing, the most exact first
LEAST_POSED_S = 2.0
MAX_BOXES = 30  # a frame
EDGE_PX = 2  # a box that the picture's edge has cut has the wrong centre

Detect = Callable[[Frame], Sequence[Detections]]


class Undetermined(GoosesightError):
    """The recording cannot give the answer. The message leaves out its name, and says what to do."""


@dataclass(frozen=True)
class Survey:
    lens: Lens
    trajectory: Trajectory
    spots: dict[str, list[Spots]]  # by kind, in the order in which to try them


class PoseSampler:
    """Keeps pace with the frames, as a telemetry log and a flight can only be asked about the present.

    `flown_delay_ns` is for a flight's own poses: it has one a frame, of the stamp less that delay.
    """

    def __init__(self, lookup: PoseLookup, flown_delay_ns: int | None = None) -> None:
        self._lookup, self._flown_delay_ns = lookup, flown_delay_ns
        self._start_ns = self._last_ns = 0
        self._poses: list[Pose | None] = []

    def catch_up(self, stamp_ns: int) -> None:
        until_ns = stamp_ns - (self._flown_delay_ns or 0)
        if not self._poses:
            self._start_ns = self._last_ns = until_ns
        while (time_ns := self._start_ns + len(self._poses) * to_ns(STEP_S)) <= until_ns:
            if (pose := self._lookup(time_ns)) and self._flown_delay_ns is not None:
                guessed_ns = min(time_ns - self._last_ns, until_ns - time_ns)
                pose = replace(pose, time_sigma_s=GUESSED_SHARE * guessed_ns / NS_PER_S)
            self._poses.append(pose)
        self._last_ns = until_ns

    def trajectory(self) -> Trajectory:
        if len(self._poses) * STEP_S < LEAST_POSED_S:
            raise Undetermined(f"has only {len(self._poses) * STEP_S:.1f} s of frames; record 12 s or more")
        if sum(pose is not None for pose in self._poses) * STEP_S >= LEAST_POSED_S:
            trajectory = Trajectory(self._start_ns / NS_PER_S, self._poses)
            if len(trajectory.times_s) * STEP_S >= LEAST_POSED_S:
                return trajectory
        raise Undetermined(
            "hardly a frame has a pose; check that the poses' times, with any offset, cover the frames'"
        )


def take_survey(frames: Iterable[Frame], poses: PoseSampler, kinds: Sequence[str], detect: Detect) -> Survey:
    finders: dict[str, MarkerFinder | GroundFollower] = {"marker": MarkerFinder(), "ground": GroundFollower()}
    finders = {kind: finder for kind, finder in finders.items() if kind in kinds}
    boxes, lens = [], None
    for frame in frames:
        if (lens := frame.lens) is None:
            raise Undetermined("has no intrinsics; add an intrinsics.json, or give one with --intrinsics")
        poses.catch_up(frame.exposure_ns)
        stamp_s = frame.exposure_ns / NS_PER_S
        for finder in finders.values() if frame.has_pixels else ():
            finder.add(stamp_s, cv2.cvtColor(frame.bgr, cv2.COLOR_BGR2GRAY))
        if found := detect(frame):
            boxes.append(box_spots(stamp_s, found, lens))
    if lens is None:
        raise Undetermined("has no frames in the time asked for; check --start")
    spots = {kind: finder.frames for kind, finder in finders.items()} | {"detector": boxes}
    return Survey(lens, poses.trajectory(), {kind: spots[kind] for kind in kinds})


def box_spots(stamp_s: float, found: Sequence[Detections], lens: Lens) -> Spots:
    """The centres of the surest whole boxes. They share one name, as a class may flicker."""
    boxes = np.concatenate([one.boxes for one in found])
    boxes = boxes[np.argsort(-np.concatenate([one.scores for one in found]))]
    whole = (boxes[:, :2] > EDGE_PX) & (boxes[:, 2:] < (lens.width - EDGE_PX, lens.height - EDGE_PX))
    centres = geometry.centres(boxes[whole.all(axis=1)][:MAX_BOXES])
    return Spots(stamp_s, centres, np.zeros(len(centres), int))


def stretch(frames: Iterable[Frame], start_s: float, duration_s: float) -> Iterator[Frame]:
    for frame in frames:
        if frame.exposure_ns > to_ns(start_s + duration_s):
            log.info(
                "only %g s to %g s is used; --start and --duration choose", start_s, start_s + duration_s
            )
            return
        if frame.exposure_ns >= to_ns(start_s):
            yield frame
