"""All of the service's MAVLink behaviour, with no socket or clock: bytes and times in, packets out."""

import math
from dataclasses import replace

from goosesight.core.health import Fault
from goosesight.core.result import Result
from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.mavlink.codec import Status
from goosesight.mavlink.sender import Sender
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.vehicle import Vehicle
from goosesight.mavlink.wire import heartbeat

STALL_NS = 500 * NS_PER_MS  # without a result for this long, we are blind
BLIND_PERIOD_NS = 200 * NS_PER_MS
STATUS_TTL_S = 0.75

Outgoing = list[tuple[int, bytes]]  # the number of a link, and a packet for it


class Station:
    def __init__(self, settings: MavlinkSettings, stream_id: int, wants_poses: bool = True) -> None:
        self.vehicle = Vehicle(settings.system, settings.pose_rate_hz)
        self._senders = [Sender(link, settings) for link in settings.link]
        self._stream_id = stream_id
        self._wants_poses = wants_poses
        self._autopilot_link: int | None = None
        self._last = Result(frame=-1, exposure_ns=0, faults=Fault.STALLED)
        self._heartbeat_due_ns = self._blind_due_ns = -math.inf

    def feed(self, link: int, data: bytes, now_ns: int) -> None:
        # The same autopilot heard again by a slower way would only confuse the clocks.
        for message in self._senders[link].wire.parse(data):
            listening = self._wants_poses and (link == self._autopilot_link or not self.vehicle.present)
            if listening and self.vehicle.handle(message, now_ns):
                self._autopilot_link = link

    def poll(self, now_ns: int, faults: Fault | None = Fault.NONE) -> Outgoing:
        """What the timers have to send. `faults` is the source's; None where a pause is no fault."""
        outgoing: Outgoing = []
        if faults is not None and now_ns >= self._blind_due_ns:
            blind = Result(self._last.frame, now_ns, faults=self._last.faults | faults | Fault.STALLED)
            outgoing += self.publish(replace(blind, guarded=self._last.guarded), now_ns, now_ns)
            self._blind_due_ns = now_ns + BLIND_PERIOD_NS
        if now_ns >= self._heartbeat_due_ns:
            self._heartbeat_due_ns = max(self._heartbeat_due_ns, now_ns - NS_PER_S // 10) + NS_PER_S
            beat = heartbeat(sees=self._last.health != "blind")
            outgoing += [(link, sender.send(beat)) for link, sender in enumerate(self._senders)]
        if (link := self._autopilot_link) is not None:
            outgoing += [(link, self._senders[link].send(message)) for message in self.vehicle.poll(now_ns)]
        return outgoing

    def publish(self, result: Result, now_ns: int, since_ns: int) -> Outgoing:
        """Latency counts from `since_ns`: the exposure, wherever that is on our own clock."""
        self._last, self._blind_due_ns = result, now_ns + STALL_NS
        clock, pose = self.vehicle.clock, result.pose
        status = Status(
            stream_id=self._stream_id,
            frame=result.frame,
            exposure_us=(result.exposure_ns + ((clock.offset_ns or 0) if clock.synced else 0)) // 1000,
            health=result.health,
            faults=result.faults,
            has_pose=pose is not None,
            has_global_fix=pose is not None and pose.origin is not None,
            clock_synced=clock.synced,
            guarded=result.guarded,
            epoch=pose.epoch if pose else self.vehicle.epoch,
            seen=len(result.targets),
            sent=0,
            ttl_s=STATUS_TTL_S,
            latency_s=(now_ns - since_ns) / NS_PER_S,
            clearance_m=result.clearance_m,
        )
        return [
            (link, packet)
            for link, sender in enumerate(self._senders)
            for packet in sender.publish(result, status, now_ns)
        ]
