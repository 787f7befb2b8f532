"""The mission between its two links, with no socket or clock: messages and targets in, messages out."""

import cmath
import logging
from collections.abc import Sequence
from dataclasses import replace

from goosesight.core.geodesy import Geodetic
from goosesight.core.pose import Pose
from goosesight.core.units import NS_PER_S
from goosesight.mavlink import Status, Target
from goosesight.mavlink.cockpit import AUTO, BRAKE, GUIDED, Cockpit
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.wire import Message, dialect
from goosesight.mission import machine
from goosesight.mission.lookout import Lookout
from goosesight.mission.plan import ENABLED, STEERING, Plan
from goosesight.mission.settings import MissionSettings
from goosesight.mission.situation import Aircraft, Fence, Setpoint, Situation, unit

log = logging.getLogger(__name__)

TICK_NS = NS_PER_S // 10
NO_FENCE = Fence(tuple(1e4 * corner for corner in (1, 1j, -1, -1j)))  # for a dry run


class Mission:
    """Give it every message with `hear`, and call `tick` ten times a second."""

    def __init__(self, settings: MissionSettings, link: MavlinkSettings, dry_run: bool = False) -> None:
        self.plan = Plan()
        self.setpoint: Setpoint | None = None
        self.awaited: str | None = None  # what keeps it from being enabled
        self.cockpit = Cockpit(link.system, link.pose_rate_hz, settings.switch_channel)
        self._settings, self._dry_run = settings, dry_run
        self._lookout = Lookout(settings.remember_s)
        self._aircraft, self._fence = Aircraft(), NO_FENCE
        self._epoch: int | None = None
        self._stopping = False

    def hear(self, message: Message, arrival_ns: int) -> None:
        self.cockpit.hear(message, arrival_ns)

    def tick(self, status: Status | None, targets: Sequence[Target], now_ns: int) -> list[Message]:
        self._lookout.update(status, targets, now_ns / NS_PER_S)
        now = self._situation(status, now_ns)
        if self._stopping and self.plan.state in STEERING:
            now = replace(now, blindness="mission stopped")
        elif self._stopping:
            now = replace(now, takeover="mission stopped")
        return self._act(now, now_ns)

    def stop(self) -> None:
        """From the next tick it lets go, and leaves an aircraft that it was steering in BRAKE."""
        self._stopping = True

    @property
    def stopped(self) -> bool:
        """Until then it must go on ticking: its last request may be lost, or cross a takeover."""
        return self._stopping and self.plan.state not in ENABLED and not self.cockpit.switching

    def _act(self, now: Situation, now_ns: int) -> list[Message]:
        before, self.plan = self.plan, machine.advance(self.plan, now, self._settings)
        plan, changed = self.plan, self.plan.state != before.state
        self.setpoint = machine.setpoint(plan, now, self._settings)
        self.awaited = None if plan.state in ENABLED else _awaited(plan, now)
        if self._dry_run:
            return []
        if changed:
            log.info("mission: %s, %s", plan.state, plan.reason)
        messages = self.cockpit.poll(now_ns)
        if self.setpoint:
            velocity, heading = self.setpoint.velocity_m_s, self.setpoint.heading
            velocity_ned_m_s = (velocity.real, velocity.imag, -self.setpoint.climb_m_s)
            messages += self.cockpit.fly(velocity_ned_m_s, None if heading is None else cmath.phase(heading))
        if plan.state in ENABLED:
            messages += self.cockpit.hold(GUIDED if plan.state in STEERING else AUTO, now_ns)
        elif changed:
            messages += self.cockpit.release(BRAKE if plan.state == "off" and plan.brakes else None, now_ns)
        return messages + [_announcement(plan)] * changed

    def _situation(self, status: Status | None, now_ns: int) -> Situation:
        cockpit, now_s = self.cockpit, now_ns / NS_PER_S
        lost = self._locate(cockpit.pose(now_ns))
        # A dry run has asked for no streams, so it cannot see the switch; it plays one that is on in AUTO.
        surveying = cockpit.mode == AUTO
        blindness = lost or self._lookout.blindness(now_s)
        pretended = surveying and not blindness and self.plan.state != "off"
        return Situation(
            time_s=now_s,
            aircraft=self._aircraft,
            fence=self._fence,
            people=self._lookout.people(self._aircraft.place_m, now_s),
            birds=self._lookout.birds(),
            clearance_m=status.clearance_m if status else None,
            switch_on=pretended if self._dry_run else cockpit.switch_on,
            surveying=surveying,
            takeover=cockpit.silence(now_ns) if self._dry_run else cockpit.takeover(now_ns),
            blindness=blindness,
        )

    def _locate(self, pose: Pose | None) -> str | None:
        """Places the aircraft and the fence; or says why it cannot."""
        if pose is None or pose.origin is None or pose.agl_m is None:
            return "no position or height"
        (north_m, east_m, down_m), nose = pose.position_ned_m.tolist(), pose.ned_from_body[:2, 0]
        battery = self.cockpit.battery_percent
        self._aircraft = Aircraft(
            complex(north_m, east_m),
            down_m,
            pose.agl_m,
            complex(*pose.velocity_ned_m_s[:2]),
            unit(complex(*nose)),
            100 if self._dry_run and battery is None else battery,
        )
        offsets_m = (pose.origin.offset_to(Geodetic(*corner, 0)) for corner in self._settings.fence)
        corners_m = tuple(complex(north_m, east_m) for north_m, east_m, _ in offsets_m)
        self._fence = Fence(corners_m) if corners_m else NO_FENCE
        jumped, self._epoch = self._epoch not in (None, pose.epoch), pose.epoch
        return "position estimate reset" if jumped else None


def _awaited(plan: Plan, now: Situation) -> str | None:
    manual = "not in AUTO" if not now.surveying else None
    return now.takeover or now.blindness or manual or ("switch off, then on" if plan.state == "off" else None)


def _announcement(plan: Plan) -> Message:
    severity = dialect.MAV_SEVERITY_WARNING if plan.state == "off" else dialect.MAV_SEVERITY_INFO
    return dialect.MAVLink_statustext_message(severity, f"mission: {plan.state}, {plan.reason}".encode()[:50])
