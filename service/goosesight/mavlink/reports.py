"""From received packets to whole frames, and to the targets that are still valid. No socket or clock."""

from dataclasses import dataclass, replace

from goosesight.core.result import Target
from goosesight.core.units import to_ns
from goosesight.mavlink import codec
from goosesight.mavlink.codec import Status

REORDER_FRAMES = 100  # a frame number further back than this is a new count, not a late packet


@dataclass(frozen=True)
class Report:
    """One frame as this link carried it. `targets` is shorter than `status.sent` if a packet was lost."""

    status: Status
    targets: tuple[Target, ...]


class Reports:
    def __init__(self) -> None:
        self._status: Status | None = None
        self._status_expires_ns = 0
        self._parts: dict[int, list[Target]] = {}  # of the frame under way, by first index
        self._valid: dict[int, tuple[int, Target]] = {}  # expiry and target, by id

    def feed(self, payload: bytes, now_ns: int) -> list[Report]:
        """The frames that this payload completes, or shows will never be complete."""
        if (decoded := codec.decode(payload)) is None:
            return []
        status, first, targets = decoded
        last, finished = self._status, []
        if (
            last
            and last.stream_id == status.stream_id
            and 0 < (last.frame - status.frame) % 65536 < REORDER_FRAMES
        ):
            return []
        if last and last != status:
            finished = self._finish(last)
            if (last.stream_id, last.epoch, last.has_pose) != (
                status.stream_id,
                status.epoch,
                status.has_pose,
            ):
                self._valid = {}
        self._status, self._status_expires_ns = status, now_ns + to_ns(status.ttl_s)
        self._parts[first] = targets
        self._valid = {track: entry for track, entry in self._valid.items() if entry[0] > now_ns}
        self._valid |= {t.id: (now_ns + to_ns(t.ttl_s - status.latency_s), t) for t in targets}
        if sum(map(len, self._parts.values())) >= status.sent:
            finished += self._finish(status)
        return finished

    def status(self, now_ns: int) -> Status | None:
        """None before the first packet. After too long a silence it reads blind."""
        if self._status and now_ns > self._status_expires_ns:
            return replace(self._status, health="blind", clearance_m=None)
        return self._status

    def targets(self, now_ns: int) -> list[Target]:
        if (status := self.status(now_ns)) is None or status.health == "blind":
            return []
        valid = [target for expires_ns, target in self._valid.values() if expires_ns > now_ns]
        return sorted(valid, key=lambda target: target.role != "keep_clear")

    def _finish(self, status: Status) -> list[Report]:
        if not self._parts:
            return []
        targets = tuple(target for first in sorted(self._parts) for target in self._parts[first])
        self._parts = {}
        # With the whole list in hand, whatever is not on it has gone. A full count may hide more.
        if len(targets) == status.seen < 255:
            self._valid = {t.id: self._valid[t.id] for t in targets if t.id in self._valid}
        return [Report(status, targets)]
