"""All of the service's MAVLink behaviour, with no socket or clock: bytes and times in, packets out."""

import logging
import math
from collections.abc import Collection, Mapping

from goosesight.core.health import EXPLANATIONS, Fault, Onsets
from goosesight.core.result import Result
from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.mavlink.announcer import Announcer
from goosesight.mavlink.codec import Status
from goosesight.mavlink.sender import Sender
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.vehicle import Vehicle
from goosesight.mavlink.wire import Message, dialect, heartbeat

log = logging.getLogger(__name__)

STALL_NS = 350 * NS_PER_MS  # without a result for this long, we are blind
BLIND_PERIOD_NS = 200 * NS_PER_MS
FIGURES_PERIOD_NS = 5 * NS_PER_S
LINK_FAULT_HOLD_NS = NS_PER_S  # so that the link itself tells of it when it is back
STATUS_TTL_S = 0.75

Outgoing = list[tuple[int, bytes]]  # the number of a link, and a packet for it


class Station:
    """When `live`, a pause in results is blindness, and the pilot is told of faults."""

    def __init__(
        self, settings: MavlinkSettings, stream_id: int, wants_poses: bool = True, live: bool = False
    ) -> None:
        self.vehicle = Vehicle(settings.system, settings.pose_rate_hz)
        self.last = Result(frame=-1, exposure_ns=0, faults=Fault.STALLED)
        self.fault = Fault.NONE  # of the links themselves
        self._senders = [Sender(link, settings) for link in settings.link]
        self._announcers = [Announcer() for _ in settings.link]
        self._onsets = Onsets()
        self._stream_id, self._wants_poses, self._live = stream_id, wants_poses, live
        self._autopilot_link: int | None = None
        self._down: Collection[int] = ()
        self._heartbeat_due_ns = self._blind_due_ns = self._figures_due_ns = self._down_ns = -math.inf

    def feed(self, link: int, data: bytes, now_ns: int) -> None:
        for message in self.parse(link, data):
            self.handle(link, message, now_ns)

    def parse(self, link: int, data: bytes) -> list[Message]:
        """The slow half of `feed`, which may run while another thread publishes."""
        return self._senders[link].wire.parse(data) if self._wants_poses else []

    def handle(self, link: int, message: Message, now_ns: int) -> None:
        # The same autopilot heard again by a slower way would only confuse the clocks.
        if (link == self._autopilot_link or not self.vehicle.present) and self.vehicle.handle(
            message, now_ns
        ):
            if self._autopilot_link is None:  # until now there may have been nobody to hear
                self._announcers[link] = Announcer()
            self._autopilot_link = link

    def poll(
        self,
        now_ns: int,
        faults: Fault = Fault.NONE,
        down: Collection[int] = (),
        figures: Mapping[str, float] | None = None,
    ) -> Outgoing:
        """What the timers have to send. `faults` are those known between frames; `down` lists lost links."""
        self._down, self._down_ns = down, now_ns if down else self._down_ns
        self.fault = (
            Fault.LINK_DOWN if self._live and now_ns < self._down_ns + LINK_FAULT_HOLD_NS else Fault.NONE
        )
        outgoing: Outgoing = []
        if self._live and now_ns >= self._blind_due_ns:
            outgoing += self._publish_blind(faults | self.fault | Fault.STALLED, now_ns)
        for_all = []
        if now_ns >= self._heartbeat_due_ns:
            self._heartbeat_due_ns = max(self._heartbeat_due_ns, now_ns - NS_PER_S // 10) + NS_PER_S
            for_all.append(heartbeat(sees=self.last.health != "blind"))
        if figures and now_ns >= self._figures_due_ns:
            self._figures_due_ns, boot_ms = now_ns + FIGURES_PERIOD_NS, now_ns // NS_PER_MS % 2**32
            named = dialect.MAVLink_named_value_float_message
            for_all += [named(boot_ms, f"gs_{name}".encode(), value) for name, value in figures.items()]
        outgoing += [(link, sender.send(one)) for link, sender in enumerate(self._senders) for one in for_all]
        if (link := self._autopilot_link) is not None:
            outgoing += [(link, self._senders[link].send(message)) for message in self.vehicle.poll(now_ns)]
        return outgoing

    def stop(self, now_ns: int) -> Outgoing:
        """A last word, so that receivers need not wait for the silence to tell."""
        return self._publish_blind(Fault.STOPPED, now_ns)

    def publish(self, result: Result, now_ns: int, since_ns: int) -> Outgoing:
        """Latency counts from `since_ns`: the exposure, wherever that is on our own clock."""
        news = (result.health == "blind") > (self.last.health == "blind")
        self.last, self._blind_due_ns = result, now_ns + STALL_NS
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
        outgoing = [
            (link, packet)
            for link, sender in enumerate(self._senders)
            for packet in sender.publish(result, status, now_ns, at_once=news)
        ]
        return outgoing + self._tell(result, now_ns)

    def _publish_blind(self, faults: Fault, now_ns: int) -> Outgoing:
        outgoing = self.publish(Result(self.last.frame, now_ns, faults=faults), now_ns, now_ns)
        self._blind_due_ns = now_ns + BLIND_PERIOD_NS
        return outgoing

    def _tell(self, result: Result, now_ns: int) -> Outgoing:
        faults, outgoing = result.faults, []
        # Having no frames is no news while starting, or without a camera.
        if faults & Fault.STALLED and (result.frame < 0 or faults & Fault.NO_CAMERA):
            faults ^= Fault.STALLED
        for fault in self._onsets(faults, now_ns) if faults != Fault.STOPPED else ():
            log.warning("%s: %s: %s", fault.health, *EXPLANATIONS[fault])
        for link, announce in enumerate(self._announcers if self._live else ()):
            if link not in self._down:
                texts = announce(faults, result.health != "blind", now_ns)
                outgoing += [(link, self._senders[link].send(text)) for text in texts]
        return outgoing
