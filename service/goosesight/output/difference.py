"""How a replay's targets differ from those of the flight."""

import math
import statistics
from collections.abc import Sequence
from functools import partial

from goosesight.core.result import Target

ROUNDING_M = 1e-6  # another CPU may round the last digit otherwise
SAME_ANIMAL_M = 1.0


class Difference:
    def __init__(self) -> None:
        self.frames = self.identical = 0
        self._first_other: int | None = None
        self._flown = self._replayed = 0
        self._moved_m: list[float] = []

    def add(self, frame: int, flown: Sequence[Target], replayed: Sequence[Target]) -> None:
        self.frames += 1
        if len(flown) == len(replayed) and all(map(_same, flown, replayed)):
            self.identical += 1
        elif self._first_other is None:
            self._first_other = frame
        self._flown, self._replayed = self._flown + len(flown), self._replayed + len(replayed)
        unclaimed = list(replayed)
        for target in flown:
            nearest = min(unclaimed, key=partial(_apart_m, target), default=None)
            if nearest and (apart_m := _apart_m(target, nearest)) <= SAME_ANIMAL_M:
                unclaimed.remove(nearest)
                self._moved_m.append(apart_m)

    def lines(self) -> list[str]:
        lines = [f"targets are the same as in flight in {self.identical} of {self.frames} frames"]
        if self._first_other is not None:
            common = len(self._moved_m)
            moved = f", {statistics.median(self._moved_m):.2f} m apart at the median" if common else ""
            lines.append(f"the first to differ is frame {self._first_other}")
            lines.append(
                f"over all frames, {common} targets are in both{moved}; "
                f"{self._flown - common} only in flight, and {self._replayed - common} only now"
            )
        return lines


def _apart_m(a: Target, b: Target) -> float:
    if (a.role, a.reference, a.position_m is None) != (b.role, b.reference, b.position_m is None):
        return math.inf
    return math.dist(a.position_m or a.bearing or (), b.position_m or b.bearing or ())


def _same(a: Target, b: Target) -> bool:
    return (a.id, a.label, a.coasting) == (b.id, b.label, b.coasting) and _apart_m(a, b) <= ROUNDING_M
