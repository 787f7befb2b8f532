"""`goosesight` with a software camera that plays a folder: python -m tests.kit.service FOLDER ARGUMENTS...

While FOLDER holds a file of one of the names in FAULTS, that fault strikes once, and the file is removed.
"""

import sys
import time
from pathlib import Path

import pyrealsense2 as rs

from goosesight.cli import main
from goosesight.detection.onnx_runtime import OnnxRuntimeBackend
from goosesight.mavlink.station import Station
from goosesight.sources.open import open_clip
from goosesight.sources.realsense.sight import Sight
from tests.kit.realsense import SoftwareCamera


def hang():
    time.sleep(3600)


def die():
    raise ZeroDivisionError


FAULTS = {
    "hung inference": (OnnxRuntimeBackend, "run", hang),
    "dead capture thread": (Sight, "faults", die),
    "dead mavlink thread": (Station, "poll", die),
    "hung driver": (rs.pipeline, "stop", hang),
}


def plant(trigger, owner, name, strike):
    sound = getattr(owner, name)

    def perhaps(*arguments):
        if trigger.exists():
            trigger.unlink()
            strike()
        return sound(*arguments)

    setattr(owner, name, perhaps)


if __name__ == "__main__":
    folder = Path(sys.argv.pop(1))
    frames = list(open_clip(folder).frames)
    camera = SoftwareCamera(frames[0].lens, baseline_m=0)
    rs.context = lambda: camera.context
    for fault, where in FAULTS.items():
        plant(folder / fault, *where)

    def pictures():
        while True:
            for frame in frames:
                camera.silent = (folder / "hung driver").exists()  # which makes the service stop the pipeline
                yield frame.bgr, frame.depth.counts

    playing = camera.play(pictures())
    try:
        main()
    finally:
        playing.set()
        time.sleep(0.05)
