"""Format 1 of a recorded step. Stored flights depend on these fields: add to them, and never rename one."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from goosesight.core.detections import Detections, Region, Rejection
from goosesight.core.frame import Frame, no_pixels
from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault
from goosesight.core.lens import Lens
from goosesight.core.pose import Pose
from goosesight.core.result import Measures, Result, Step
from goosesight.core.tracking import TRACK, Memory
from goosesight.core.units import Array, Vector3

FORMAT = 1
METADATA = "goosesight"
COLOR, DEPTH, CAMERA_INFO = "/camera/color/compressed", "/camera/depth", "/camera/camera_info"
STEP, RESULT, HEALTH = "/goosesight/step", "/goosesight/result", "/diagnostics"


@dataclass(frozen=True)
class Entry:
    """One frame, with what the pipeline remembered before it and made of it."""

    step: Step
    memory: Memory | None
    result: Result


class PoseRecord(msgspec.Struct):
    time_ns: int
    ned_from_body: tuple[Vector3, Vector3, Vector3]
    position_ned_m: Vector3
    velocity_ned_m_s: Vector3
    turn_ned_rad_s: Vector3
    agl_m: float | None
    origin: Geodetic | None
    epoch: int
    agl_sigma_m: float
    time_sigma_s: float

    @classmethod
    def of(cls, pose: Pose | None) -> "PoseRecord | None":
        if pose is None:
            return None
        return cls(**{name: _plain(getattr(pose, name)) for name in cls.__struct_fields__})

    def pose(self) -> Pose:
        fields = msgspec.structs.asdict(self)
        arrays: dict[str, Any] = {
            name: np.array(value) for name, value in fields.items() if isinstance(value, tuple)
        }
        return Pose(**fields | arrays)


class DetectionsRecord(msgspec.Struct):
    boxes: list[tuple[float, float, float, float]]
    scores: list[float]
    labels: list[str]
    keep_clear: list[bool]
    surfaces: list[tuple[float | None, float]]  # stereo's Z for each box, and its support
    regions: tuple[Region, ...]
    classes: frozenset[str]
    bad_rows: int
    broken: bool
    follows: list[int] | None = None
    sure_score: float = 0.0
    rejected: tuple[Rejection, ...] = ()

    @classmethod
    def of(cls, found: Detections, surfaces: Array) -> "DetectionsRecord":
        fields = vars(found) | {"surfaces": surfaces}
        return cls(**{name: _plain(fields[name]) for name in cls.__struct_fields__})

    def detections(self) -> Detections:
        return Detections(
            np.reshape(self.boxes, (-1, 4)),
            np.array(self.scores),
            np.array(self.labels, object),
            np.array(self.keep_clear, bool),
            self.regions,
            self.classes,
            self.bad_rows,
            self.broken,
            None if self.follows is None else np.array(self.follows, int),
            self.sure_score,
            self.rejected,
        )


class MemoryRecord(msgspec.Struct):
    tracks: dict[str, list[Any]]  # a column for each field of a track
    next_id: int
    time_ns: int
    pose: PoseRecord | None

    @classmethod
    def of(cls, memory: Memory) -> "MemoryRecord":
        columns = {name: memory.tracks[name].tolist() for name in TRACK.names or ()}
        return cls(columns, memory.next_id, memory.time_ns, PoseRecord.of(memory.pose))

    def memory(self) -> Memory:
        tracks = np.zeros(len(self.tracks["id"]), TRACK)
        for name in set(TRACK.names or ()).intersection(self.tracks) if len(tracks) else ():
            tracks[name] = self.tracks[name]
        return Memory(tracks, self.next_id, self.time_ns, self.pose.pose() if self.pose else None)


class StepRecord(msgspec.Struct):
    """All that the pipeline took from a frame, so that its targets can be had again without the pictures."""

    frame: int
    exposure_ns: int
    size: tuple[int, int]
    lens: Lens | None
    depth_scale_m: float | None
    clearance_m: float | None
    pose: PoseRecord | None
    detections: list[DetectionsRecord]
    faults: int
    guarded: bool
    memory: MemoryRecord | None  # in each file's first step, and after any that was lost
    late: "list[StepRecord]" = []  # quoted whole: Python 3.10 does not resolve a name quoted inside list[]

    @classmethod
    def of(cls, step: Step, memory: Memory | None) -> "StepRecord":
        frame, measures = step.frame, step.measures
        assert measures is not None
        return cls(
            frame.index,
            frame.exposure_ns,
            (frame.bgr.shape[1], frame.bgr.shape[0]),
            frame.lens,
            frame.depth.scale_m if frame.depth else None,
            measures.clearance_m,
            PoseRecord.of(step.pose),
            list(map(DetectionsRecord.of, step.detections, measures.surfaces)),
            step.faults.value,
            step.guarded,
            MemoryRecord.of(memory) if memory else None,
            [cls.of(late, None) for late in step.late],
        )

    def step(self, frame: Frame) -> Step:
        surfaces = tuple(np.array(found.surfaces, float).reshape(-1, 2) for found in self.detections)
        detections = tuple(found.detections() for found in self.detections)
        pose, measures = self.pose.pose() if self.pose else None, Measures(surfaces, self.clearance_m)
        late = tuple(one.step(one.bare_frame(frame.exposure_ns - self.exposure_ns)) for one in self.late)
        return Step(frame, pose, detections, Fault(self.faults), self.guarded, measures, late)

    def bare_frame(self, moved_ns: int = 0) -> Frame:
        return Frame(self.frame, self.exposure_ns + moved_ns, no_pixels(*self.size), self.lens)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
