"""What animals choose to do. A habit sets an animal's intent, and its body follows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from goosesight.core.units import Array
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.world import Habit

FLIGHT_SPEED_M_S = 10.0
WALKING_OFF_M_S = (0.3, 1.0)  # when first alert, and when about to fly
CALMING_PER_S, CONTAGION_PER_S = 0.15, 1.5  # of alarm; the second while any of the flock flies


@dataclass(frozen=True)
class Temper:
    speed_m_s: tuple[float, float]
    rest_s: tuple[float, float]
    stoop_chance: float  # that the head goes down for a walk or a rest


TEMPERS = {
    "goose": Temper((0.12, 0.4), (1.0, 5.0), 0.55),
    "person": Temper((0.9, 1.4), (0.0, 2.0), 0.0),
    "dog": Temper((0.8, 2.0), (0.3, 2.0), 0.4),
}


class Wander:
    """Walk to a spot near home, rest or graze there, and choose another."""

    def __init__(self, home_ned_m: Array, radius_m: float, rng: np.random.Generator) -> None:
        self._home_ned_m, self._radius_m, self._rng = home_ned_m, radius_m, rng
        self._goal_ned_m: Array | None = None
        self._rest_until_s = rng.uniform(0, 1.5)
        self._pace_m_s = 0.0

    def decide(self, animal: Animal, time_s: float) -> Intent:
        temper = TEMPERS[animal.label]
        if self._goal_ned_m is None:
            return animal.intent if time_s < self._rest_until_s else self._set_out(animal, temper)
        north_m, east_m, _ = self._goal_ned_m - animal.feet_ned_m
        if math.hypot(north_m, east_m) < 0.05 + 0.3 * self._pace_m_s:
            self._goal_ned_m, self._rest_until_s = None, time_s + self._rng.uniform(*temper.rest_s)
            return Intent(animal.heading_rad, stoop=self._stoop(temper))
        heading_rad = math.atan2(east_m, north_m)
        # Slowing for a turn keeps it from circling a goal that is close beside it.
        speed_m_s = self._pace_m_s * max(math.cos(heading_rad - animal.heading_rad), 0)
        return Intent(heading_rad, speed_m_s, animal.intent.stoop)

    def settle(self, home_ned_m: Array) -> None:
        self._home_ned_m, self._goal_ned_m, self._rest_until_s = home_ned_m, None, 0.0

    def _set_out(self, animal: Animal, temper: Temper) -> Intent:
        bearing_rad, reach_m = self._rng.uniform(0, math.tau), self._radius_m * math.sqrt(self._rng.random())
        self._goal_ned_m = self._home_ned_m + reach_m * level_direction(bearing_rad)
        self._pace_m_s = self._rng.uniform(*temper.speed_m_s)
        return replace(animal.intent, stoop=self._stoop(temper))

    def _stoop(self, temper: Temper) -> float:
        return float(self._rng.random() < temper.stoop_chance)


@dataclass(frozen=True)
class TakeOff:
    """Keep to another habit, or to the present intent, until a set time; then fly away."""

    before: Habit | None
    at_s: float
    heading_rad: float

    def decide(self, animal: Animal, time_s: float) -> Intent:
        if time_s >= self.at_s:
            return Intent(self.heading_rad, FLIGHT_SPEED_M_S, fly=True)
        return self.before.decide(animal, time_s) if self.before else animal.intent


@dataclass(frozen=True)
class Wariness:
    """Slant ranges to the aircraft. They are plausible for geese used to people, and were not measured."""

    alert_m: float  # within this it walks off, and its alarm grows
    flight_m: float  # within this it flies at once

    @staticmethod
    def random(rng: np.random.Generator) -> "Wariness":
        return Wariness(rng.uniform(10.5, 13), rng.uniform(4.5, 6.5))


class Wary:
    """Graze; walk away from a near aircraft; fly if it comes too near or presses on, or the others do."""

    def __init__(
        self,
        grazing: Wander,
        wariness: Wariness,
        threat_ned_m: Callable[[], Array],
        flock: Sequence[Animal],
        rng: np.random.Generator,
    ) -> None:
        self._grazing, self._wariness, self._threat_ned_m, self._flock = (
            grazing,
            wariness,
            threat_ned_m,
            flock,
        )
        self._patience, self._veer_rad = rng.uniform(3, 7), rng.normal(0, 0.25)
        self._alarm = self._time_s = 0.0

    def decide(self, animal: Animal, time_s: float) -> Intent:
        if animal.intent.fly:
            return animal.intent
        away_m, wariness = animal.centre_ned_m - self._threat_ned_m(), self._wariness
        pressure = (wariness.alert_m - math.hypot(*away_m)) / (wariness.alert_m - wariness.flight_m)
        infected = any(other.airborne for other in self._flock)
        rate = CONTAGION_PER_S * infected + (pressure if pressure > 0 else -CALMING_PER_S)
        self._alarm, self._time_s = max(self._alarm + rate * (time_s - self._time_s), 0), time_s
        heading_rad = math.atan2(away_m[1], away_m[0]) + self._veer_rad
        if pressure >= 1 or self._alarm > self._patience:
            return Intent(heading_rad, FLIGHT_SPEED_M_S, fly=True)
        if pressure <= 0:
            return self._grazing.decide(animal, time_s)
        self._grazing.settle(animal.feet_ned_m)
        return Intent(heading_rad, float(np.interp(pressure, (0, 1), WALKING_OFF_M_S)))


class Stroll:
    """Wait, then keep up with a point that walks in a straight line, straying round it."""

    def __init__(
        self, from_ned_m: Array, velocity_m_s: Array, start_s: float, roams_m: float, rng: np.random.Generator
    ) -> None:
        self._from_ned_m, self._velocity_m_s, self._start_s = from_ned_m, velocity_m_s, start_s
        self._roams_m = roams_m
        self._rates_rad_s, self._phases_rad = rng.uniform(0.15, 0.35, 3), rng.uniform(0, math.tau, 3)

    def decide(self, animal: Animal, time_s: float) -> Intent:
        strayed_m = self._roams_m * np.sin(self._rates_rad_s * time_s + self._phases_rad)
        goal_m = self._from_ned_m + self._velocity_m_s * max(time_s - self._start_s, 0) + strayed_m
        north_m, east_m, _ = goal_m - animal.feet_ned_m
        briskest_m_s = 1.4 * TEMPERS[animal.label].speed_m_s[1]
        return Intent(math.atan2(east_m, north_m), min(math.hypot(north_m, east_m), briskest_m_s))


def level_direction(bearing_rad: float) -> Array:
    """The unit vector in NED along a bearing, clockwise from north."""
    return np.array([math.cos(bearing_rad), math.sin(bearing_rad), 0.0])
