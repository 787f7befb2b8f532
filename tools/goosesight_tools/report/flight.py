"""One pass over a recording, which keeps all that the report tells and none of the frames."""

from collections import Counter
from pathlib import Path

import msgspec

from goosesight.core.errors import GoosesightError
from goosesight.core.health import Fault
from goosesight.core.pose import Mount
from goosesight.core.units import NS_PER_S, Vector3
from goosesight.pipeline.pipeline import all_faults
from goosesight.recording.reader import Diagnosis, Event, Loss, Recorded, Traffic, read_about
from goosesight.recording.schema import StepRecord
from goosesight_tools.report.route import Route
from goosesight_tools.report.thumbnails import Thumbnails
from goosesight_tools.report.timeline import FRAMES, Timeline
from goosesight_tools.report.tracks import Tracks
from goosesight_tools.report.traffic import Mission, Statuses


# Only these parts of the flight's config are read, so that another version's keys do no harm.
class _Camera(msgspec.Struct):
    mount_rpy_deg: Vector3 | None = None
    mount_xyz_m: Vector3 = (0.0, 0.0, 0.0)


class _Config(msgspec.Struct):
    camera: _Camera = msgspec.field(default_factory=_Camera)


class Model(msgspec.Struct):
    file: str
    sha256: str
    backend: str
    verifier_sha256: str | None = None


class FlightLog:
    """Times are seconds from the recording's first message."""

    def __init__(self, path: Path) -> None:
        about = read_about(path)
        try:
            camera = msgspec.json.decode(about.get("config", "{}"), type=_Config).camera
            self.models = msgspec.json.decode(about.get("models", "[]"), type=list[Model])
        except msgspec.MsgspecError as error:
            raise GoosesightError(
                f"{path}: its config cannot be read ({error}); was it rewritten?"
            ) from error
        self.path = path
        self.mount = None if camera.mount_rpy_deg is None else Mount(camera.mount_rpy_deg, camera.mount_xyz_m)
        self.route, self.tracks, self.thumbnails = Route(self.mount), Tracks(), Thumbnails()
        self.timeline, self.statuses, self.mission = Timeline(), Statuses(), Mission()
        self.losses: list[Loss] = []
        self.frames = Counter[str]()  # those read, and of them the posed, the pictured and the guarded
        self.start_ns: int | None = None  # Unix time
        self.duration_s = self._frame_s = 0.0

    def add(self, event: Event) -> None:
        if isinstance(event, Loss):
            self.losses.append(event)
            return
        if self.start_ns is None:
            self.start_ns = event.stamp_ns
        # A fast replay's frames run ahead of the clock that stamps its traffic.
        t_s = max((event.stamp_ns - self.start_ns) / NS_PER_S, self._frame_s)
        self.duration_s = max(self.duration_s, t_s)
        if isinstance(event, Traffic):
            self.mission.add(t_s, event)
            if (faults := self.statuses.add(t_s, event)) is not None:
                self.timeline.add_faults(event.topic, t_s, faults)
        elif isinstance(event, Diagnosis):
            self.timeline.add_diagnosis(t_s, event)
        else:
            self._add_frame(t_s, event)

    def _add_frame(self, t_s: float, recorded: Recorded) -> None:
        step, self._frame_s = recorded.step, t_s
        pose, faults = step.pose.pose() if step.pose else None, self._faults(step)
        self.frames.update(read=1, posed=bool(pose), pictured=bool(recorded.color), guarded=step.guarded)
        self.timeline.add_faults(FRAMES, t_s, faults)
        if pose:
            self.route.add(t_s, pose, None if faults.health == "blind" else step.lens)
        self.tracks.add(t_s, recorded.targets, pose)
        self.thumbnails.add(t_s, recorded)

    def _faults(self, step: StepRecord) -> Fault:
        return all_faults(step.step(step.bare_frame()), self.mount is not None)
