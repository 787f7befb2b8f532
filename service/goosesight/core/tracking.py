"""Follows animals from frame to frame, and decides which of them are real."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core import kalman
from goosesight.core.detections import Detections
from goosesight.core.placing import Points
from goosesight.core.pose import Pose
from goosesight.core.ranging import SIZE, Ranged
from goosesight.core.units import NS_PER_S, Array, to_ns
from goosesight.core.view import View

TRACK = np.dtype(
    [
        ("id", np.int64),  # 0 until confirmed, so that blips use none up
        ("label", object),
        ("keep_clear", bool),
        ("state", float, 6),  # position and velocity
        ("covariance", float, (6, 6)),
        ("bias", float, (3, 3)),  # of the last measurement, as `Points` has them
        ("range_bias", float, (3, 3)),
        ("source", np.int64),
        ("airborne", bool),
        ("lift", float),  # the recent share of its sightings that, taken alone, were airborne
        ("size_px", float, 2),  # of its last box
        ("evidence", float),  # log-odds that it is real
        ("surprise", float),  # recent Mahalanobis distance squared, over what is expected
        ("seen_ns", np.int64),
        ("missed", bool),  # the last look for its class did not find it
        ("followed", bool),  # in this frame
    ],
    align=True,
)

# Evidence. A false alarm tends to repeat, so one sighting counts for little however high its score.
PRIOR, CONFIRMED, CERTAIN = -2.0, 2.5, 6.0
HIT_BOOST, WEAKEST_HIT, STRONGEST_HIT = 2.0, 0.8, 1.8
CLOSE_HIT_SIGMAS = 3.0
MISS_CONFIRMED, MISS_TENTATIVE = 0.4, 0.7
CONFIRMED_BONUS = 4.0  # in the assignment, so that a stray tentative track does not steal from a known one
TENTATIVE_NS = 3 * NS_PER_S // 2
MOVING_M_S = 0.4  # besides the speed's own sigma
KEEP_CLEAR_HOLD_NS = NS_PER_S  # however often it is missed

# Motion: acceleration noise in m^2/s^3, and the speed that a new track may have.
WALKING, KEEP_CLEAR, FLYING = 0.03, 0.5, 20.0
WALKING_M_S, KEEP_CLEAR_M_S, FLYING_M_S = 1.5, 3.0, 12.0
UNSEEN_TURN_RAD_S = 0.5  # without a pose the aircraft's own turning moves everything, the more the farther
SURPRISE_MEMORY = 0.7
# Three airborne sightings make a flier, which it stays through the narrow half of each wingbeat.
LIFT_MEMORY, FLYING_LIFT = 0.9, 0.2
CARRIED_SIGMA = 1.5  # metres, and metres a second: the camera's unknown move across a change of frame
FOLLOWED_NOISE = 2.0  # times a detection's variance: a match repeats the error of its template
MAX_TRACKS = 1000


@dataclass(frozen=True)
class Memory:
    """All that one step leaves for the next."""

    tracks: Array
    next_id: int
    time_ns: int
    pose: Pose | None

    def moved(self, by_ns: int) -> "Memory":
        tracks = self.tracks.copy()
        tracks["seen_ns"] += by_ns
        return replace(self, tracks=tracks, time_ns=self.time_ns + by_ns)


class Expected(NamedTuple):
    """The tracks in a coming frame, the most pressing first: keep-clear, unconfirmed, and longest unseen."""

    ids: Array
    boxes: Array
    keep_clear: Array


NOTHING_EXPECTED = Expected(np.zeros(0, int), np.zeros((0, 4)), np.zeros(0, bool))


def hit_weight(scores: Array) -> Array:
    """The evidence that a sighting with each score adds."""
    scores = np.minimum(scores, 0.99)
    weight: Array = np.minimum(
        np.maximum(np.log(scores / (1 - scores)) + HIT_BOOST, WEAKEST_HIT), STRONGEST_HIT
    )
    return weight


class Tracker:
    """Call `advance` once a frame, then `observe` for each detector that ran. `tracks` has dtype TRACK."""

    def __init__(self, coast_s: float) -> None:
        self.tracks: Array = np.zeros(0, TRACK)
        self._coast_ns = to_ns(coast_s)
        self.time_ns = 0
        self.next_id = 1

    def change_frame(self, old: View, new: View) -> None:
        """Targets start afresh. People and dogs must not vanish, so they keep their place in the picture."""
        self._keep(self.tracks["keep_clear"])
        tracks, turn = self.tracks, new.frame_from_camera @ old.frame_from_camera.T
        tracks["state"][:, :3] = (tracks["state"][:, :3] - old.position_m) @ turn.T + new.position_m
        tracks["state"][:, 3:] = 0
        spread_m2 = CARRIED_SIGMA**2 + _traces(tracks["covariance"])
        tracks["covariance"] = spread_m2[:, None, None] * np.eye(6)
        for name in ("bias", "range_bias"):
            tracks[name] = turn @ tracks[name] @ turn.T

    def keep_clear_boxes(self, view: View) -> Array:
        return self._boxes(self.tracks["keep_clear"] & (self.tracks["id"] > 0), view)

    def flying_boxes(self, view: View) -> Array:
        return self._boxes(self.tracks["lift"] > FLYING_LIFT, view)

    def outrank(self, zones: Array, view: View) -> None:
        """Drops each target that now lies in a person's or a dog's box."""
        if len(zones):
            covered = geometry.inside(view.project(self.tracks["state"][:, :3]), zones)
            self._keep(self.tracks["keep_clear"] | ~covered)

    def advance(self, time_ns: int, view: View) -> None:
        dt_s, self.time_ns = (time_ns - self.time_ns) / NS_PER_S, time_ns
        if dt_s < 0:
            self.tracks = self.tracks[:0]
        self._keep(
            time_ns - self.tracks["seen_ns"] <= np.where(self.tracks["id"], self._coast_ns, TENTATIVE_NS)
        )
        if not len(tracks := self.tracks):
            return
        tracks["followed"] = False
        agility = np.where(tracks["airborne"], FLYING, np.where(tracks["keep_clear"], KEEP_CLEAR, WALKING))
        # A track that keeps being surprised is manoeuvring, as a goose does when it takes off.
        agility *= np.maximum(tracks["surprise"], 1) ** 4
        if view.pose is None:
            agility += 1 + UNSEEN_TURN_RAD_S**2 * (tracks["state"][:, :3] ** 2).sum(axis=1)
        tracks["state"], tracks["covariance"] = kalman.predict(
            tracks["state"], tracks["covariance"], dt_s, agility
        )

    def observe(
        self, detections: Detections, ranged: Ranged, points: Points, usable: Array, view: View
    ) -> Array:
        """Take in the usable detections. Returns each detection's track id, or 0."""
        rows, columns, distances = self._associate(detections, ranged, points, usable)
        chance = np.zeros(len(detections))
        chance[columns] = self._chance(rows, columns, ranged, view)
        self._correct(rows, columns, distances, ranged, points)
        if len(rows) < len(self.tracks):
            self._count_misses(rows, detections, view)
        new = usable.copy()
        new[columns] = False
        if new.any():
            born = self._start(np.flatnonzero(new), detections, ranged, points, view)
            rows = np.concatenate([rows, np.arange(len(self.tracks) - len(born), len(self.tracks))])
            columns = np.concatenate([columns, born])
        self._count_hits(rows, columns, detections, ranged, points, chance)
        ids = np.zeros(len(detections), np.int64)
        ids[columns] = self.tracks["id"][rows]
        self._drop_disproved()
        return ids

    @contextmanager
    def rewound(self, time_ns: int) -> Iterator[None]:
        """Carries the tracks back to an earlier frame, to observe it, and then forward again."""
        now_ns, self.time_ns = self.time_ns, time_ns
        self._shift((time_ns - now_ns) / NS_PER_S)
        yield
        self._shift((now_ns - time_ns) / NS_PER_S)
        self.time_ns = now_ns

    def follow(self, ids: Array, ranged: Ranged, points: Points) -> None:
        """Moves these tracks, but is no evidence: it neither confirms one nor lengthens its life."""
        tracks = self.tracks
        rows, columns = np.nonzero((tracks["id"][:, None] == ids) & ranged.possible)
        noise = FOLLOWED_NOISE * points.noise[columns] + self._switch_spread(rows, columns, ranged, points)
        tracks["state"][rows], tracks["covariance"][rows] = kalman.correct(
            tracks["state"][rows], tracks["covariance"][rows], points.position_m[columns], noise
        )
        tracks["followed"][rows] = True

    def expected(self, time_ns: int, view: View) -> Expected:
        tracks = self.tracks
        order = np.lexsort((tracks["seen_ns"], tracks["id"] > 0, ~tracks["keep_clear"]))
        states = tracks["state"][order]
        pixels = view.project(states[:, :3] + states[:, 3:] * ((time_ns - self.time_ns) / NS_PER_S))
        rows = order[ahead := np.isfinite(pixels[:, 0])]
        boxes = geometry.from_centres(pixels[ahead], tracks["size_px"][rows])
        return Expected(tracks["id"][rows], boxes, tracks["keep_clear"][rows])

    def observe_nothing(self, detections: Detections, view: View) -> None:
        self._count_misses(np.zeros(0, int), detections, view)
        self._drop_disproved()

    def _shift(self, dt_s: float) -> None:
        tracks = self.tracks
        tracks["state"], tracks["covariance"] = kalman.predict(
            tracks["state"], tracks["covariance"], dt_s, np.zeros(len(tracks))
        )

    def _boxes(self, mask: Array, view: View) -> Array:
        """Where these tracks are expected in the picture."""
        if not mask.any():
            return np.zeros((0, 4))
        boxes = geometry.from_centres(
            view.project(self.tracks["state"][mask, :3]), self.tracks["size_px"][mask]
        )
        return boxes[np.isfinite(boxes[:, 0])]

    def _associate(
        self, detections: Detections, ranged: Ranged, points: Points, usable: Array
    ) -> tuple[Array, Array, Array]:
        tracks = self.tracks
        positions, spreads = tracks["state"][:, :3], tracks["covariance"][:, :3, :3]
        switched = tracks["source"][:, None] != ranged.source
        # The gate can reach no farther than its trace, so the dear test is needed for few pairs.
        reach = _traces(spreads)[:, None] + _traces(points.noise)
        if switched.any():
            reach += switched * (_traces(tracks["range_bias"])[:, None] + _traces(points.range_bias))
        apart = sum((positions[:, axis, None] - points.position_m[:, axis]) ** 2 for axis in range(3))
        near = (
            (apart <= kalman.GATE * reach) & (tracks["keep_clear"][:, None] == detections.keep_clear) & usable
        )
        if ranged.doubtful.any():  # or one sure box of a stone would be kept alive for ever
            near &= ~(((tracks["id"] > 0) & ~_moving(tracks))[:, None] & ranged.doubtful)
        rows, columns = np.nonzero(near)
        spread = spreads[rows] + points.noise[columns] + self._switch_spread(rows, columns, ranged, points)
        bonus = CONFIRMED_BONUS * (tracks["id"][rows] > 0)
        chosen, distances = kalman.assign(
            rows, columns, points.position_m[columns] - positions[rows], spread, bonus
        )
        return rows[chosen], columns[chosen], distances

    def _switch_spread(self, rows: Array, columns: Array, ranged: Ranged, points: Points) -> Array | float:
        """Another source of range has another bias: the point may jump along its ray without having moved."""
        switched = self.tracks["source"][rows] != ranged.source[columns]
        if not switched.any():
            return 0.0
        new = points.range_bias[columns]
        spread: Array = (
            new * (switched * (1 + _traces(self.tracks["range_bias"])[rows] / _traces(new)))[:, None, None]
        )
        return spread

    def _chance(self, rows: Array, columns: Array, ranged: Ranged, view: View) -> Array | float:
        """How much less a hit proves for lying wide of a tentative track: the log of the area, in which
        clutter could have fallen as well, over that of a close hit."""
        tentative = self.tracks["id"][rows] == 0
        if not tentative.any():
            return 0.0
        offsets_m = self.tracks["state"][rows, :3] - view.position_m
        missed_rad2 = 1 - (offsets_m * ranged.rays[columns]).sum(axis=1) ** 2 / (offsets_m**2).sum(axis=1)
        area = missed_rad2 / (CLOSE_HIT_SIGMAS * ranged.ray_sigma_rad[columns]) ** 2
        chance: Array = tentative * np.log(np.maximum(area, 1))
        return chance

    def _correct(self, rows: Array, columns: Array, distances: Array, ranged: Ranged, points: Points) -> None:
        tracks = self.tracks
        covariance = tracks["covariance"][rows]
        covariance[:, :3, :3] += self._switch_spread(rows, columns, ranged, points)
        tracks["state"][rows], tracks["covariance"][rows] = kalman.correct(
            tracks["state"][rows], covariance, points.position_m[columns], points.noise[columns]
        )
        tracks["surprise"][rows] = (
            SURPRISE_MEMORY * tracks["surprise"][rows] + (1 - SURPRISE_MEMORY) * distances / 3
        )

    def _count_misses(self, found: Array, detections: Detections, view: View) -> None:
        """Only a track that lay where the detector looked, and is of a class that it knows, was missed."""
        tracks = self.tracks
        sought = np.array([label in detections.classes for label in tracks["label"]], bool)
        sought[found] = False
        if not len(rows := np.flatnonzero(sought)):
            return
        tracks["missed"][rows] = True
        pixels = view.project(tracks["state"][rows, :3])
        rows = rows[geometry.inside(pixels, np.reshape(detections.regions, (-1, 4)))]
        tracks["evidence"][rows] -= np.where(tracks["id"][rows], MISS_CONFIRMED, MISS_TENTATIVE)

    def _start(
        self, columns: Array, detections: Detections, ranged: Ranged, points: Points, view: View
    ) -> Array:
        """Appends tracks for these detections, as far as there is room; returns those that got one."""
        columns = columns[detections.keep_clear[columns] | (len(self.tracks) < MAX_TRACKS)]
        if not len(columns):
            return columns
        born = np.zeros(len(columns), TRACK)
        born["keep_clear"] = detections.keep_clear[columns]
        born["state"][:, :3] = points.position_m[columns]
        born["evidence"], born["seen_ns"] = PRIOR, self.time_ns
        speed_m_s = np.where(born["keep_clear"], KEEP_CLEAR_M_S, WALKING_M_S)
        speed_m_s[ranged.airborne[columns] | (ranged.source[columns] == SIZE)] = FLYING_M_S
        if view.pose is None:
            speed_m_s += UNSEEN_TURN_RAD_S * np.linalg.norm(born["state"][:, :3], axis=1)
        born["covariance"][:, :3, :3] = points.noise[columns]
        born["covariance"][:, 3:, 3:] = speed_m_s[:, None, None] ** 2 * np.eye(3)
        self.tracks = np.concatenate([self.tracks, born], dtype=TRACK)
        return columns

    def _count_hits(
        self,
        rows: Array,
        columns: Array,
        detections: Detections,
        ranged: Ranged,
        points: Points,
        chance: Array,
    ) -> None:
        tracks, weight = self.tracks, np.maximum(hit_weight(detections.scores[columns]) - chance[columns], 0)
        tracks["evidence"][rows] = np.minimum(np.maximum(tracks["evidence"][rows], PRIOR) + weight, CERTAIN)
        tracks["label"][rows] = detections.labels[columns]
        tracks["bias"][rows], tracks["range_bias"][rows] = points.bias[columns], points.range_bias[columns]
        tracks["source"][rows], tracks["airborne"][rows] = ranged.source[columns], ranged.airborne[columns]
        tracks["lift"][rows] += (1 - LIFT_MEMORY) * (ranged.looks_airborne[columns] - tracks["lift"][rows])
        tracks["size_px"][rows] = geometry.sizes(detections.boxes)[columns]
        tracks["seen_ns"][rows], tracks["missed"][rows] = (
            np.maximum(tracks["seen_ns"][rows], self.time_ns),
            False,
        )
        if tracks["id"].all():
            return
        # A person or a dog is reported at first sight. Doubtful boxes must add up, and move as no stone does.
        sure = np.zeros(len(tracks), bool)
        sure[rows] = ~ranged.doubtful[columns]
        proven = tracks["evidence"] >= CONFIRMED
        if tracks["keep_clear"].any():
            proven = np.where(tracks["keep_clear"], sure | (proven & _moving(tracks)), proven)
        due = np.flatnonzero((tracks["id"] == 0) & proven)
        tracks["id"][due] = self.next_id + np.arange(len(due))
        self.next_id += len(due)

    def _drop_disproved(self) -> None:
        tracks = self.tracks
        if not (believed := tracks["evidence"] >= PRIOR).all():
            held = tracks["keep_clear"] & (self.time_ns - tracks["seen_ns"] <= KEEP_CLEAR_HOLD_NS)
            self._keep(believed | held)

    def _keep(self, mask: Array) -> None:
        if not mask.all():
            self.tracks = self.tracks[mask]


def _moving(tracks: Array) -> Array:
    sigma_m_s = np.sqrt(np.maximum(tracks["covariance"][:, 3, 3], tracks["covariance"][:, 4, 4]))
    moving: Array = np.hypot(tracks["state"][:, 3], tracks["state"][:, 4]) > MOVING_M_S + sigma_m_s
    return moving


def _traces(matrices: Array) -> Array:
    traces: Array = matrices[:, 0, 0] + matrices[:, 1, 1] + matrices[:, 2, 2]
    return traces
