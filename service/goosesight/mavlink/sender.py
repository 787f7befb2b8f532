"""What one link carries of each result, within its byte budget."""

import math
from collections.abc import Sequence
from dataclasses import replace

from goosesight.core.result import Result, Target
from goosesight.core.units import NS_PER_S
from goosesight.mavlink import codec, landing_target
from goosesight.mavlink.settings import LinkSettings, MavlinkSettings
from goosesight.mavlink.urls import parse_url
from goosesight.mavlink.wire import Message, Wire

EMPTY_PACKET_BYTES = 17 + codec.HEADER.size
FULL_PACKET_BYTES = EMPTY_PACKET_BYTES + codec.RECORDS_PER_PACKET * codec.RECORD.size
SERIAL_SHARE = 0.5  # the rest is for the mission's commands and whatever else shares the port
BURST_S = 0.1
MISSED_STATUSES = 3  # in a row, before a receiver takes the service for blind
# On a link too small for all, turns come round this much sooner for these.
KEEP_CLEAR_URGENCY, BEST_URGENCY = 10, 3


def budget_bytes_per_s(link: LinkSettings) -> float | None:
    capacity = parse_url(link.url).bytes_per_s
    return link.max_bytes_per_s or (capacity * SERIAL_SHARE if capacity else None)


class Sender:
    def __init__(self, link: LinkSettings, settings: MavlinkSettings) -> None:
        self.wire = Wire(settings.system, settings.component)
        self._link = link
        self._address = (settings.system if link.to_system is None else link.to_system, link.to_component)
        self._payload_type = settings.payload_type
        self._bytes_per_s = budget_bytes_per_s(link)
        self._period_s = 1 / link.rate_hz if link.rate_hz else 0.0
        self._burst = max(2 * FULL_PACKET_BYTES, (self._bytes_per_s or 0) * max(BURST_S, self._period_s))
        self._credit = self._burst if self._bytes_per_s else math.inf
        self._credit_ns: int | None = None
        self._due_ns = -math.inf
        self._sent_ns: dict[int, int] = {}

    def send(self, message: Message) -> bytes:
        """A packet that goes whatever the budget says, and counts against it."""
        packet = self.wire.pack(message)
        self._credit -= len(packet)
        return packet

    def publish(self, result: Result, status: codec.Status, now_ns: int, at_once: bool) -> list[bytes]:
        """Nothing is queued: what does not fit now gives way to the next result, unless `at_once`."""
        self._earn(now_ns)
        fits = self._room(result) >= min(1, len(result.targets), self._link.max_targets)
        if not at_once and (now_ns < self._due_ns or not fits):
            return []
        period_ns = self._period_s * NS_PER_S
        self._due_ns = max(self._due_ns + period_ns, now_ns + period_ns / 2)
        chosen = self._choose(result.targets, self._room(result), now_ns)
        slowest_s = max(self._period_s, FULL_PACKET_BYTES / (self._bytes_per_s or math.inf))
        status = replace(status, sent=len(chosen), ttl_s=max(status.ttl_s, MISSED_STATUSES * slowest_s))
        payloads = codec.encode(status, chosen)
        packets = [self.wire.pack_tunnel(self._address, self._payload_type, payload) for payload in payloads]
        self._credit -= sum(map(len, packets))
        if self._link.landing_target and (extra := landing_target.landing_target(result, status.exposure_us)):
            packets.append(self.send(extra))
        return packets

    def _earn(self, now_ns: int) -> None:
        if self._bytes_per_s and self._credit_ns is not None:
            earned = self._bytes_per_s * max(0, now_ns - self._credit_ns) / NS_PER_S
            self._credit = min(self._burst, self._credit + earned)
        self._credit_ns = now_ns

    def _room(self, result: Result) -> int:
        """How many targets fit; -1 if not even a status does."""
        if not self._bytes_per_s:
            return self._link.max_targets
        credit = self._credit - landing_target.PACKET_BYTES * (
            self._link.landing_target and bool(result.targets)
        )
        if credit < EMPTY_PACKET_BYTES:
            return -1
        packets, rest = divmod(int(credit), FULL_PACKET_BYTES)
        fitting = packets * codec.RECORDS_PER_PACKET + (rest >= EMPTY_PACKET_BYTES + codec.RECORD.size)
        return min(fitting, self._link.max_targets)

    def _choose(self, targets: Sequence[Target], room: int, now_ns: int) -> list[Target]:
        """Those that have waited longest for their worth, in the result's own order."""
        chosen = list(targets)
        if room < len(targets):
            best = next((target for target in targets if target.role == "target"), None)

            def urgency(target: Target) -> float:
                worth = (
                    KEEP_CLEAR_URGENCY
                    if target.role == "keep_clear"
                    else BEST_URGENCY
                    if target is best
                    else 1
                )
                return worth * (now_ns - self._sent_ns.get(target.id, now_ns - 60 * NS_PER_S))

            picked = {target.id for target in sorted(targets, key=urgency, reverse=True)[:room]}
            chosen = [target for target in targets if target.id in picked]
        waiting = {target.id: self._sent_ns[target.id] for target in targets if target.id in self._sent_ns}
        self._sent_ns = waiting | {target.id: now_ns for target in chosen}
        return chosen
