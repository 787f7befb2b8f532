"""What the machine is and, on a Jetson, how it fares. `root` is where /proc, /sys and /etc are found."""

import os
import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")
OFFLINE_BELOW_C = -100  # a zone that is powered down reads -256
TOTAL_RAIL = "VDD_IN"  # of an Orin Nano or NX; an AGX has only rails that must be summed
KB_PER_MB = 1e6 / 1024


@dataclass(frozen=True)
class Reading:
    """None is a figure that this board does not expose, or not to this user."""

    system_memory_mb: float | None
    gpu_memory_mb: float | None
    watts: float | None
    hottest_c: float | None
    throttled: bool | None


def describe(root: Path = ROOT) -> str:
    name = _text(root / "proc/device-tree/model") or _field(root / "proc/cpuinfo", r"model name\s*: (.*)")
    return f"{name or 'unknown CPU'}, {len(os.sched_getaffinity(0))} cores, {platform.machine()}"


def is_jetson(root: Path = ROOT) -> bool:
    return "nvidia,tegra" in _text(root / "proc/device-tree/compatible")


def peak_memory_mb() -> float:
    """Of this process alone: getrusage would give its parent's, if that were higher at the fork."""
    return int(_field(ROOT / "proc/self/status", r"VmHWM:\s*(\d+)") or 0) / KB_PER_MB


def power_mode(root: Path = ROOT) -> str | None:
    if (number := _field(root / "var/lib/nvpmodel/status", r"pmode:(\d+)")) is None:
        return None
    return _field(root / "etc/nvpmodel.conf", rf"(?m)^< POWER_MODEL ID={int(number)} NAME=(\S+) >") or number


def read_jetson(root: Path = ROOT) -> Reading:
    total_kb, free_kb = (
        _field(root / "proc/meminfo", rf"{key}:\s*(\d+)") for key in ("MemTotal", "MemAvailable")
    )
    # The GPU shares the system's memory; nvmap, its allocator, tells root how much it holds.
    gpu_kb = _field(root / "sys/kernel/debug/nvmap/iovmm/clients", r"total\s+(\d+)K")
    rails = dict(_rail_watts(root))
    temperatures_c = [milli / 1000 for milli in _numbers(root, "sys/class/thermal/thermal_zone*/temp")]
    brakes = [
        _text(device / "cur_state")
        for device in root.glob("sys/class/thermal/cooling_device*")
        if "freq" in _text(device / "type")  # the fan is a cooling device too
    ]
    return Reading(
        system_memory_mb=(int(total_kb) - int(free_kb)) / KB_PER_MB if total_kb and free_kb else None,
        gpu_memory_mb=int(gpu_kb) / KB_PER_MB if gpu_kb else None,
        watts=rails.get(TOTAL_RAIL, sum(rails.values())) if rails else None,
        hottest_c=max((c for c in temperatures_c if c > OFFLINE_BELOW_C), default=None),
        throttled=any(state not in ("", "0") for state in brakes) if brakes else None,
    )


def _rail_watts(root: Path) -> Iterator[tuple[str, float]]:
    for label in root.glob("sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in[123]_label"):
        channel = label.name[2]
        millivolts, milliamps = (_text(label.with_name(f"{kind}{channel}_input")) for kind in ("in", "curr"))
        # An AGX's memory rail is already part of its 5 V rail.
        if millivolts and milliamps and not _text(label).startswith("VDDQ"):
            yield _text(label), int(millivolts) * int(milliamps) / 1e6


def _numbers(root: Path, pattern: str) -> list[int]:
    return [int(text) for text in map(_text, root.glob(pattern)) if text]


def _field(path: Path, pattern: str) -> str | None:
    return found[1] if (found := re.search(pattern, _text(path))) else None


def _text(path: Path) -> str:
    try:
        # Unbuffered, as an offline zone answers EAGAIN, which a buffered read mishandles.
        with path.open("rb", buffering=0) as file:
            return (file.read() or b"").decode(errors="replace").strip("\0\n ")
    except OSError:
        return ""
