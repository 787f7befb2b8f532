"""The live service on the SDK's software device, heard by a real receiver."""

import itertools
import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pyrealsense2 as rs

from goosesight.config import load_config
from goosesight.mavlink import TargetReceiver
from goosesight.recording.settings import RecorderSettings
from goosesight.recording.shelf import Shelf
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import camera_source
from goosesight.sources.open import open_clip
from tests.kit.command import free_port
from tests.kit.realsense import SoftwareCamera

WARM_UP_FRAMES = 30


def live(flight: Path, duration_s: float, recording: bool, **detector: object) -> dict:
    """The camera's stand-in and the receiver share the process, and its cores, with the service."""
    logging.disable()
    clip = open_clip(flight)
    frames, address = list(itertools.islice(clip.frames, 60)), f"127.0.0.1:{free_port()}"
    lens, config = frames[0].lens, load_config(flight / "config.toml").with_detector(**detector)
    mode = msgspec.structs.replace(config.camera, width=lens.width, height=lens.height)
    config = msgspec.structs.replace(config, camera=mode).with_links(f"udpout:{address}")
    camera = SoftwareCamera(lens, baseline_m=0)
    rs.context = lambda: camera.context
    source = replace(camera_source(config.camera), poses=lambda time_ns: clip.poses(10**9))
    with tempfile.TemporaryDirectory() as folder, TargetReceiver(f"udpin:{address}") as receiver:
        shelf = Shelf(RecorderSettings(min_free_gb=0), Path(folder, "f.mcap")) if recording else None
        with Loop(config, source, shelf) as loop:
            playing = camera.play(
                (one.bgr, one.depth.counts) for one in itertools.cycle(frames + frames[::-1])
            )
            figures = _measure(loop, receiver, round(30 * duration_s))
            playing.set()
    return figures | {
        "unrecorded": loop.recorder.dropped_pictures + loop.recorder.dropped_steps if shelf else 0
    }


def _measure(loop: Loop, receiver: TargetReceiver, count: int) -> dict:
    outcomes, latencies_ms, exposures_ns, heard = iter(loop), [], [], 0
    for _ in itertools.islice(outcomes, WARM_UP_FRAMES):
        pass
    while receiver.receive(0.005):
        pass
    cpu_s = time.process_time()
    for outcome in itertools.islice(outcomes, count):
        latencies_ms.append(outcome.latency_ns / 1e6)
        exposures_ns.append(outcome.frame.exposure_ns)
        heard += len(list(iter(lambda: receiver.receive(0), None)))
    cpu_s, heard = time.process_time() - cpu_s, heard + bool(receiver.receive(0.1))
    return {
        "frames": count,
        "dropped": round((exposures_ns[-1] - exposures_ns[0]) * 30 / 1e9) + 1 - count,  # by the SDK too
        "heard": heard,
        **{f"p{share}_ms": np.percentile(latencies_ms, share) for share in (50, 99, 100)},
        "jitter_ms": np.std(latencies_ms),
        "cpu_ms": cpu_s / count * 1000,
    }
