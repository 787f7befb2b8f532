"""What each state wishes to fly. The limits have the last word."""

import cmath
import math
from collections.abc import Callable

from goosesight.mission.limits import limited
from goosesight.mission.plan import STEERING, Plan, State
from goosesight.mission.settings import MissionSettings
from goosesight.mission.situation import Aircraft, Point, Setpoint, Situation, along, unit

GAIN_PER_S = 0.7  # of speed, for each metre that is left to go
HERDING_M_S = 1.2  # a little above a goose's walk
BACKING_M_S, COMING_M_S = 1.5, 0.5
LOOK_S = 2.0
GLIDE = 0.5
RUN_IN_M = 4.0  # beyond the stand-off, where the approach ends
BEHIND_RAD, ROUND_STEP_RAD = math.radians(25), math.radians(45)
AHEAD = math.cos(math.radians(40))  # the camera covers the way to either side of the nose by this much
WAYS_OUT = [cmath.rect(1, math.radians(turn_deg)) for turn_deg in range(-75, 76, 25)]  # from straight back


def off_line_rad(plan: Plan, now: Situation) -> float:
    """How far round the flock the aircraft has still to go, to be behind it."""
    return cmath.phase(plan.push / unit(plan.flock.centre_m - now.aircraft.place_m))


def survey_height_m(plan: Plan, settings: MissionSettings) -> float:
    return min(max(plan.left_at.agl_m, settings.deter_height_m), settings.ceiling_m - 1)


def _confirm(plan: Plan, now: Situation, settings: MissionSettings) -> Setpoint:
    return Setpoint(heading=unit(plan.flock.centre_m - now.aircraft.place_m))


def _approach(plan: Plan, now: Situation, settings: MissionSettings) -> Setpoint:
    aircraft, flock, left_rad = now.aircraft, plan.flock, off_line_rad(plan, now)
    if abs(left_rad) < BEHIND_RAD:
        goal_m = flock.behind(plan.push, settings.standoff_m)
        # Down a slope, since raw depth allows more speed the higher it is.
        slope_m = settings.deter_height_m + GLIDE * max(abs(goal_m - aircraft.place_m) - RUN_IN_M, 0)
        agl_m = min(slope_m, survey_height_m(plan, settings))
        return _fly(aircraft, goal_m, agl_m, settings.max_speed_m_s, flock.centre_m)
    # Round the flock, high and wide, so that it is not pushed the wrong way meanwhile.
    turn = cmath.rect(1, math.copysign(min(abs(left_rad), ROUND_STEP_RAD), left_rad))
    wide_m = flock.radius_m + settings.standoff_m + RUN_IN_M
    goal_m = flock.centre_m + wide_m * turn * unit(aircraft.place_m - flock.centre_m)
    return _fly(aircraft, goal_m, survey_height_m(plan, settings), settings.max_speed_m_s, goal_m)


def _deter(plan: Plan, now: Situation, settings: MissionSettings) -> Setpoint:
    goal_m = plan.flock.behind(plan.push, settings.standoff_m)
    return _fly(now.aircraft, goal_m, settings.deter_height_m, HERDING_M_S, plan.flock.centre_m)


def _retreat(plan: Plan, now: Situation, settings: MissionSettings) -> Setpoint:
    """Climb, watch whoever is nearest, and back out of any berth."""
    here_m = now.aircraft.place_m
    climb_m_s = max(GAIN_PER_S * (survey_height_m(plan, settings) - now.aircraft.agl_m), 0)
    if not now.people:
        return Setpoint(climb_m_s=climb_m_s)
    nearest = min(now.people, key=lambda one: abs(here_m - one.place_m))
    away, velocity_m_s = unit(here_m - nearest.place_m), 0j
    if abs(here_m - nearest.place_m) < settings.berth_m and not nearest.glimpsed:
        # Aside from their path, or they would drive the aircraft before them across the field.
        path = unit(nearest.velocity_m_s)
        aside = unit(away - path * along(away, path)) * (along(nearest.velocity_m_s, away) > COMING_M_S)
        ways = (Setpoint(BACKING_M_S * way * away) for way in WAYS_OUT)
        allowed = (limited(way, now, settings).velocity_m_s for way in ways)
        velocity_m_s = max(allowed, key=lambda way: along(way, away + 2 * aside))
    return Setpoint(velocity_m_s, climb_m_s, -away)


def _resume(plan: Plan, now: Situation, settings: MissionSettings) -> Setpoint:
    goal_m = plan.left_at.place_m
    return _fly(now.aircraft, goal_m, survey_height_m(plan, settings), settings.max_speed_m_s, goal_m)


def _fly(aircraft: Aircraft, goal_m: Point, agl_m: float, speed_m_s: float, watched_m: Point) -> Setpoint:
    way_m = goal_m - aircraft.place_m
    velocity_m_s = unit(way_m) * min(GAIN_PER_S * abs(way_m), speed_m_s)
    return Setpoint(velocity_m_s, GAIN_PER_S * (agl_m - aircraft.agl_m), unit(watched_m - aircraft.place_m))


WISHES: dict[State, Callable[[Plan, Situation, MissionSettings], Setpoint]] = {
    "confirm": _confirm,
    "approach": _approach,
    "deter": _deter,
    "retreat": _retreat,
    "resume": _resume,
}


def turning(plan: Plan, now: Situation, settings: MissionSettings) -> bool:
    steers = plan.state in STEERING and plan.state != "retreat"
    heading = WISHES[plan.state](plan, now, settings).heading if steers else None
    return heading is not None and along(heading, now.aircraft.heading) < AHEAD


def wish(plan: Plan, now: Situation, settings: MissionSettings) -> Setpoint:
    """After a turn it looks before it goes, so that the guard has had time to see what is ahead."""
    wished = WISHES[plan.state](plan, now, settings)
    looking = now.time_s - plan.turned_s < LOOK_S or turning(plan, now, settings)
    return Setpoint(heading=wished.heading) if looking and plan.state != "retreat" else wished
