"""The state machine: a table, and two pure functions. It never arms, takes off or lands."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from goosesight.mission.conditions import Moment
from goosesight.mission.flocks import Flock, flocks_of, may_push, way_to_push
from goosesight.mission.limits import limited
from goosesight.mission.plan import ENABLED, STEERING, CoolDown, Plan, State
from goosesight.mission.settings import MissionSettings
from goosesight.mission.situation import Setpoint, Situation, along, unit
from goosesight.mission.steering import AHEAD, turning, wish

GIVES_GROUND_M = 3.0
SECOND_TRY_S, LAST_TRY_S = 10.0, 40.0  # after a group that could not be confirmed or reached; it doubles
STONES_S, STONES_AT_MOST = 120.0, 2
STOPPING_S = 0.25  # three setpoints, lest one be lost


def _take_flock(at: Moment) -> Plan:
    assert at.choice
    return replace(at.plan, flock=at.choice[0], push=at.choice[1], seen_s=at.now.time_s)


def _mark_flock(at: Moment) -> Plan:
    return replace(at.plan, mark_m=at.plan.flock.centre_m, mark_s=at.now.time_s, failures=0)


def _give_up(at: Moment) -> Plan:
    return _leave_alone(at, at.settings.cool_down_s)


def _try_later(at: Moment) -> Plan:
    plan = _leave_alone(at, min(SECOND_TRY_S * 2**at.plan.failures, LAST_TRY_S))
    return replace(plan, failures=min(plan.failures + 1, 10))


def _write_off(at: Moment) -> Plan:
    """A bird or two that vanish on a closer look, and not by air, were stones."""
    return _leave_alone(at, STONES_S, STONES_AT_MOST)


def _leave_alone(at: Moment, duration_s: float, most_birds: float = math.inf) -> Plan:
    cool_down = CoolDown(at.plan.flock, at.now.time_s + duration_s, most_birds)
    return replace(at.plan, cool_downs=(*at.plan.cool_downs, cool_down))


def _let_go(at: Moment) -> Plan:
    return replace(at.plan, stops=at.plan.state in STEERING, brakes=False)


def _brake(at: Moment) -> Plan:
    return replace(_let_go(at), brakes=True)


class Rule(NamedTuple):
    states: tuple[State, ...]
    when: Callable[[Moment], str | None]
    to: State
    doing: Callable[[Moment], Plan] | None = None


ENGAGED: tuple[State, ...] = ("confirm", "approach", "deter")

# The first rule that applies is taken.
# fmt: off
TABLE = (
    Rule(("wait", *ENABLED),    Moment.taken_over,      "off",      _let_go),
    # No mode is asked for: a receiver that loses its signal looks like this just before the failsafe.
    Rule(ENABLED,               Moment.switched_off,    "off",      _let_go),
    Rule(ENABLED,               Moment.blind,           "off",      _brake),
    Rule(("search",),           Moment.too_fast,        "off",      _brake),
    Rule(("off",),              Moment.ready,           "wait"),
    Rule(("wait",),             Moment.refused,         "off",      _let_go),
    Rule(("wait",),             Moment.enabled,         "search"),

    Rule(("search",),           Moment.someone_ahead,   "retreat"),
    Rule((*ENGAGED, "resume"),  Moment.someone_near,    "retreat"),
    Rule(("search", *ENGAGED, "resume"), Moment.birds_flying, "retreat"),
    Rule(ENGAGED,               Moment.not_allowed,     "retreat",  _try_later),

    Rule(("search", "resume"),  Moment.flock_found,     "confirm",  _take_flock),
    Rule(("confirm",),          Moment.flock_gone,      "resume",   _try_later),
    Rule(("confirm",),          Moment.flock_confirmed, "approach"),
    Rule(("approach", "deter"), Moment.flock_gone,      "retreat",  _write_off),
    Rule(("approach",),         Moment.in_position,     "deter",    _mark_flock),
    Rule(("confirm", "approach"), Moment.overdue,       "retreat",  _try_later),
    Rule(("deter",),            Moment.flock_stays,     "retreat",  _give_up),
    Rule(("retreat",),          Moment.clear,           "resume"),
    Rule(("resume",),           Moment.back,            "search"),
    Rule(("resume",),           Moment.overdue,         "off",      _brake),
)
# fmt: on


def advance(plan: Plan, now: Situation, settings: MissionSettings) -> Plan:
    """The plan after this moment, which makes one transition at most."""
    at = Moment(_noted(plan, now, settings), now, settings)
    for rule in TABLE:
        if plan.state in rule.states and (reason := rule.when(at)):
            plan = rule.doing(at) if rule.doing else at.plan
            return replace(plan, state=rule.to, reason=reason, since_s=now.time_s)
    return at.plan


def setpoint(plan: Plan, now: Situation, settings: MissionSettings) -> Setpoint | None:
    """None where the aircraft is not ours to steer."""
    if plan.state in STEERING:
        return limited(wish(plan, now, settings), now, settings)
    stopping = plan.state == "off" and plan.stops and now.time_s - plan.since_s < STOPPING_S
    return Setpoint() if stopping else None


def _noted(plan: Plan, now: Situation, settings: MissionSettings) -> Plan:
    """With what this moment shows of the survey and of the flock in hand."""
    plan = replace(plan, cool_downs=tuple(left for left in plan.cool_downs if left.until_s > now.time_s))
    if now.takeover or now.switch_on is not False or plan.held_s > now.time_s:
        plan = replace(plan, held_s=now.time_s)
    if plan.state == "search" and now.surveying:
        return replace(plan, left_at=now.aircraft)
    if turning(plan, now, settings):
        plan = replace(plan, turned_s=now.time_s)
    if plan.state not in ENGAGED:
        return plan
    groups = flocks_of(bird.place_m for bird in now.birds if not bird.flying)
    ours = [
        place_m for one in groups if any(map(plan.flock.reaches, one.places_m)) for place_m in one.places_m
    ]
    facing = along(unit(plan.flock.centre_m - now.aircraft.place_m), now.aircraft.heading) > AHEAD
    if not facing:  # those at the picture's edge are not the whole flock
        return replace(plan, seen_s=now.time_s)
    if not ours:
        return plan
    plan = replace(plan, flock=Flock(tuple(ours)), seen_s=now.time_s)
    if not may_push(plan.flock, plan.push, now, settings):
        plan = replace(plan, push=way_to_push(plan.flock, now, settings) or plan.push)
    if abs(plan.flock.centre_m - plan.mark_m) > GIVES_GROUND_M:
        return replace(plan, mark_m=plan.flock.centre_m, mark_s=now.time_s)
    return plan
