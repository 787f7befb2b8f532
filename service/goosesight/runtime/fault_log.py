"""Tells the log when a fault begins, without repeating one that comes and goes."""

import logging

from goosesight.core.health import Fault
from goosesight.core.result import Result
from goosesight.core.units import NS_PER_S

log = logging.getLogger(__name__)

QUIET_NS = 10 * NS_PER_S  # a fault must have been absent this long to be told again
EXPLANATIONS = {
    Fault.NO_MOUNT: "the camera's mount is not set, so there are no world positions; "
    "set camera.mount_rpy_deg in the config",
    Fault.NO_LENS: "the source has no intrinsics, so bearings and positions are null; "
    "give intrinsics.json or --intrinsics",
    Fault.BAD_ROWS: "part of the network's output is NaN or infinite, and is left out",
    Fault.BROKEN_INFERENCE: "the network's output is mostly NaN, so the service is blind; try FP32",
}


class FaultLog:
    def __init__(self) -> None:
        self._last_seen_ns: dict[Fault, int] = {}

    def update(self, result: Result) -> None:
        for fault, explanation in EXPLANATIONS.items():
            if fault & result.faults:
                last_ns = self._last_seen_ns.get(fault)
                if last_ns is None or result.exposure_ns - last_ns > QUIET_NS:
                    log.warning("%s: %s", fault.health, explanation)
                self._last_seen_ns[fault] = result.exposure_ns
