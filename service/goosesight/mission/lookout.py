"""From what the receiver says to what the mission believes: who is where, and whether it can see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from goosesight.core.health import Fault
from goosesight.mavlink import Status, Target
from goosesight.mission.situation import Body, Point

FRESH_S = 0.6  # since the last frame's exposure
SIGMAS = 2.0
SLOWEST_M_S, FASTEST_M_S = 0.7, 4.0  # someone who stood still may set off; a new track's speed is wild
IN_SIGHT_S = 0.5
FLYING_M_S = 3.5  # no goose runs faster
# Someone is remembered for as many times longer than they were seen: a glimpse is often a stone.
GLIMPSE_S, REMEMBERED_PER_SEEN = 3.0, 10.0


@dataclass(frozen=True)
class Sighting:
    target: Target
    first_s: float
    last_s: float


class Lookout:
    def __init__(self, remember_s: float) -> None:
        self._remember_s = remember_s
        self._people: dict[tuple[int, int], Sighting] = {}  # by stream and track
        self._status: Status | None = None
        self._exposed_s = -math.inf
        self._targets: Sequence[Target] = ()

    def update(self, status: Status | None, targets: Sequence[Target], now_s: float) -> None:
        if status and (not self._status or _stamp(status) != _stamp(self._status)):
            self._exposed_s = now_s - status.latency_s
            for target in targets:
                if target.role == "keep_clear":
                    key, seen_s = (status.stream_id, target.id), self._exposed_s - target.age_s
                    first_s = self._people[key].first_s if key in self._people else seen_s
                    self._people[key] = Sighting(target, first_s, seen_s)
        self._status, self._targets = status, targets
        self._people = {key: seen for key, seen in self._people.items() if now_s < self._forgotten_s(seen)}

    def blindness(self, now_s: float) -> str | None:
        status = self._status
        if status is None or now_s - self._exposed_s > FRESH_S:
            return "no fresh frames"
        if status.health == "blind":
            return "camera blind"
        if status.faults & Fault.DRIFT:
            return "view too poor to trust"
        if not status.has_pose:
            return "targets have no position"
        if status.seen and not self._targets:
            return "targets do not arrive"
        return None if status.guarded else "no guard"

    def people(self, here_m: Point, now_s: float) -> tuple[Body, ...]:
        return tuple(_person(seen, now_s, here_m) for seen in self._people.values())

    def birds(self) -> tuple[Body, ...]:
        return tuple(
            bird
            for target in self._targets
            if target.role == "target" and (bird := _body(target)) is not None
        )

    def _forgotten_s(self, seen: Sighting) -> float:
        earned_s = GLIMPSE_S + REMEMBERED_PER_SEEN * (seen.last_s - seen.first_s)
        return seen.last_s + min(earned_s, self._remember_s)


def _person(seen: Sighting, now_s: float, here_m: Point) -> Body:
    target, unseen_s = seen.target, now_s - seen.last_s
    if (body := _body(target)) is None:
        return Body(here_m, spread_m=1.0)  # someone who cannot be placed may be on any side
    speed_m_s = min(max(_speed_m_s(target), SLOWEST_M_S), FASTEST_M_S)
    spread_m = _doubt_m(target) + speed_m_s * max(unseen_s, 0)
    return replace(body, spread_m=spread_m, flying=False, glimpsed=seen.last_s - seen.first_s < IN_SIGHT_S)


def _body(target: Target) -> Body | None:
    if target.position_m is None or target.reference != "local_ned":
        return None
    north_m, east_m, down_m = target.position_m
    speed_m_s = _speed_m_s(target)
    flying = target.airborne or speed_m_s - SIGMAS * (target.sigma_velocity_m_s or 0) > FLYING_M_S
    # The aircraft shares most of a near bird's error, so one sigma is ample. A flier may turn.
    spread_m = _doubt_m(target) / SIGMAS + speed_m_s * flying * target.ttl_s
    velocity_m_s = complex(*(target.velocity_m_s or (0, 0))[:2])
    return Body(complex(north_m, east_m), down_m, spread_m, flying, target.age_s < IN_SIGHT_S, velocity_m_s)


def _speed_m_s(target: Target) -> float:
    return math.hypot(*target.velocity_m_s or ())


def _doubt_m(target: Target) -> float:
    """Without a sigma, it may be off by its whole range."""
    return SIGMAS * max(target.sigma_m) if target.sigma_m else target.range_m or 100.0


def _stamp(status: Status) -> tuple[int, int, int]:
    return status.stream_id, status.frame, status.exposure_us
