"""The autopilot's boot clock, as an offset from ours."""

from collections import deque

from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.mavlink.wire import Message, dialect

EAGER_PERIOD_NS, PERIOD_NS = 200 * NS_PER_MS, NS_PER_S
EAGER_REQUESTS = 5
KEEP_NS = 20 * NS_PER_S  # crystals 50 ppm apart drift 1 ms in this time
ARRIVALS_KEEP_NS = 5 * NS_PER_S
MAX_ROUND_TRIP_NS = 500 * NS_PER_MS
UNSYNCED_SIGMA_S = 0.01  # the quickest message's time on the way, which arrivals alone cannot show


class ClockSync:
    """By TIMESYNC's shortest round trip; failing that, by the promptest stamped message."""

    def __init__(self) -> None:
        self._requests: deque[int] = deque(maxlen=8)
        self._asked = 0
        self._replies: deque[tuple[int, int, int]] = deque(maxlen=64)  # round trip, offset, arrival
        # Arrival and offset. Offsets fall along it, so the first is the best.
        self._arrivals: deque[tuple[int, int]] = deque()

    @property
    def synced(self) -> bool:
        return bool(self._replies)

    @property
    def offset_ns(self) -> int | None:
        """Autopilot time less ours."""
        if self._replies:
            return min(self._replies)[1]
        return self._arrivals[0][1] if self._arrivals else None

    @property
    def sigma_s(self) -> float:
        # The error lies anywhere within half the round trip.
        return min(self._replies)[0] / NS_PER_S / 12**0.5 if self._replies else UNSYNCED_SIGMA_S

    def poll(self, now_ns: int) -> list[Message]:
        while self._replies and now_ns - self._replies[0][2] > KEEP_NS:
            self._replies.popleft()
        period_ns = EAGER_PERIOD_NS if self._asked < EAGER_REQUESTS else PERIOD_NS
        if self._requests and now_ns - self._requests[-1] < period_ns:
            return []
        self._requests.append(now_ns)
        self._asked += 1
        return [dialect.MAVLink_timesync_message(0, now_ns)]

    def replied(self, autopilot_ns: int, asked_ns: int, now_ns: int) -> None:
        """Only an echo of our own request counts: others on the link ask too."""
        if autopilot_ns and asked_ns in self._requests and now_ns - asked_ns <= MAX_ROUND_TRIP_NS:
            self._replies.append((now_ns - asked_ns, autopilot_ns - (asked_ns + now_ns) // 2, now_ns))

    def heard(self, autopilot_ns: int, now_ns: int) -> None:
        offset_ns = autopilot_ns - now_ns
        while self._arrivals and self._arrivals[-1][1] <= offset_ns:
            self._arrivals.pop()
        self._arrivals.append((now_ns, offset_ns))
        while now_ns - self._arrivals[0][0] > ARRIVALS_KEEP_NS:
            self._arrivals.popleft()
