"""Each track's story, kept in a size that follows how far it moved and not how long it was watched."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from goosesight.core.pose import Pose
from goosesight.core.result import Role, Target
from goosesight.core.units import Vector3

FIX_EVERY_M, FIX_EVERY_S = 0.5, 1.0  # a trail gains a point once both have passed


class Fix(msgspec.Struct, frozen=True, gc=False):
    """A sighting, in the local frame of its epoch."""

    t_s: float
    epoch: int
    position_ned_m: Vector3
    velocity_ned_m_s: Vector3
    sigma_m: float  # horizontal
    range_m: float
    airborne: bool


class Approach(msgspec.Struct, frozen=True, gc=False):
    t_s: float
    range_m: float  # from the camera
    source: str
    agl_m: float | None  # of the aircraft


@dataclass
class Track:
    id: int
    role: Role
    first_s: float
    last_s: float  # of its sightings: the time that it coasted afterwards does not count
    labels: Counter[str] = field(default_factory=Counter)
    confidence: float = 0.0  # at its best
    flew: bool = False
    fixes: list[Fix] = field(default_factory=list)
    nearest_seen: Approach | None = None
    nearest: Approach | None = None  # also where it was only predicted, as under the aircraft

    @property
    def label(self) -> str:
        return self.labels.most_common(1)[0][0]

    def add(self, t_s: float, target: Target, pose: Pose | None) -> None:
        self.last_s = max(self.last_s, t_s - target.age_s)
        if not target.coasting or not self.labels:
            self.labels[target.label] += 1
            self.confidence = max(self.confidence, target.confidence)
            self.flew |= target.airborne
            if pose and target.reference == "local_ned":
                self._add_fix(t_s, target, pose.epoch)
        if target.range_m is not None:
            approach = Approach(t_s, target.range_m, target.range_source, pose.agl_m if pose else None)
            self.nearest = _nearer(self.nearest, approach)
            if not target.coasting:
                self.nearest_seen = _nearer(self.nearest_seen, approach)

    def _add_fix(self, t_s: float, target: Target, epoch: int) -> None:
        """The last fix is always the newest sighting; it stays only if it had left the one before behind."""
        if target.position_m is None or target.sigma_m is None or target.range_m is None:
            return
        if len(fixes := self.fixes) > 1 and not _apart(fixes[-2], fixes[-1]):
            fixes.pop()
        velocity, sigma_m = target.velocity_m_s or (0.0, 0.0, 0.0), max(target.sigma_m[:2])
        fixes.append(Fix(t_s, epoch, target.position_m, velocity, sigma_m, target.range_m, target.airborne))


class Tracks:
    def __init__(self) -> None:
        self.by_id: dict[int, Track] = {}
        self.most_at_once, self.most_at_s = 0, 0.0  # birds detected in one frame

    def add(self, t_s: float, targets: Sequence[Target], pose: Pose | None) -> None:
        for target in targets:
            if target.id not in self.by_id:
                seen_s = max(0.0, t_s - target.age_s)
                self.by_id[target.id] = Track(target.id, target.role, seen_s, seen_s)
            self.by_id[target.id].add(t_s, target, pose)
        birds = sum(target.role == "target" and not target.coasting for target in targets)
        if birds > self.most_at_once:
            self.most_at_once, self.most_at_s = birds, t_s

    def of_role(self, role: Role) -> list[Track]:
        return [track for track in self.by_id.values() if track.role == role]


def _nearer(known: Approach | None, new: Approach) -> Approach:
    return known if known and known.range_m <= new.range_m else new


def _apart(before: Fix, after: Fix) -> bool:
    moved_m = math.dist(before.position_ned_m, after.position_ned_m)
    return before.epoch != after.epoch or (after.t_s - before.t_s >= FIX_EVERY_S and moved_m >= FIX_EVERY_M)
