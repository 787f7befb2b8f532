"""What the recorder costs in disk, and in the frame loop's time, on a recording played live.

python benchmarks/recorder.py SOURCE
"""

import itertools
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from goosesight.config import Config
from goosesight.core.health import Fault
from goosesight.core.units import to_ns
from goosesight.recording.settings import RecorderSettings
from goosesight.recording.shelf import Shelf
from goosesight.runtime import hardware
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import Source
from goosesight.sources.open import open_clip

FRAMES, FPS, ROUNDS = 30, 30, 5


def play(pictures, shelf):
    """Milliseconds from each exposure to the wire, and the pictures that the recorder dropped."""
    cycle = zip(range(FRAMES), itertools.cycle(pictures))
    frames = (replace(frame, index=index, exposure_ns=to_ns(index / FPS)) for index, frame in cycle)
    source = Source(frames, pictures[0].bgr.shape[1::-1], "realtime", True, faults=lambda: Fault.NONE)
    with Loop(Config().with_detector(threads=1).with_links(), source, shelf) as loop:
        latency_ms = [outcome.latency_ns / 1e6 for outcome in loop]
    return latency_ms, loop.recorder.dropped_pictures if shelf else 0


@click.command(help=__doc__)
@click.argument("source", type=Path)
def main(source):
    logging.disable()
    pictures = list(itertools.islice(open_clip(source).frames, 30))
    plain_ms, runs = [], {rate_hz: [] for rate_hz in (None, 5, 0)}
    for _ in range(ROUNDS):  # in turn, as a shared machine's speed wanders
        plain_ms += play(pictures, None)[0]
        for rate_hz, found in runs.items():
            with tempfile.TemporaryDirectory() as scratch:
                settings = RecorderSettings(picture_rate_hz=rate_hz, min_free_gb=0)
                played = play(pictures, Shelf(settings, path := Path(scratch, "f.mcap")))
                found.append((*played, path.stat().st_size / 1e6 * 60 * FPS / FRAMES))
    plain_ms = np.percentile(plain_ms, (50, 95))
    print(
        f"{hardware.describe()}; without the recorder {plain_ms[0]:.2f} ms at p50, {plain_ms[1]:.2f} at p95"
    )
    for rate_hz, found in runs.items():
        took_ms, dropped, mb_a_minute = zip(*found, strict=True)
        ratios = "{:.2f}x at p50, {:.2f}x at p95".format(*np.percentile(took_ms, (50, 95)) / plain_ms)
        print(
            f"picture_rate_hz {rate_hz}: {np.mean(mb_a_minute):.0f} MB/min, {ratios}, {sum(dropped)} dropped"
        )


if __name__ == "__main__":
    main()
