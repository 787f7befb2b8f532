"""Puts the camera's own time stamps on our monotonic clock."""

from collections import deque

from goosesight.core.units import NS_PER_MS, NS_PER_S

WRAP_NS = 2**32 * 1000  # the camera counts microseconds in 32 bits: 71.6 minutes
MAX_WRAPPED_STEP_NS = 10 * NS_PER_S
WINDOW_NS = 3 * NS_PER_S  # long enough to hold an undelayed frame, short enough to follow drift


class Unwrapper:
    """Camera stamps as a time that never goes back."""

    def __init__(self) -> None:
        self._last_ns: int | None = None
        self._elapsed_ns = 0

    def elapsed_ns(self, stamp_ms: float, usual_step_ns: int) -> int:
        """Time since the first stamp. Where the clock was set back, `usual_step_ns` stands in."""
        stamp_ns = round(stamp_ms * 1000) * (NS_PER_MS // 1000)
        if self._last_ns is not None:
            step_ns = stamp_ns - self._last_ns
            if step_ns <= 0:
                step_ns = step_ns + WRAP_NS if 0 < step_ns + WRAP_NS < MAX_WRAPPED_STEP_NS else usual_step_ns
            self._elapsed_ns += step_ns
        self._last_ns = stamp_ns
        return self._elapsed_ns


class DeviceClock:
    """Arrivals jitter and stamps do not, so the offset between them is taken from the promptest frame."""

    def __init__(self) -> None:
        self._unwrapper = Unwrapper()
        self._offsets: deque[tuple[int, int]] = deque()  # arrival, and arrival less the stamp

    def monotonic_ns(self, stamp_ms: float, arrival_ns: int) -> int:
        since_last_ns = arrival_ns - self._offsets[-1][0] if self._offsets else 0
        elapsed_ns = self._unwrapper.elapsed_ns(stamp_ms, since_last_ns)
        self._offsets.append((arrival_ns, arrival_ns - elapsed_ns))
        while self._offsets[0][0] < arrival_ns - WINDOW_NS:
            self._offsets.popleft()
        return elapsed_ns + min(offset_ns for _, offset_ns in self._offsets)
