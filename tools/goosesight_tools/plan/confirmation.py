"""How many looks the tracker needs to confirm an animal that the detector finds only now and then."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goosesight.core import tracking
from goosesight.core.units import NS_PER_S

WANTED_CHANCE = 0.95
MAX_LOOKS = 2000

Track = tuple[float, int]  # a tentative track's evidence, and the looks since its last hit


@dataclass(frozen=True)
class Watch:
    """Each look is taken to find the animal by its own chance, with the lowest score that counts."""

    recall: float
    min_score: float
    rate_hz: float
    revisit_looks: int = 1  # a place with no track in it is searched only once in so many looks

    def looks_needed(self) -> int | None:
        """To be confirmed with WANTED_CHANCE; None if that takes more than MAX_LOOKS."""
        untracked, confirmed, tracks = 1.0, 0.0, dict[Track, float]()
        for look in range(1, MAX_LOOKS + 1):
            if look % self.revisit_looks == 0:  # the animal has only just missed its turn
                tracks[tracking.PRIOR, 0], untracked = untracked, 0.0
            tracks, won, lost = self._look(tracks)
            untracked, confirmed = untracked + lost, confirmed + won
            if confirmed >= WANTED_CHANCE:
                return look
        return None

    def _look(self, tracks: dict[Track, float]) -> tuple[dict[Track, float], float, float]:
        """The chance of each tentative track after one more look, then that of a confirmed and a lost one."""
        after, won, lost = defaultdict[Track, float](float), 0.0, 0.0
        for (before, misses), chance in tracks.items():
            hit = before + self._hit_weight, 0, chance * self.recall
            miss = before - tracking.MISS_TENTATIVE, misses + 1, chance * (1 - self.recall)
            for evidence, unseen, share in (hit, miss):
                if evidence >= tracking.CONFIRMED:
                    won += share
                elif (
                    evidence < tracking.PRIOR
                    or (unseen + 1) / self.rate_hz > tracking.TENTATIVE_NS / NS_PER_S
                ):
                    lost += share
                else:
                    after[round(evidence, 3), unseen] += share
        return after, won, lost

    @cached_property
    def _hit_weight(self) -> float:
        # Rounded down, which errs on the safe side and keeps the kinds of track few.
        return math.floor(10 * float(tracking.hit_weight(np.array(self.min_score)))) / 10
