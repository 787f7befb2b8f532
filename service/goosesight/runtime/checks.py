"""The checks of the machine and the config, which need nothing to be running."""

import grp
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from goosesight.config import Config
from goosesight.mavlink.urls import parse_url
from goosesight.recording.shelf import GB, Shelf, size_bytes
from goosesight.runtime import hardware

Verdict = Literal["pass", "warn", "fail"]

DEVICES = ("dev/video*", "dev/nvmap", "dev/dri/renderD*", "dev/nvgpu/igpu0/ctrl")
REALSENSE_VENDOR = "8086"
ONE_FLIGHT_GB = 15  # 25 minutes with every picture
LOW_POWER_MODES = ("7W", "10W")


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    finding: str
    mend: str = ""


def look_over(config: Config, root: Path = hardware.ROOT) -> Iterator[Check]:
    yield _disk(config)
    yield _power(root)
    yield _permissions(config, root)
    yield _onnx_runtimes()
    if (rpy_deg := config.camera.mount_rpy_deg) is None:
        yield Check("mount", "fail", "not set, so there are no world positions", "set camera.mount_rpy_deg")
    else:
        finding = "roll {:g}, pitch {:g}, yaw {:g} degrees".format(*rpy_deg)
        mend = "it looks up: down is a negative pitch" if rpy_deg[1] > 0 else ""
        yield Check("mount", "warn" if mend else "pass", finding, mend)
    if guards := [(one.model or Path("the bundled detector")).name for one in config.detector if one.guard]:
        yield Check("guard", "pass", ", ".join(guards))
    else:
        yield Check(
            "guard", "warn", "no detector is trusted to see people", "add a [[detector]] with `guard = true`"
        )


def _disk(config: Config) -> Check:
    if config.recorder.when == "never":
        return Check("disk", "warn", "flights are not recorded", 'set recorder.when = "armed"')
    shelf = Shelf(config.recorder)
    existing = next(folder for folder in (shelf.folder, *shelf.folder.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Check(
            "disk",
            "fail",
            f"{shelf.folder} cannot be written",
            "set recorder.folder, or run as the service's user",
        )
    room_gb = (min(shelf.limits_bytes(existing).values()) + sum(map(size_bytes, shelf.expendable()))) / GB
    finding = f"room for {max(0, room_gb):.1f} GB in {shelf.folder}"
    if room_gb >= ONE_FLIGHT_GB:
        return Check("disk", "pass", finding)
    return Check("disk", "warn" if room_gb > 0 else "fail", finding, "move old flights off the aircraft")


def _power(root: Path) -> Check:
    if not hardware.is_jetson(root):
        return Check("power mode", "pass", "not a Jetson")
    mode, reading = hardware.power_mode(root), hardware.read_jetson(root)
    figures = [
        f"{value:.0f} {unit}"
        for value, unit in ((reading.hottest_c, "C"), (reading.watts, "W"))
        if value is not None
    ]
    finding = ", ".join([mode or "unknown", *figures])
    if reading.throttled:
        return Check("power mode", "fail", f"{finding}, throttled", "check the fan and the airflow")
    if mode is None or mode.removeprefix("MODE_") in LOW_POWER_MODES:
        return Check("power mode", "warn", finding, "choose a higher one with nvpmodel")
    return Check("power mode", "pass", finding)


def _permissions(config: Config, root: Path) -> Check:
    ports = [url.where for link in config.mavlink.link if (url := parse_url(link.url)).kind == "serial"]
    nodes = [
        *(node for pattern in DEVICES for node in root.glob(pattern)),
        *_usb_nodes(root),
        *map(Path, ports),
    ]
    if not (denied := [node for node in nodes if node.exists() and not os.access(node, os.R_OK | os.W_OK)]):
        return Check("permissions", "pass", f"{sum(node.exists() for node in nodes)} devices can be opened")
    groups = {group.gr_name for group in grp.getgrall() if group.gr_gid in {n.stat().st_gid for n in denied}}
    mend = "install the udev rule" if "root" in groups else f"join the groups {', '.join(sorted(groups))}"
    return Check("permissions", "fail", f"cannot open {', '.join(map(str, denied[:3]))}", mend)


def _usb_nodes(root: Path) -> Iterator[Path]:
    for vendor in root.glob("sys/bus/usb/devices/*/idVendor"):
        if vendor.read_text().strip() == REALSENSE_VENDOR:
            bus, number = (int(vendor.with_name(name).read_text()) for name in ("busnum", "devnum"))
            yield root / f"dev/bus/usb/{bus:03d}/{number:03d}"


def _onnx_runtimes() -> Check:
    found = sorted(set(metadata.packages_distributions().get("onnxruntime", ())))
    if len(found) > 1:
        return Check(
            "packages",
            "fail",
            f"{' and '.join(found)} overwrite each other",
            "uninstall both, and install one",
        )
    return Check("packages", "pass", f"one ONNX Runtime: {', '.join(found)}")
