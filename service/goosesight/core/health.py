"""Whether the service can be believed, and if not, why."""

from enum import IntFlag
from typing import Literal

from goosesight.core.units import NS_PER_S

Health = Literal["ok", "degraded", "blind"]
QUIET_NS = 10 * NS_PER_S  # a fault must have been absent this long to be told again


class Fault(IntFlag):
    """The bits are those of the status message's `faults` field."""

    NONE = 0
    NO_CAMERA = 1 << 0
    STALLED = 1 << 1
    BROKEN_INFERENCE = 1 << 2
    BAD_ROWS = 1 << 3
    NO_MOUNT = 1 << 4
    NO_LENS = 1 << 5
    LENS_BLOCKED = 1 << 6
    USB_2 = 1 << 7
    DEPTH_UNPAIRED = 1 << 8
    LINK_DOWN = 1 << 9
    POSE_LOST = 1 << 10
    NOT_RECORDING = 1 << 11
    SLOW = 1 << 12
    CLOCK_STEP = 1 << 13
    STOPPED = 1 << 14
    DRIFT = 1 << 15

    @property
    def health(self) -> Health:
        return "blind" if int(self) & BLINDING else "degraded" if int(self) & ~HARMLESS else "ok"

    @property
    def names(self) -> list[str]:
        return [name.lower() for name, fault in Fault.__members__.items() if int(fault) & int(self)]


# Plain ints, because health is asked for many times a frame and a flag's operators are slow.
BLINDING = int(Fault.NO_CAMERA | Fault.STALLED | Fault.BROKEN_INFERENCE | Fault.LENS_BLOCKED | Fault.STOPPED)
HARMLESS = int(Fault.CLOCK_STEP)
# What the pilot reads, which must fit a STATUSTEXT, and what the log adds.
EXPLANATIONS = {
    Fault.NO_CAMERA: ("no camera", "it is unplugged, gives no frames or refuses the mode"),
    Fault.STALLED: ("no fresh frames", "the camera has frozen, or inference hangs"),
    Fault.BROKEN_INFERENCE: (
        "detector gives NaN",
        "most of its output is; your FP32 model may need `fp16 = false`",
    ),
    Fault.BAD_ROWS: ("detector gives some NaN", "those rows are left out"),
    Fault.NO_MOUNT: ("camera mount not set", "so there are no world positions; set camera.mount_rpy_deg"),
    Fault.NO_LENS: (
        "no intrinsics",
        "so bearings and positions are null; give intrinsics.json or --intrinsics",
    ),
    Fault.LENS_BLOCKED: ("lens covered or dazzled", "nearly all of the picture is black or white"),
    Fault.USB_2: ("camera on USB 2", "use a USB 3 port and cable"),
    Fault.DEPTH_UNPAIRED: ("depth out of step", "frames come without depth of the same instant"),
    Fault.LINK_DOWN: ("a MAVLink port is down", "it is being reopened"),
    Fault.POSE_LOST: (
        "pose lost or reset",
        "the autopilot is silent, has rebooted or has reset its estimate",
    ),
    Fault.NOT_RECORDING: ("not recording", "the recorder is trying again"),
    Fault.SLOW: ("slow or too hot", "frames take over 0.1 s, or a clock is throttled"),
    Fault.CLOCK_STEP: ("system clock was set", "which does no harm"),
    Fault.STOPPED: ("service stopped", "it was told to, or a part of it failed"),
    Fault.DRIFT: (
        "view dark, fogged or smeared",
        "it is unlike what the detector knows, so animals may be missed",
    ),
}


class Onsets:
    """Picks out the faults that are news, so that one which comes and goes is told once."""

    def __init__(self) -> None:
        self._last_seen_ns: dict[Fault, int] = {}
        self._faults, self._each = Fault.NONE, list[Fault]()

    def __call__(self, faults: Fault, now_ns: int) -> list[Fault]:
        if faults != self._faults:
            self._faults, self._each = faults, [fault for fault in EXPLANATIONS if fault & faults]
        seen = self._last_seen_ns
        news = [fault for fault in self._each if fault not in seen or now_ns - seen[fault] > QUIET_NS]
        seen.update(dict.fromkeys(self._each, now_ns))
        return news
