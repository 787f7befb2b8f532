"""The bytes inside our TUNNEL messages, as docs/mavlink.md specifies them."""

import math
import struct
from dataclasses import dataclass

from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault, Health
from goosesight.core.result import RANGE_SOURCES, Target

PAYLOAD_TYPE = 39518
VERSION = 1
HEADER = struct.Struct("<BBBBBBHQIHHHH")
RECORD = struct.Struct("<IBBBB3fiif3h3HHHH")
RECORDS_PER_PACKET = 2
UNKNOWN = 65535
CLASSES = ("other", "goose", "bird", "person", "dog")

BLIND, NO_POSE, NO_GLOBAL_FIX, CLOCK_UNSYNCED, DEGRADED, NO_GUARD = (1 << bit for bit in range(6))
LOCAL, GLOBAL, VELOCITY, COASTING, KEEP_CLEAR, BODY_FRAME, AIRBORNE, FOLLOWED = (1 << bit for bit in range(8))
NOWHERE = (math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class Status:
    """What every packet says of its frame and of the service."""

    stream_id: int  # random at each start of the service
    frame: int  # wraps at 65536
    exposure_us: int  # on the autopilot's boot clock if `clock_synced`, else on the sender's
    health: Health
    faults: Fault
    has_pose: bool
    has_global_fix: bool
    clock_synced: bool
    guarded: bool
    epoch: int
    seen: int  # targets in the frame
    sent: int  # of which this link carries so many
    ttl_s: float  # silence for this long means blind
    latency_s: float  # from exposure to sending
    clearance_m: float | None


def encode(status: Status, targets: list[Target]) -> list[bytes]:
    """One frame's payloads: always at least one."""
    bits = (
        BLIND * (status.health == "blind")
        | DEGRADED * (status.health == "degraded")
        | NO_POSE * (not status.has_pose)
        | NO_GLOBAL_FIX * (not status.has_global_fix)
        | CLOCK_UNSYNCED * (not status.clock_synced)
        | NO_GUARD * (not status.guarded)
    )
    before = (VERSION, bits, min(status.seen, 255), status.sent)
    after = (
        status.epoch % 256,
        status.frame % 65536,
        max(0, status.exposure_us),
        status.stream_id,
        _u16(status.ttl_s, 1000),
        _u16(status.latency_s, 1000),
        _u16(status.clearance_m, 100),
        status.faults,
    )
    return [
        HEADER.pack(*before, first, *after)
        + b"".join(map(_record, targets[first : first + RECORDS_PER_PACKET]))
        for first in range(0, max(1, len(targets)), RECORDS_PER_PACKET)
    ]


def _record(target: Target) -> bytes:
    place, sigma_m = target.geodetic, target.sigma_m
    flags = (
        LOCAL * (target.position_m is not None and target.reference == "local_ned")
        | GLOBAL * (place is not None)
        | VELOCITY * (target.velocity_m_s is not None)
        | COASTING * target.coasting
        | KEEP_CLEAR * (target.role == "keep_clear")
        | BODY_FRAME * (target.reference == "body_frd")
        | AIRBORNE * target.airborne
        | FOLLOWED * target.followed
    )
    return RECORD.pack(
        target.id % 2**32,
        CLASSES.index(target.label) if target.label in CLASSES else 0,
        round(255 * target.confidence),
        RANGE_SOURCES.index(target.range_source),
        flags,
        *(target.position_m or target.bearing or NOWHERE),
        *(
            (round(place.lat_deg * 1e7), round(place.lon_deg * 1e7), place.alt_m)
            if place
            else (0, 0, math.nan)
        ),
        *[max(-32767, min(32767, round(100 * speed))) for speed in target.velocity_m_s or (0, 0, 0)],
        _u16(max(sigma_m[:2]) if sigma_m else None, 100),
        _u16(sigma_m[2] if sigma_m else None, 100),
        _u16(target.sigma_velocity_m_s, 100),
        _u16(target.age_s, 1000),
        _u16(target.ttl_s, 1000),
        _u16(target.range_m, 100),
    )


def _u16(value: float | None, per_unit: int) -> int:
    return UNKNOWN if value is None else max(0, min(UNKNOWN - 1, round(value * per_unit)))


def decode(payload: bytes) -> tuple[Status, int, list[Target]] | None:
    """The status, the index of the first record, and the records; None if this is not a payload of ours."""
    if len(payload) < HEADER.size or (len(payload) - HEADER.size) % RECORD.size or payload[0] != VERSION:
        return None
    (
        _,
        bits,
        seen,
        sent,
        first,
        epoch,
        frame,
        exposure_us,
        stream,
        ttl_ms,
        latency_ms,
        clearance_cm,
        faults,
    ) = HEADER.unpack_from(payload)
    status = Status(
        stream_id=stream,
        frame=frame,
        exposure_us=exposure_us,
        health="blind" if bits & BLIND else "degraded" if bits & DEGRADED else "ok",
        faults=Fault(faults),
        has_pose=not bits & NO_POSE,
        has_global_fix=not bits & NO_GLOBAL_FIX,
        clock_synced=not bits & CLOCK_UNSYNCED,
        guarded=not bits & NO_GUARD,
        epoch=epoch,
        seen=seen,
        sent=sent,
        ttl_s=ttl_ms / 1000,
        latency_s=latency_ms / 1000,
        clearance_m=_metres(clearance_cm),
    )
    return status, first, [_target(payload, at) for at in range(HEADER.size, len(payload), RECORD.size)]


def _target(payload: bytes, offset: int) -> Target:
    track, kind, confidence, source, flags, x, y, z, lat, lon, alt, *rest = RECORD.unpack_from(
        payload, offset
    )
    vx, vy, vz, sigma_h, sigma_v, sigma_velocity, age_ms, ttl_ms, range_cm = rest
    vector = (x, y, z) if math.isfinite(x + y + z) else None
    return Target(
        id=track,
        label=CLASSES[kind] if kind < len(CLASSES) else "other",
        role="keep_clear" if flags & KEEP_CLEAR else "target",
        confidence=confidence / 255,
        reference="body_frd" if flags & BODY_FRAME else "local_ned",
        position_m=vector if source else None,
        velocity_m_s=(vx / 100, vy / 100, vz / 100) if flags & VELOCITY else None,
        sigma_m=None if UNKNOWN in (sigma_h, sigma_v) else (sigma_h / 100, sigma_h / 100, sigma_v / 100),
        sigma_velocity_m_s=_metres(sigma_velocity),
        bearing=None if source else vector,
        geodetic=Geodetic(lat / 1e7, lon / 1e7, alt) if flags & GLOBAL else None,
        range_m=_metres(range_cm),
        range_source=RANGE_SOURCES[min(source, len(RANGE_SOURCES) - 1)],
        age_s=age_ms / 1000,
        ttl_s=ttl_ms / 1000,
        coasting=bool(flags & COASTING),
        airborne=bool(flags & AIRBORNE),
        followed=bool(flags & FOLLOWED),
    )


def _metres(centimetres: int) -> float | None:
    return None if centimetres == UNKNOWN else centimetres / 100
