"""The best target as a LANDING_TARGET. An autopilot may fly at it, so it is sent only when asked for."""

import math

import numpy as np

from goosesight.core.health import Fault
from goosesight.core.result import Result
from goosesight.mavlink.wire import Message, dialect

PACKET_BYTES = 72


def landing_target(result: Result, exposure_us: int) -> Message | None:
    """None while a person or a dog is tracked, or when no target has a fresh position."""
    if result.faults & Fault.NO_MOUNT or any(target.role == "keep_clear" for target in result.targets):
        return None
    best = next((t for t in result.targets if t.position_m and not t.coasting and not t.airborne), None)
    if best is None:
        return None
    body_m = np.array(best.position_m)
    if result.pose:
        body_m = (body_m - result.pose.position_ned_m) @ result.pose.ned_from_body
    forward, right, down = body_m.tolist()
    return dialect.MAVLink_landing_target_message(
        time_usec=max(0, exposure_us),
        target_num=best.id % 256,
        frame=dialect.MAV_FRAME_BODY_FRD,
        # As a camera that looks straight down sees it, with the top of its picture towards the nose.
        angle_x=math.atan2(right, down),
        angle_y=math.atan2(-forward, down),
        distance=math.hypot(forward, right, down),
        size_x=0,
        size_y=0,
        x=forward,
        y=right,
        z=down,
        q=(1, 0, 0, 0),
        type=dialect.LANDING_TARGET_TYPE_VISION_OTHER,
        position_valid=1,
    )
