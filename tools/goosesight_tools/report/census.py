"""Counts birds. A bird gets a new track each time that the camera comes back to it, so tracks are chained.

Joining the end of one track to the start of a later one earns a credit, and costs the squared distance
between them in sigmas. The joins that earn most are an assignment, and each chain of tracks is one bird.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from goosesight.core.units import Array
from goosesight_tools.report.route import Route
from goosesight_tools.report.tracks import Fix, Track, Tracks

# Credits. A join is worth little between a bird that was never looked for again and one on new ground, and
# much if the one has gone from its place or the other has come to a place that was empty.
NEARBY, GONE, COME = 2.0, 7.0, 7.0
SETTLE_S = 1.0  # a view this close to a track's own time says nothing new
# How far a bird strays unseen, as one sigma: at a walk at first, and never far from where it grazed.
STRAY_M_S, MOST_STRAY_M = 0.3, 2.0
FLYING_M_S, FLYING_FOR_S = 6.0, 3.0
KEEPS_COURSE_S = 15.0  # it may have gone on as it was going, for up to this long
# The detector's reach: a percentile of the ranges of its sightings, and enough more for a flock's far side.
SEEN_WITHIN, REACH_MARGIN = 95, 1.2
BLOCK = 250  # tracks joined at a time, so that thousands cost no more each than a few
GLIMPSE_S = 1.0


@dataclass(frozen=True)
class Census:
    count: int
    bird_of: dict[int, int]  # by track id, from 1; a track with no place in the world has none
    glimpsed: int  # of the count, those seen for less than GLIMPSE_S in all


@dataclass(frozen=True)
class _Ends:
    """One end of each track, in parallel arrays."""

    t_s: Array
    place_m: Array  # (N, 3) on the map
    velocity_m_s: Array  # (N, 2)
    sigma_m: Array
    airborne: Array

    @classmethod
    def of(cls, times_s: list[float], fixes: list[Fix], route: Route) -> "_Ends":
        return cls(
            np.array(times_s),
            np.array([route.on_map(fix.epoch, fix.position_ned_m) for fix in fixes]),
            np.array([fix.velocity_ned_m_s[:2] for fix in fixes]),
            np.array([fix.sigma_m for fix in fixes]),
            np.array([fix.airborne for fix in fixes]),
        )


def take_census(tracks: Tracks, route: Route) -> Census:
    """Never fewer than were seen in one frame, which is all that can be said without a pose."""
    placed = [track for track in tracks.of_role("target") if track.fixes]
    placed.sort(key=lambda track: (track.first_s, track.id))
    bird_of: dict[int, int] = {}
    seen_s: list[float] = []
    for track, before in zip(placed, _predecessors(placed, route) if placed else (), strict=True):
        if before < 0:
            seen_s.append(0.0)
        bird_of[track.id] = bird = len(seen_s) if before < 0 else bird_of[placed[before].id]
        seen_s[bird - 1] += track.last_s - track.first_s
    return Census(max(len(seen_s), tracks.most_at_once), bird_of, sum(s < GLIMPSE_S for s in seen_s))


def _predecessors(tracks: list[Track], route: Route) -> list[int]:
    """For each track, in the order of their starts, the index of the one that it continues, or -1."""
    starts = _Ends.of([one.first_s for one in tracks], [one.fixes[0] for one in tracks], route)
    ends = _Ends.of([one.last_s for one in tracks], [one.fixes[-1] for one in tracks], route)
    reach_m = REACH_MARGIN * float(
        np.percentile([fix.range_m for one in tracks for fix in one.fixes], SEEN_WITHIN)
    )
    gone = route.watched_s(ends.place_m, reach_m)[1] > ends.t_s + SETTLE_S
    come = route.watched_s(starts.place_m, reach_m)[0] < starts.t_s - SETTLE_S
    before, free = np.full(len(tracks), -1), np.ones(len(tracks), bool)
    for columns in np.split(np.arange(len(tracks)), range(BLOCK, len(tracks), BLOCK)):
        rows = np.flatnonzero(free & (ends.t_s < starts.t_s[columns[-1]]))
        rows = rows[_within_reach(ends, rows, starts, columns)]
        credit = NEARBY + GONE * gone[rows, None] + COME * come[columns]
        gain = np.maximum(credit - _cost(ends, rows, starts, columns), 0)
        row, column = linear_sum_assignment(gain, maximize=True)
        joined = gain[row, column] > 0
        before[columns[column[joined]]], free[rows[row[joined]]] = rows[row[joined]], False
    indices: list[int] = before.tolist()
    return indices


def _within_reach(ends: _Ends, rows: Array, starts: _Ends, columns: Array) -> Array:
    """Leaves out the ends that no credit could join to these starts: on a long survey, nearly all."""
    apart_m = KDTree(starts.place_m[columns, :2]).query(ends.place_m[rows, :2])[0]
    variance_m2 = ends.sigma_m[rows] ** 2 + starts.sigma_m[columns].max() ** 2 + MOST_STRAY_M**2
    went_m = KEEPS_COURSE_S * np.linalg.norm(ends.velocity_m_s[rows], axis=1)
    near: Array = apart_m <= went_m + np.sqrt((NEARBY + GONE + COME) * variance_m2)
    near |= ends.t_s[rows] > starts.t_s[columns[0]] - FLYING_FOR_S
    return near


def _cost(ends: _Ends, rows: Array, starts: _Ends, columns: Array) -> Array:
    """(rows, columns) squared sigmas; infinite for two tracks that were seen at the same time."""
    gap_s = starts.t_s[columns] - ends.t_s[rows, None]
    apart_m = starts.place_m[columns, :2] - ends.place_m[rows, None, :2]
    velocity = ends.velocity_m_s[rows, None]
    nearest_s = (apart_m * velocity).sum(axis=2) / np.maximum((velocity**2).sum(axis=2), 1e-9)
    went_s = np.clip(nearest_s, 0, np.clip(gap_s, 0, KEEPS_COURSE_S))
    missed_m2 = ((apart_m - velocity * went_s[..., None]) ** 2).sum(axis=2)
    flying = (ends.airborne[rows, None] | starts.airborne[columns]) & (gap_s < FLYING_FOR_S)
    stray_m = np.where(flying, FLYING_M_S * gap_s, np.minimum(STRAY_M_S * gap_s, MOST_STRAY_M))
    variance_m2 = ends.sigma_m[rows, None] ** 2 + starts.sigma_m[columns] ** 2 + stray_m**2
    # Under 1, so that it only settles ties: the bird that was seen last is the likeliest.
    waited = gap_s / (np.abs(gap_s) + 60)
    return np.where(gap_s > 0, missed_m2 / np.maximum(variance_m2, 1e-4) + waited, np.inf)
