"""Picks frames at a rate."""

import math

from goosesight.core.units import NS_PER_S

EARLY_SHARE = 0.05  # of a period: 10 Hz of a 30 Hz camera is every third frame, though stamps jitter


class Cadence:
    """A rate of None takes every frame. After a pause it does not catch up."""

    def __init__(self, rate_hz: float | None) -> None:
        self._period_ns = NS_PER_S / rate_hz if rate_hz else 0.0
        self._due_ns = -math.inf

    def take(self, time_ns: int) -> bool:
        period_ns, due_ns = self._period_ns, self._due_ns
        if period_ns and time_ns < due_ns - EARLY_SHARE * period_ns:
            return False
        self._due_ns = (due_ns if time_ns < due_ns + period_ns else time_ns) + period_ns
        return True
