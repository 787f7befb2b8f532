"""What the loop is fed from: the camera, or a recording played fast or in real time."""

import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from goosesight.core.errors import GoosesightError
from goosesight.core.health import Fault
from goosesight.core.pose import Pose
from goosesight.core.result import Result
from goosesight.mavlink.station import Station
from goosesight.recording.schema import StepRecord
from goosesight.sources.clip import Clip, PoseLookup
from goosesight.sources.feeds import Producer
from goosesight.sources.settings import CameraSettings

# live: stamped on the monotonic clock. lockstep: on its wiring's, and made only when the last has been
# worked on. The others are stamped from the start of the recording.
Pace = Literal["live", "lockstep", "realtime", "fast"]
Tap = Callable[[str, bytes], None]  # is shown all bytes that pass, with a name for their way


class Wiring(Protocol):
    """The loop's MAVLink links and its clock: real ones, or a simulation's."""

    station: Station

    def plugged_in(self, tap: Tap | None) -> AbstractContextManager[object]: ...
    def clock_ns(self) -> int: ...
    def check(self) -> None: ...
    def pose_at(self, time_ns: int) -> Pose | None: ...
    def publish(self, result: Result, since_ns: int) -> None: ...


@dataclass(frozen=True)
class Source:
    frames: Producer
    picture_size: tuple[int, int]
    pace: Pace
    newest_only: bool = False
    poses: PoseLookup | None = None  # None takes them from the link, unless the pace is fast
    faults: Callable[[], Fault] | None = None  # why a live source gives no frames
    on_start: Callable[[int], None] | None = None  # told the monotonic time of its own time 0
    steps: Callable[[int], StepRecord] | None = None  # by frame index, in place of detectors and poses
    wiring: Wiring | None = None  # in place of the config's links
    fps: float = 30.0


def camera_source(settings: CameraSettings) -> Source:
    from goosesight.sources.realsense.camera import Camera

    camera = Camera(settings)
    size = (settings.width, settings.height)
    return Source(
        camera.frames(), size, "live", newest_only=True, faults=lambda: camera.faults, fps=settings.fps
    )


def clip_source(
    clip: Clip, name: object, pace: Pace = "fast", newest_only: bool = False, poses: PoseLookup | None = None
) -> Source:
    """`poses` outranks the clip's own. The first frame is read now, so that a bad file fails at once."""
    if (first := next(clip.frames, None)) is None:
        raise GoosesightError(f"{name}: holds no frame that can be read")
    frames = (frame for frame in itertools.chain([first], clip.frames))
    height, width = first.bgr.shape[:2]
    return Source(frames, (width, height), pace, newest_only, poses or clip.poses, fps=clip.fps)
