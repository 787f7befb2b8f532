"""What a link carries while a flock is in view."""

from dataclasses import dataclass

from goosesight.mavlink import codec, landing_target
from goosesight.mavlink.sender import EMPTY_PACKET_BYTES, budget_bytes_per_s
from goosesight.mavlink.settings import LinkSettings
from goosesight.mavlink.wire import SERVICE, Wire, heartbeat


@dataclass(frozen=True)
class Traffic:
    url: str
    targets: int  # in each result
    rate_hz: float
    bytes_per_s: float  # of the results and the heartbeat, were there no budget
    budget_bytes_per_s: float | None

    @classmethod
    def of(cls, link: LinkSettings, fps: float, animals: int) -> "Traffic":
        targets, rate_hz = min(animals, link.max_targets), min(fps, link.rate_hz or fps)
        packets = max(1, -(-targets // codec.RECORDS_PER_PACKET))
        result_bytes = packets * EMPTY_PACKET_BYTES + targets * codec.RECORD.size
        result_bytes += landing_target.PACKET_BYTES * (link.landing_target and animals > 0)
        heartbeat_bytes = len(Wire(1, SERVICE).pack(heartbeat()))
        return cls(
            link.url, targets, rate_hz, rate_hz * result_bytes + heartbeat_bytes, budget_bytes_per_s(link)
        )

    @property
    def fits(self) -> bool:
        return self.budget_bytes_per_s is None or self.bytes_per_s <= self.budget_bytes_per_s
