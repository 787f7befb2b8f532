"""The time and memory of `goosesight report` on a 20-minute flight with a picture and depth in every frame.

python benchmarks/report.py [--minutes 20] [--keep FOLDER]

The recording takes 16 GB of the temporary folder. One simulated frame's pixels are repeated in it, while ten
geese give way to ten new tracks every three seconds, and an autopilot and a mission talk on the link.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import click
import cv2
import msgspec
import numpy as np

from goosesight.config import Config
from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault
from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.mavlink.wire import MISSION, Wire, dialect
from goosesight.pipeline.pipeline import measured
from goosesight.recording.part import Part
from goosesight.recording.schema import Entry
from goosesight.recording.shelf import part_path, parts_of, size_bytes
from goosesight.runtime import hardware
from goosesight_tools.sim.autopilot import Autopilot
from goosesight_tools.sim.oracle import Oracle
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation
from goosesight_tools.sim.trial import Cable, fly

FPS, FRAMES_A_PART, FRAMES_A_TRACK = 30, 1350, 90
START_NS = 1_800_000_000 * NS_PER_S
STATES = ("search", "confirm", "approach", "deter", "retreat", "resume")


def entry_at(index, moment):
    """The one moment, carried along a lawnmower's path and given new track ids."""
    t_s, step, result = index / FPS, moment.step, moment.result
    moved_m = np.array([150 * math.sin(t_s / 30), t_s / 3, 0])
    origin, more = Geodetic(47.4, 8.5, 400), index // FRAMES_A_TRACK * len(result.targets)
    pose = replace(step.pose, position_ned_m=step.pose.position_ned_m + moved_m, origin=origin)
    changed = msgspec.structs.replace
    targets = [
        changed(one, id=one.id + more, position_m=tuple((moved_m + one.position_m).tolist()))
        for one in result.targets
    ]
    detections = [changed(one, target_id=one.target_id + more) for one in result.detections]
    frame = replace(step.frame, index=index, exposure_ns=index * NS_PER_S // FPS)
    faults = Fault.SLOW if 400 < t_s < 460 else Fault.NONE
    result = replace(result, frame=index, targets=tuple(targets), detections=tuple(detections), faults=faults)
    return Entry(replace(step, frame=frame, pose=pose, faults=faults), None, result)


def autopilot_second(simulation):
    """What comes in during each frame of a second, once all streams have been asked for."""
    autopilot = Autopilot(lambda _: simulation.true_pose(0), -40 * NS_PER_S)
    Cable(Station(MavlinkSettings(), 0), autopilot, 0).run_until(3 * NS_PER_S)
    return [autopilot.poll(3 * NS_PER_S + tick * NS_PER_S // (2 * FPS)) for tick in range(2 * FPS)]


def write_flight(path, frames):
    scenario = Scenario(people=0, dogs=0, flight="hover", slant_range_m=12, duration_s=0.3)
    moment = list(fly(simulation := Simulation(scenario), Oracle(missed_share=0)))[-1]
    moment, heard = replace(moment, step=measured(moment.step)), autopilot_second(simulation)
    station, mission = Station(MavlinkSettings(), 0), Wire(1, MISSION)
    about = {"config": msgspec.json.encode(scenario.applied_to(Config()), enc_hook=str).decode()}
    jpeg = cv2.imencode(".jpg", moment.step.frame.bgr, (cv2.IMWRITE_JPEG_QUALITY, 90))
    with mock.patch("cv2.imencode", return_value=jpeg), mock.patch("os.fsync"):
        for first in range(0, frames, FRAMES_A_PART):
            part = Part(part_path(path, 1 + first // FRAMES_A_PART), about, 90)
            for index in range(first, min(frames, first + FRAMES_A_PART)):
                entry = entry_at(index, moment)
                stamp_ns = START_NS + entry.step.frame.exposure_ns
                sent_ns = stamp_ns + (25 + index % 7 + 60 * bool(entry.step.faults)) * NS_PER_MS
                for packet in heard[2 * index % len(heard)] + heard[(2 * index + 1) % len(heard)]:
                    part.add_bytes("/mavlink/0/in", sent_ns, packet)
                if index % 600 == 0:
                    text = f"mission: {STATES[index // 600 % len(STATES)]}, on schedule".encode()
                    part.add_bytes(
                        "/mavlink/0/in", sent_ns, mission.pack(dialect.MAVLink_statustext_message(6, text))
                    )
                for _, packet in station.publish(entry.result, sent_ns, stamp_ns):
                    part.add_bytes("/mavlink/0/out", sent_ns, packet)
                part.add_entry(entry, stamp_ns)
                if index % (FPS // 2) == 0:
                    part.add_health(sent_ns, entry.step.faults, {"temp_c": 70 - 25 * math.exp(-index / 9000)})
                    part.sync()
            part.finish()


def evict(path):
    for part in parts_of(path):
        with part.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(path):
    started_s = time.monotonic()
    report = subprocess.Popen([sys.executable, "-m", "goosesight", "report", path, "--force"])
    os.waitid(os.P_PID, report.pid, os.WEXITED | os.WNOWAIT)
    took_s = time.monotonic() - started_s
    queued_s = int(Path(f"/proc/{report.pid}/schedstat").read_text().split()[1]) / NS_PER_S
    _, status, usage = os.wait4(report.pid, 0)
    assert status == 0
    cpu_s, page_mb = usage.ru_utime + usage.ru_stime, path.with_suffix(".html").stat().st_size / 1e6
    return (
        f"{took_s:.1f} s, of which {queued_s:.1f} waiting for a core that others had; {cpu_s:.1f} s of CPU; "
        f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB; the page is {page_mb:.1f} MB"
    )


@click.command(help=__doc__)
@click.option("--minutes", default=20.0)
@click.option("--keep", type=Path, help="Use this folder, and leave the recording and the report there.")
def main(minutes, keep):
    with tempfile.TemporaryDirectory() as scratch:
        path = (keep or Path(scratch)) / "long.mcap"
        if not path.exists():
            write_flight(path, round(minutes * 60 * FPS))
        evict(path)
        print(
            f"{hardware.describe()}; {size_bytes(parts_of(path)) / 1e9:.1f} GB from the disk: {measure(path)}"
        )


if __name__ == "__main__":
    main()
