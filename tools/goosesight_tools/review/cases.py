"""Gathers a flight's boxes into cases, one for each track, and keeps the hardest."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.result import Detection
from goosesight.core.units import NS_PER_S, Array
from goosesight.detection.verifier import crops
from goosesight_tools.review.sightings import Sightings, difference, thumbnail

REASONS = ("disputed", "flickering", "uncertain", "brief", "steady")  # the most telling first
DISPUTED_SHARE = 0.3  # of its sightings
FLICKER_GAPS, FLICKER_SHARE = 2, 0.1  # times that it was lost and found again; and as a share of sightings
SURE_SCORE = 0.85
BLIP_NS, BLIP_REACH = 2 * NS_PER_S, 1.5  # how long, and how many box sides away, a box continues a blip
TRACK_NS = 30 * NS_PER_S  # unseen for this long, a track is over
# Two crops are alike if they differ by less than this share of their contrast, within these grey levels.
ALIKE_SHARE, ALIKE_LEVELS = 0.5, (2.0, 8.5)


@dataclass(frozen=True)
class Look:
    """The sighting that stands for a case."""

    merit: tuple[bool, bool, float]  # the crop lies within the picture; a detector found it; the score
    frame: int
    label: str
    crop: Array
    thumbnail: Array


@dataclass(eq=False)
class Case:
    """A track or, while the tracker has not confirmed it, a blip."""

    blip: int
    first_ns: int
    last_ns: int
    box: Array
    track: int | None = None
    sightings: int = 0
    scored: int = 0  # boxes of a detector: a followed one's score is only a correlation
    score_sum: float = 0.0
    disputes: int = 0
    gaps: int = 0
    lost: bool = False
    look: Look | None = None

    @property
    def name(self) -> str:
        return f"track{self.track:04}" if self.track else f"blip{self.blip:04}"

    @property
    def score(self) -> float:
        return self.score_sum / max(1, self.scored)

    @property
    def reason(self) -> str:
        if self.disputes >= DISPUTED_SHARE * self.sightings:
            return "disputed"
        if self.gaps >= max(FLICKER_GAPS, FLICKER_SHARE * self.sightings):
            return "flickering"
        if not self.track:
            return "brief"
        return "uncertain" if self.score < SURE_SCORE else "steady"

    @property
    def doubt(self) -> float:
        """A long track counts for more: it is what would have sent the aircraft astray."""
        share = 1 - self.score + (self.disputes + self.gaps) / self.sightings
        return float(share * np.log1p(self.sightings))

    def add(self, seen: Sightings, row: int) -> None:
        detection = seen.detections[row]
        self.last_ns, self.box, self.track = (
            seen.exposure_ns,
            seen.boxes[row],
            detection.target_id or self.track,
        )
        self.sightings += 1
        self.add_score(detection)
        self.disputes += bool(seen.disputed[row])
        self.gaps, self.lost = self.gaps + self.lost, False
        if seen.bgr is not None:
            self._consider(seen.bgr, seen.frame, detection)

    def add_score(self, detection: Detection) -> None:
        if not detection.followed:
            self.scored, self.score_sum = self.scored + 1, self.score_sum + detection.score

    def _consider(self, bgr: Array, frame: int, detection: Detection) -> None:
        box = self.box[None]
        centre, reach = geometry.centres(box)[0], geometry.sizes(box).max()
        within = bool((centre >= reach).all() and (centre + reach <= bgr.shape[1::-1]).all())
        merit = within, not detection.followed, detection.score
        if self.look is None or merit > self.look.merit:
            [crop] = crops(bgr, box)
            self.look = Look(merit, frame, detection.label, crop, thumbnail(crop))

    def repeats(self, others: list["Case"]) -> bool:
        """The same thing under a new id. Two that were in view together are two things, however alike."""
        apart = [one.look for one in others if one.last_ns < self.first_ns or self.last_ns < one.first_ns]
        if not (self.look and (thumbnails := [look.thumbnail for look in apart if look])):
            return False
        limit = np.clip(ALIKE_SHARE * self.look.thumbnail.std(axis=(0, 1)).mean(), *ALIKE_LEVELS)
        return bool(difference(np.array(thumbnails), self.look.thumbnail).min() < limit)


class Cases:
    """Holds only the open cases and the best `limit` for each reason, however long the flight."""

    def __init__(self, limit: int) -> None:
        self.count = 0  # of all that were closed
        self._limit, self._numbers = limit, count(1)
        self._open: list[Case] = []
        self._kept: dict[str, list[Case]] = {reason: [] for reason in REASONS}

    def add(self, seen: Sightings) -> None:
        self._close_before(seen.exposure_ns)
        tracks = {case.track: case for case in self._open if case.track}
        for track in tracks.keys() & seen.coasting:
            tracks[track].lost = True
        near = list(self._open)
        places = geometry.centres(np.reshape([case.box for case in near], (-1, 4)))
        blips = np.array([not case.track for case in near], bool)
        for row, detection in enumerate(seen.detections):
            if (case := tracks.get(detection.target_id or 0)) is None:
                index = _nearest(seen.boxes[row : row + 1], places, blips)
                case = self._start(seen, row) if index is None else near[index]
            case.add(seen, row)
        for detection in seen.late:
            if case := tracks.get(detection.target_id or 0):
                case.add_score(detection)

    def chosen(self) -> list[Case]:
        """Ends the flight. The reasons take turns, so that a swarm of one kind crowds nothing out."""
        self._close_before(np.iinfo(np.int64).max)
        turns = [(rank, case) for cases in self._kept.values() for rank, case in enumerate(cases)]
        chosen: list[Case] = []
        for _, case in sorted(turns, key=lambda turn: turn[0]):
            if len(chosen) < self._limit and not case.repeats(chosen):
                chosen.append(case)
        return chosen

    def _start(self, seen: Sightings, row: int) -> Case:
        self._open.append(Case(next(self._numbers), seen.exposure_ns, seen.exposure_ns, seen.boxes[row]))
        return self._open[-1]

    def _close_before(self, time_ns: int) -> None:
        cases, self._open = self._open, []
        for case in cases:
            if time_ns - case.last_ns > (TRACK_NS if case.track else BLIP_NS):
                self._keep(case)
            else:
                self._open.append(case)

    def _keep(self, case: Case) -> None:
        self.count += 1
        kept = self._kept[case.reason]
        if case.look is None or (len(kept) >= self._limit and case.doubt <= kept[-1].doubt):
            return
        if not case.repeats(kept):
            kept.append(case)
            kept.sort(key=lambda one: -one.doubt)
            del kept[self._limit :]


def _nearest(box: Array, places: Array, free: Array) -> int | None:
    """The free place within reach of a (1, 4) box, which is then free no more."""
    apart_px = np.where(free, np.linalg.norm(places - geometry.centres(box), axis=1), np.inf)
    if apart_px.min(initial=np.inf) > BLIP_REACH * geometry.sizes(box).max():
        return None
    free[index := int(apart_px.argmin())] = False
    return index
