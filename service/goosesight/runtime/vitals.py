"""The faults that only the running loop can notice, and the board's temperature and power."""

import threading
import time
from pathlib import Path

from goosesight.core.health import Fault
from goosesight.core.pose import Pose
from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.runtime import hardware

SLOW_NS = 100 * NS_PER_MS  # a mission steers at 10 Hz
CLOCK_STEP_NS = NS_PER_S // 2
HOLD_NS = NS_PER_S  # a brief fault stays up this long, so that a slow link shows it too
TELEMETRY_PERIOD_S = 0.5


class Vitals:
    """Use it in a `with`. On a Jetson a thread reads the sensors, as an I2C read is too slow for the loop."""

    def __init__(self, root: Path = hardware.ROOT) -> None:
        self.figures: dict[str, float] = {}
        self._root = root
        self._until_ns: dict[Fault, int] = {}
        self._wall_offset_ns = time.time_ns() - time.monotonic_ns()
        self._epoch: int | None = None  # None until there has been a pose
        self._was_slow = self._throttled = False
        self._done = threading.Event()

    def __enter__(self) -> "Vitals":
        if hardware.is_jetson(self._root):
            threading.Thread(target=self._read_sensors, name="telemetry", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def update(self, pose: Pose | None, took_ns: int, now_ns: int) -> Fault:
        """For a frame whose detectors took this long."""
        wall_offset_ns = time.time_ns() - time.monotonic_ns()
        slow = took_ns > SLOW_NS
        conditions = {
            Fault.SLOW: self._throttled or (slow and self._was_slow),
            Fault.CLOCK_STEP: abs(wall_offset_ns - self._wall_offset_ns) > CLOCK_STEP_NS,
            Fault.POSE_LOST: self._epoch is not None and (pose is None or pose.epoch != self._epoch),
        }
        self._was_slow, self._wall_offset_ns = slow, wall_offset_ns
        self._epoch = pose.epoch if pose else self._epoch
        self._until_ns |= {fault: now_ns + HOLD_NS for fault, holds in conditions.items() if holds}
        return Fault(sum(fault for fault, until_ns in self._until_ns.items() if now_ns < until_ns))

    def _read_sensors(self) -> None:
        while not self._done.is_set():
            reading = hardware.read_jetson(self._root)
            self._throttled = bool(reading.throttled)
            known = {"temp_c": reading.hottest_c, "watts": reading.watts}
            self.figures = {name: value for name, value in known.items() if value is not None}
            self._done.wait(TELEMETRY_PERIOD_S)
