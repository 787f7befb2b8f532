"""Whether the service can be believed, and if not, why."""

from enum import IntFlag
from typing import Literal

Health = Literal["ok", "degraded", "blind"]


class Fault(IntFlag):
    """The bits are those of the status message's `faults` field."""

    NONE = 0
    NO_CAMERA = 1 << 0  # none is plugged in, or it refuses the mode
    STALLED = 1 << 1  # no fresh result: frames stopped or froze, or inference hangs
    BROKEN_INFERENCE = 1 << 2  # the network's output is mostly NaN
    BAD_ROWS = 1 << 3  # some of it is
    NO_MOUNT = 1 << 4
    NO_LENS = 1 << 5

    @property
    def health(self) -> Health:
        return "blind" if self & BLINDING else "degraded" if self else "ok"

    @property
    def names(self) -> list[str]:
        return [name.lower() for name, fault in Fault.__members__.items() if fault & self]


BLINDING = Fault.NO_CAMERA | Fault.STALLED | Fault.BROKEN_INFERENCE
