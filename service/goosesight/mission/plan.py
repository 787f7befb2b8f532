"""What the state machine remembers from one moment to the next."""

import math
from dataclasses import dataclass, field
from typing import Literal

from goosesight.mission.flocks import Flock
from goosesight.mission.situation import Aircraft, Point

State = Literal["off", "wait", "search", "confirm", "approach", "deter", "retreat", "resume"]
STEERING: tuple[State, ...] = ("confirm", "approach", "deter", "retreat", "resume")
ENABLED: tuple[State, ...] = ("search", *STEERING)


@dataclass(frozen=True)
class CoolDown:
    flock: Flock
    until_s: float
    most_birds: float = math.inf  # a larger group in that place is another matter

    def covers(self, flock: Flock) -> bool:
        return len(flock.places_m) <= self.most_birds and any(map(self.flock.reaches, flock.places_m))


@dataclass(frozen=True)
class Plan:
    state: State = "off"  # so that a switch which is on at the start enables nothing
    reason: str = "started"  # of the last transition
    since_s: float = 0.0
    left_at: Aircraft = field(default_factory=Aircraft)  # where it left the survey
    flock: Flock = field(default_factory=lambda: Flock((0,)))  # the one in hand, as last seen
    push: Point = 1  # the direction to move it in
    seen_s: float = 0.0  # when it was last seen, or could not have been
    mark_m: Point = 0  # where it was when it last gave ground
    mark_s: float = 0.0
    held_s: float = math.inf  # when it was last kept off, by a takeover or a switch that was not off
    turned_s: float = -math.inf  # when the nose was last far from where it should point
    failures: int = 0  # to reach a flock, in a row
    cool_downs: tuple[CoolDown, ...] = ()
    # On going off:
    stops: bool = False  # our last velocity must be cancelled
    brakes: bool = False  # nobody else has the aircraft, so it is left in BRAKE
