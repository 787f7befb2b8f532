"""One JSON object a line, flushed at once, so that another program can follow it."""

from typing import Any, BinaryIO

import msgspec

from goosesight.core.result import Result
from goosesight.core.units import NS_PER_S


def result_line(result: Result, start_ns: int) -> dict[str, Any]:
    return {
        "frame": result.frame,
        "t_s": round((result.exposure_ns - start_ns) / NS_PER_S, 6),
        "health": result.health,
        "faults": result.faults.names,
        "clearance_m": result.clearance_m,
        "agl_m": result.pose.agl_m if result.pose else None,
        "bad_rows": result.bad_rows,
        "detections": result.detections,
        "rejected": result.rejected,
        "targets": result.targets,
    }


def write_line(file: BinaryIO, line: dict[str, Any]) -> None:
    file.write(msgspec.json.encode(line) + b"\n")
    file.flush()
