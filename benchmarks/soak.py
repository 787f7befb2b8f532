"""The live service for many frames, with random faults: do its memory, threads or descriptors grow?

python -m benchmarks.soak [--frames 200000]

The SDK's software device gives small frames as fast as they are taken, to a tiny model. The recorder is on.
"""

import logging
import os
import random
import socket
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import click
import numpy as np
import pyrealsense2 as rs

from goosesight.config import load_config
from goosesight.detection.onnx_runtime import OnnxRuntimeBackend
from goosesight.recording.shelf import Shelf
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import camera_source
from tests.kit.command import free_port
from tests.kit.models import constant_model, yolov8_output
from tests.kit.peer import Peer
from tests.kit.realsense import SoftwareCamera, flat
from tests.kit.scenes import box_at, lens_of

LENS = lens_of(96, 64, 60)
WARM_UP_SHARE, SAMPLES = 0.2, 100
CONFIG = """
camera = {{ mount_rpy_deg = [0, -90, 0], width = 96, height = 64 }}
detector = [{{ model = "m.onnx", threads = 1 }}]
mavlink = {{ link = [{{ url = "{url}" }}, {{ url = "udpin:127.0.0.1:{port}" }}] }}
recorder = {{ folder = "flights", max_total_gb = 0.2, min_free_gb = 0, delete_oldest = true }}
"""


class Gremlin:
    """Feeds the camera, and every second or so breaks something for a moment."""

    def __init__(self, camera, peer, port):
        self.taken, self.done, self.struck = threading.Event(), False, Counter()
        self._camera, self._peer, self._port, self._fault = camera, peer, port, None
        infer = OnnxRuntimeBackend.run
        OnnxRuntimeBackend.run = lambda backend: [
            out * (np.nan if self._fault == "NaN" else 1) for out in infer(backend)
        ]

    def run(self):
        rng, hose = random.Random(0), socket.socket(type=socket.SOCK_DGRAM)
        lit, dark = flat((120, 120, 120), 6000, LENS), flat((0, 0, 0), 0, LENS)
        faults = ["unplug", "freeze", "cover", "unpair", "NaN", "reboot", "flood", "disarm"]
        while not self.done:
            for self._fault, lasting_s in (
                (None, rng.uniform(1, 3)),
                (rng.choice(faults), rng.uniform(0.1, 0.7)),
            ):
                self.struck[self._fault] += 1
                self._camera.plugged, self._camera.depth_lag_ms = (
                    self._fault != "unplug",
                    400 * (self._fault == "unpair"),
                )
                if self._fault == "reboot":
                    self._peer.autopilot.reboot(time.monotonic_ns())
                if self._fault == "disarm":
                    self._peer.autopilot.armed = rng.random() < 0.7
                end_s = time.monotonic() + lasting_s
                while time.monotonic() < end_s and not self.done:
                    if self._fault == "flood":
                        hose.sendto(rng.randbytes(1400), ("127.0.0.1", self._port))
                    self.taken.clear()
                    if self._fault not in ("unplug", "freeze"):
                        self._camera.push(*(dark if self._fault == "cover" else lit))
                    self.taken.wait(0.01)
                    self._peer.reports.clear()


def usage():
    resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
    return resident_mb, *(len(list(Path(f"/proc/self/{name}").iterdir())) for name in ("task", "fd"))


@click.command(help=__doc__)
@click.option("--frames", default=200_000)
def main(frames):
    logging.disable()
    camera, port, samples, seen = SoftwareCamera(LENS), free_port(), [], Counter()
    rs.context = lambda: camera.context
    with tempfile.TemporaryDirectory() as scratch, Peer() as peer:
        output = yolov8_output([(box_at(20 + 25 * n, 30, 6), 0.9, n // 2) for n in range(3)], 2, 10)
        constant_model(Path(scratch, "m.onnx"), output, shape=(1, 3, 64, 96), names=["goose", "person"])
        (path := Path(scratch, "c.toml")).write_text(CONFIG.format(url=peer.url, port=port))
        config, gremlin = load_config(path), Gremlin(camera, peer, port)
        with Loop(config, camera_source(config.camera), Shelf(config.recorder)) as loop:
            (thread := threading.Thread(target=gremlin.run)).start()
            for count, outcome in zip(range(1, frames + 1), loop, strict=False):
                gremlin.taken.set()
                seen.update(outcome.result.faults.names)
                if count % (frames // SAMPLES) == 0:
                    samples.append(usage())
            gremlin.done = True
            thread.join()
    settled = np.array(samples[int(WARM_UP_SHARE * SAMPLES) :])
    print(f"{frames} frames; faults struck: {dict(gremlin.struck)}\nframes with each fault: {dict(seen)}")
    for name, values in zip(("resident MB", "threads", "descriptors"), settled.T, strict=True):
        first, last = np.median(values[:10]), np.median(values[-10:])
        print(f"{name}: {first:.1f} after warm-up, {last:.1f} at the end, peak {values.max():.1f}")


if __name__ == "__main__":
    main()
