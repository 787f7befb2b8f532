"""The questions that the state machine asks. Each answers with a reason for the pilot, or with None."""

import math
from dataclasses import dataclass
from functools import cached_property

from goosesight.mission import limits, steering
from goosesight.mission.flocks import Flock, flocks_of, may_push, way_to_push
from goosesight.mission.plan import Plan
from goosesight.mission.settings import MissionSettings
from goosesight.mission.situation import Aircraft, Point, Situation

SWITCHED_OFF_S = 0.5  # a receiver's channels read low for a moment round a failsafe, too
CONFIRM_S = 1.5
GONE_S = 2.0
LONGEST_TRANSIT_S = 45.0  # for an approach, or the way back
LONGEST_PUSH = 4.0  # times `give_up_s`, for a flock that walks on and on
SHORTEST_RETREAT_S = 2.0
LOOK_AHEAD_S = 1.5  # besides its braking, the survey is stopped this long short of a berth
# A person is first seen some 25 m ahead. From any faster, the aircraft could not stop outside the berth.
FASTEST_SURVEY_M_S, OVERSHOOT = 5.0, 1.15
CLEAR_BY_M = 2.0  # more than starts a retreat, so that it does not dither
FLIERS_M = 15.0
ARRIVED_M = 4.0


@dataclass(frozen=True)
class Moment:
    plan: Plan
    now: Situation
    settings: MissionSettings

    @property
    def elapsed_s(self) -> float:
        return self.now.time_s - self.plan.since_s

    @cached_property
    def choice(self) -> tuple[Flock, Point] | None:
        """The largest flock that may be moved now, and which way."""
        now, settings = self.now, self.settings
        if limits.no_approach(now, settings):
            return None
        places_m = [
            bird.place_m
            for bird in now.birds
            if bird.in_sight and not bird.flying and now.fence.inside_m(bird.place_m) > 0
        ]
        for flock in sorted(flocks_of(places_m), key=lambda flock: -len(flock.places_m)):
            cooling = any(left.covers(flock) for left in self.plan.cool_downs)
            if not cooling and (push := way_to_push(flock, now, settings)):
                return flock, push
        return None

    # The operator and the autopilot.

    def taken_over(self) -> str | None:
        return self.now.takeover

    def blind(self) -> str | None:
        return self.now.blindness

    def switched_off(self) -> str | None:
        return _if(self.now.switch_on is False, "switch off")

    def refused(self) -> str | None:
        now = self.now
        if not now.switch_on:
            return None
        low = _if(now.aircraft.agl_m < self.settings.floor_m, "below the floor")
        return now.blindness or _if(not now.surveying, "select AUTO first") or low or self.too_fast()

    def enabled(self) -> str | None:
        if not self.now.switch_on:
            return None
        why_not = limits.no_approach(self.now, self.settings)
        return f"only watching: {why_not}" if why_not else "switch on"

    def ready(self) -> str | None:
        return _if(self.now.time_s - self.plan.held_s > SWITCHED_OFF_S, "switch off")

    # People and limits.

    def too_fast(self) -> str | None:
        fast = self.now.surveying and abs(self.now.aircraft.velocity_m_s) > OVERSHOOT * FASTEST_SURVEY_M_S
        return _if(fast, f"survey over {FASTEST_SURVEY_M_S:g} m/s")

    def someone_near(self) -> str | None:
        here_m, known = self.now.aircraft.place_m, self.now.without_glimpses.people
        return _if(any(limits.room_m(here_m, one, self.settings) < 0 for one in known), "person or dog near")

    def someone_ahead(self) -> str | None:
        aircraft = self.now.aircraft
        return _if(
            min(self._room_m(aircraft.place_m), self._room_m(_ahead_m(aircraft))) < 0,
            "person or dog in the way",
        )

    def birds_flying(self) -> str | None:
        here_m = self.now.aircraft.place_m
        near = any(bird.flying and abs(bird.place_m - here_m) < FLIERS_M for bird in self.now.birds)
        return _if(near, "birds in flight")

    def not_allowed(self) -> str | None:
        plan = self.plan
        return limits.no_approach(self.now, self.settings) or _if(
            not may_push(plan.flock, plan.push, self.now, self.settings), "no safe side"
        )

    def clear(self) -> str | None:
        aircraft = self.now.aircraft
        high = aircraft.agl_m > steering.survey_height_m(self.plan, self.settings) - 1
        settled = self.elapsed_s > (SHORTEST_RETREAT_S if high else LONGEST_TRANSIT_S)
        room_m = min(self._room_m(aircraft.place_m), self._room_m(_ahead_m(self.plan.left_at)))
        return _if(settled and room_m > CLEAR_BY_M and not self.birds_flying(), "clear")

    # The flock.

    def flock_found(self) -> str | None:
        return self.choice and f"group of {len(self.choice[0].places_m)}"

    def flock_confirmed(self) -> str | None:
        seen = self.now.time_s == self.plan.seen_s and any(
            bird.in_sight and self.plan.flock.reaches(bird.place_m) for bird in self.now.birds
        )
        return _if(seen and self.elapsed_s > CONFIRM_S, f"group of {len(self.plan.flock.places_m)}")

    def flock_gone(self) -> str | None:
        if self.now.fence.inside_m(self.plan.flock.centre_m) < 0:
            return "birds left the field"
        return _if(self.now.time_s - self.plan.seen_s > GONE_S, "birds gone")

    def in_position(self) -> str | None:
        plan = self.plan
        to_go_m = abs(plan.flock.behind(plan.push, self.settings.standoff_m) - self.now.aircraft.place_m)
        behind = abs(steering.off_line_rad(plan, self.now)) < steering.BEHIND_RAD
        bearing_deg = math.degrees(math.atan2(plan.push.imag, plan.push.real))
        return _if(behind and to_go_m < steering.RUN_IN_M, f"pushing towards {round(bearing_deg) % 360} deg")

    def flock_stays(self) -> str | None:
        patience_s = self.settings.give_up_s
        stays = self.now.time_s - self.plan.mark_s > patience_s or self.elapsed_s > LONGEST_PUSH * patience_s
        return _if(stays, "they stay; may be nesting")

    # The way there and back.

    def overdue(self) -> str | None:
        return _if(self.elapsed_s > LONGEST_TRANSIT_S, "no way through")

    def back(self) -> str | None:
        return _if(
            abs(self.now.aircraft.place_m - self.plan.left_at.place_m) < ARRIVED_M, "back on the survey"
        )

    def _room_m(self, place_m: Point) -> float:
        return min((limits.room_m(place_m, one, self.settings) for one in self.now.people), default=math.inf)


def _ahead_m(aircraft: Aircraft) -> Point:
    braking_s = abs(aircraft.velocity_m_s) / (2 * limits.BRAKING_M_S2)
    return aircraft.place_m + aircraft.velocity_m_s * (LOOK_AHEAD_S + braking_s)


def _if(holds: bool, reason: str) -> str | None:
    return reason if holds else None
