"""Turns the arrays that ranging and tracking work on into the records that go out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from goosesight.core.detections import Detections
from goosesight.core.ranging import NONE, Ranged
from goosesight.core.result import RANGE_SOURCES, Detection, Reference, Role, Target
from goosesight.core.units import NS_PER_S, Array
from goosesight.core.view import View

ROLES: tuple[Role, Role] = ("target", "keep_clear")
WANDER_S = 5.0  # a pose's errors change by their own size in about this time, which looks like motion
SAME_PLACE_M = 0.7  # a target this near a person or a dog may well be that person or dog


def detection_records(
    detections: Detections, ranged: Ranged, ids: Array, has_lens: bool, age_s: float
) -> Iterator[Detection]:
    rows = zip(
        detections.labels,
        detections.keep_clear.tolist(),
        detections.scores.tolist(),
        _tuples(detections.boxes),
        _tuples(ranged.rays_camera),
        _tuples(ranged.rays_camera * ranged.range_m[:, None]),
        ranged.range_m.tolist(),
        (ranged.source * has_lens).tolist(),
        np.hypot(ranged.noise_m, ranged.bias_m).tolist(),
        ids.tolist(),
        (ranged.possible & ((ids > 0) | ~ranged.doubtful)).tolist(),
        strict=True,
    )
    for label, keep_clear, score, box, ray, position, range_m, source, sigma_m, track, possible in rows:
        if possible:
            yield Detection(
                label=label,
                role=ROLES[keep_clear],
                score=score,
                box_xyxy_px=box,
                bearing_camera=ray if has_lens else None,
                position_camera_m=position if source else None,
                range_m=range_m if source else None,
                range_source=RANGE_SOURCES[source],
                range_sigma_m=sigma_m if source else None,
                target_id=track or None,
                age_s=age_s,
                followed=detections.follows is not None,
            )


def target_records(tracks: Array, view: View, has_lens: bool, time_ns: int, ttl_s: float) -> Iterator[Target]:
    """Confirmed tracks: keep-clear first, then the surest and nearest."""
    offsets_m = tracks["state"][:, :3] - view.position_m
    ranges_m = np.sqrt((offsets_m**2).sum(axis=1))
    variances, biases = (tracks[name].diagonal(axis1=1, axis2=2) for name in ("covariance", "bias"))
    positions, velocities = (list(_tuples(tracks["state"][:, part])) for part in (slice(3), slice(3, 6)))
    sigmas = list(_tuples(np.sqrt(variances[:, :3] + biases)))
    speed_sigmas = np.sqrt((variances[:, 3:] + biases / WANDER_S**2).max(axis=1)).tolist()
    facts = tracks[
        ["id", "label", "keep_clear", "evidence", "source", "seen_ns", "missed", "airborne", "followed"]
    ].tolist()
    reference: Reference = "local_ned" if view.pose else "body_frd"
    origin = view.pose.origin if view.pose else None
    order = np.lexsort((ranges_m, -tracks["evidence"].round(), ~tracks["keep_clear"]))
    for row in order[((tracks["id"] > 0) & ~_outranked(tracks))[order]].tolist():
        track, label, keep_clear, evidence, source, seen_ns, missed, airborne, followed = facts[row]
        ranged = has_lens and source != NONE
        # In the body frame a velocity would be mostly the aircraft's own turning.
        moving = ranged and view.pose is not None
        yield Target(
            id=track,
            label=label,
            role=ROLES[keep_clear],
            confidence=1 / (1 + math.exp(-evidence)),
            reference=reference,
            position_m=positions[row] if ranged else None,
            velocity_m_s=velocities[row] if moving else None,
            sigma_m=sigmas[row] if ranged else None,
            sigma_velocity_m_s=speed_sigmas[row] if moving else None,
            bearing=tuple((offsets_m[row] / ranges_m[row]).tolist()) if has_lens and not ranged else None,
            geodetic=origin.moved(positions[row]) if origin and ranged else None,
            range_m=float(ranges_m[row]) if ranged else None,
            range_source=RANGE_SOURCES[source if ranged else NONE],
            age_s=(time_ns - seen_ns) / NS_PER_S,
            ttl_s=ttl_s,
            coasting=missed,
            airborne=airborne,
            followed=followed,
        )


def _outranked(tracks: Array) -> Array:
    keep_clear, places_m = tracks["keep_clear"] & (tracks["id"] > 0), tracks["state"][:, :2]
    if not keep_clear.any():
        return np.zeros(len(tracks), bool)
    apart_m2 = ((places_m[:, None] - places_m[keep_clear]) ** 2).sum(axis=2)
    outranked: Array = ~keep_clear & (apart_m2 < SAME_PLACE_M**2).any(axis=1)
    return outranked


def _tuples(rows: Array) -> Iterator[Any]:
    return zip(*rows.T.tolist(), strict=True)
