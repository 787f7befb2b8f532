"""Reads `poses.csv`: the aircraft's position and attitude over a clip's time."""

import csv
import math
import re
from pathlib import Path

from goosesight.core.errors import GoosesightError
from goosesight.core.pose_history import PoseHistory
from goosesight.core.units import to_ns

COLUMNS = ("t_s", "north_m", "east_m", "down_m", "qw", "qx", "qy", "qz")
HEIGHT = "agl_m"  # may be absent or blank: the height is then unknown
SEPARATORS = ",;\t|"
MAX_MAGNITUDE = 4e9  # keeps times, in nanoseconds, inside 64 bits


def read_poses(path: Path) -> PoseHistory:
    try:
        rows = _rows(path.read_text("utf-8-sig").splitlines())
    except OSError as error:
        raise GoosesightError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise GoosesightError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, csv.Error) as error:
        raise GoosesightError(f"{path}: {error}") from error
    return PoseHistory.of(
        [
            (to_ns(time_s), (north, east, down), (qw, qx, qy, qz), None if math.isnan(agl_m) else agl_m)
            for time_s, north, east, down, qw, qx, qy, qz, agl_m in rows
        ]
    )


def _rows(lines: list[str]) -> list[list[float]]:
    """The numbers under COLUMNS and HEIGHT, in order of time. Titles above the header are passed over."""
    start = next(
        (n for n, line in enumerate(lines) if "north_m" in line.lower() and "qw" in line.lower()), None
    )
    if start is None:
        raise ValueError(f"has no header; its first line must be {','.join((*COLUMNS, HEIGHT))}")
    separator = max(SEPARATORS, key=lines[start].count)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    header = [name.strip(" #").lower() for name in next(reader)]
    if missing := [name for name in COLUMNS if name not in header]:
        raise ValueError(f"has no column {', '.join(missing)}")
    rows = []
    for cells in reader:
        # A comment, but not a spreadsheet's #DIV/0! or #N/A.
        if any(map(str.strip, cells)) and not re.match(r"#(?![A-Z/0]+[!?]?$)", cells[0]):
            try:
                rows.append(_row(header, cells))
            except ValueError as error:
                raise ValueError(f"line {start + reader.line_num}: {error}") from error
    if not rows:
        raise ValueError("has a header but no poses")
    return sorted(rows, key=lambda row: row[0])


def _row(header: list[str], cells: list[str]) -> list[float]:
    if any(map(str.strip, cells[len(header) :])):
        raise ValueError(f"has {len(cells)} values under {len(header)} columns")
    named = dict(zip(header, cells, strict=False))
    row = [_number(name, named.get(name, "").strip()) for name in (*COLUMNS, HEIGHT)]
    if abs(math.hypot(*row[4:8]) - 1) > 0.1:
        raise ValueError("qw, qx, qy, qz is not a unit quaternion")
    return row


def _number(name: str, text: str) -> float:
    if name == HEIGHT and text.lower() in ("", "nan"):
        return math.nan
    try:
        # A comma inside a cell is a decimal comma: no column here reaches the thousands with a separator.
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_MAGNITUDE:
        raise ValueError(f"{name} is {text[:30]!r}, which is not a usable number")
    return value
