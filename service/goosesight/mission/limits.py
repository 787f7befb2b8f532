"""The limits that outrank the state machine. Every setpoint passes through `limited`.

A setpoint is judged by where the aircraft would come to rest if it were the last that we ever sent.
It may not cross a limit on the way there, nor worsen one that is crossed already.
"""

import math
from collections.abc import Iterator

from goosesight.mission.settings import MissionSettings
from goosesight.mission.situation import Body, Point, Setpoint, Situation, along, unit

# ArduCopter keeps to the last velocity for 3 s (GUID_TIMEOUT). The rest is for it to brake.
COAST_S = 4.5
BRAKING_M_S2 = 2.0
MAX_CLIMB_M_S = 1.0
FENCE_MARGIN_M, HEIGHT_MARGIN_M = 2.0, 0.5  # for the errors of the position, and gusts
STEP_M = 0.2  # at which a path is tried


def limited(wish: Setpoint, now: Situation, settings: MissionSettings) -> Setpoint:
    """The wish, or as much of it as is allowed. Level and vertical motion give way separately."""
    if now.takeover or now.blindness or not math.isfinite(abs(wish.velocity_m_s) + wish.climb_m_s):
        return Setpoint()
    level = unit(wish.velocity_m_s) * min(abs(wish.velocity_m_s), settings.max_speed_m_s)
    climb = min(max(wish.climb_m_s, -MAX_CLIMB_M_S), MAX_CLIMB_M_S)
    level *= _free_share(level, 0, now, settings)
    climb *= _free_share(0, climb, now, settings)
    both = _free_share(level, climb, now, settings)
    return Setpoint(level * both, climb * both, wish.heading)


def no_approach(now: Situation, settings: MissionSettings) -> str | None:
    """Why no birds may be approached from here."""
    battery = now.aircraft.battery_percent
    if (battery or 0) < settings.min_battery_percent:
        return "battery level unknown" if battery is None else "battery low"
    if now.fence.inside_m(now.aircraft.place_m) < 0:
        return "outside the fence"
    return None


def room_m(place_m: Point, person: Body, settings: MissionSettings) -> float:
    """How far a place is outside someone's berth."""
    return abs(place_m - person.place_m) - person.spread_m - settings.berth_m


def may_be_at(place_m: Point, now: Situation, settings: MissionSettings) -> bool:
    return now.fence.inside_m(place_m) > FENCE_MARGIN_M and all(
        room_m(place_m, person, settings) > 0 for person in now.people
    )


def _free_share(level: Point, climb: float, now: Situation, settings: MissionSettings) -> float:
    """How much of this velocity may be flown, from 0 to 1."""
    if not (speed := math.hypot(abs(level), climb)) or _closes_on_someone(level, climb, now, settings):
        return 0.0
    # Whatever it flies faster than this already, it must shed first.
    excess_m_s = max(along(now.aircraft.velocity_m_s, unit(level)) - speed, 0) if level else 0.0
    excess_m = excess_m_s**2 / (2 * BRAKING_M_S2)
    reach_m = speed * COAST_S + excess_m
    least = [min(margin_m, 0) for margin_m in _margins_m(0, 0, now, settings)]
    steps = math.ceil(reach_m / STEP_M)
    for step in range(steps):
        time_s = reach_m * (step + 1) / steps / speed
        margins_m = _margins_m(level * time_s, climb * time_s, now, settings)
        if any(margin_m < bound_m for margin_m, bound_m in zip(margins_m, least, strict=True)):
            return max(reach_m * step / steps - excess_m, 0) / (speed * COAST_S)
    return 1.0


def _margins_m(
    moved_m: Point, climbed_m: float, now: Situation, settings: MissionSettings
) -> Iterator[float]:
    """What each limit would have to spare after this move."""
    aircraft = now.aircraft
    place_m, agl_m = aircraft.place_m + moved_m, aircraft.agl_m + climbed_m
    yield now.fence.inside_m(place_m) - FENCE_MARGIN_M
    yield agl_m - settings.floor_m - HEIGHT_MARGIN_M
    yield settings.ceiling_m - HEIGHT_MARGIN_M - agl_m
    for person in now.people:
        yield room_m(place_m, person, settings)
    for bird in now.birds:
        apart_m = math.hypot(abs(place_m - bird.place_m), aircraft.down_m - climbed_m - bird.down_m)
        yield apart_m - bird.spread_m - settings.animal_distance_m
    if now.clearance_m is not None:
        # Depth tells how near the nearest surface is, but not where: anywhere but behind or above.
        backing = along(moved_m, aircraft.heading) <= -abs(moved_m) / 2
        into_view_m = math.hypot(0 if backing else abs(moved_m), min(climbed_m, 0))
        yield now.clearance_m - into_view_m - settings.min_clearance_m


def _closes_on_someone(level: Point, climb: float, now: Situation, settings: MissionSettings) -> bool:
    """Within a berth, the way must lead off from every place where that person may be, and not down."""
    here_m = now.aircraft.place_m
    return any(
        climb < 0 or (level and along(person.place_m - here_m, unit(level)) + person.spread_m > 0)
        for person in now.people
        if room_m(here_m, person, settings) < 0
    )
