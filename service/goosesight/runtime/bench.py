"""Times the real loop, stage by stage, down to a real socket."""

import itertools
import socket
import statistics
import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from goosesight.config import Config
from goosesight.core.units import NS_PER_MS, to_ns
from goosesight.runtime import hardware
from goosesight.runtime.loop import Loop, Outcome
from goosesight.runtime.source import Source, camera_source, clip_source
from goosesight.sources.clip import Clip, Frames

WARM_UP_FRAMES = 10
SAMPLE_PERIOD_S = 0.5


def bench_clip(
    config: Config, open_clip: Callable[[], Clip], name: object, duration_s: float
) -> dict[str, Any]:
    """Plays the clip round and round. Files are read between frames, outside the timing."""
    clip, offset_ns = open_clip(), 0
    source = clip_source(clip, name)

    def endless() -> Frames:
        nonlocal offset_ns
        laps = itertools.chain([source.frames], (open_clip().frames for _ in itertools.count()))
        for lap in laps:
            end_ns = 0
            for frame in filter(None, lap):
                end_ns = frame.exposure_ns
                yield replace(frame, exposure_ns=offset_ns + end_ns)
            offset_ns += end_ns + to_ns(1 / clip.fps)

    poses = source.poses
    lapped = replace(source, poses=(lambda time_ns: poses(time_ns - offset_ns)) if poses else None)
    with _looping(config, lapped) as loop:
        return _measure(loop, map(loop.step, endless()), duration_s) | {"source": str(name)}


def bench_camera(config: Config, duration_s: float) -> dict[str, Any]:
    with _looping(config, camera_source(config.camera)) as loop:
        return _measure(loop, loop, duration_s) | {"source": "camera", "dropped": loop.dropped}


@contextmanager
def _looping(config: Config, source: Source) -> Iterator[Loop]:
    """Targets go to a socket of our own, never to the config's links."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        with Loop(config.with_links(f"udpout:127.0.0.1:{sink.getsockname()[1]}"), source) as loop:
            yield loop


def _measure(loop: Loop, outcomes: Iterable[Outcome], duration_s: float) -> dict[str, Any]:
    samples_ns: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    detections, bad_rows, end_s = 0, 0, None
    with watching_jetson() as jetson:
        for outcome in itertools.islice(outcomes, WARM_UP_FRAMES, None):
            for name, spent_ns in (outcome.stages_ns | {"latency": outcome.latency_ns}).items():
                samples_ns[name].append(spent_ns)
            detections += len(outcome.result.detections)
            bad_rows += outcome.result.bad_rows
            end_s = end_s or time.monotonic() + duration_s
            if time.monotonic() >= end_s:
                break
    times_ms = {name: np.array(spent) / NS_PER_MS for name, spent in samples_ns.items()}
    latency_ms = times_ms.pop("latency")
    total_ms = np.sum(list(times_ms.values()), axis=0)
    times_ms |= {"host": total_ms - times_ms["network"], "total": total_ms}
    return {
        "hardware": hardware.describe(),
        "model": "; ".join(detector.model.path.name for detector in loop.detectors.each),
        "backend": "; ".join(detector.backend.name for detector in loop.detectors.each),
        "picture_size": outcome.frame.bgr.shape[1::-1],
        "frames": len(total_ms),
        "detections_per_frame": detections / len(total_ms),
        "bad_rows": bad_rows,
        "fps": 1000 / float(total_ms.mean()),
        "host_ms_p50": float(np.median(times_ms["host"])),
        "stages_ms": {name: _percentiles(spent) for name, spent in times_ms.items()},
        "frame_to_wire_ms": _percentiles(latency_ms),
        "peak_rss_mb": hardware.peak_memory_mb(),
        "jetson": jetson or None,
    }


def _percentiles(times_ms: Any) -> dict[str, float]:
    return {f"p{share}": float(np.percentile(times_ms, share)) for share in (50, 95, 99)}


@contextmanager
def watching_jetson(root: Path = hardware.ROOT) -> Iterator[dict[str, Any]]:
    """Samples on a thread of its own. The dict is filled on leaving, and stays empty on other machines."""
    figures: dict[str, Any] = {}
    if not hardware.is_jetson(root):
        yield figures
        return
    readings, done = [hardware.read_jetson(root)], threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_PERIOD_S):
            readings.append(hardware.read_jetson(root))

    def over_time(name: str, reduce: Callable[[list[float]], float]) -> float | None:
        known = [value for reading in readings if (value := getattr(reading, name)) is not None]
        return reduce(known) if known else None

    (thread := threading.Thread(target=sample, name="telemetry", daemon=True)).start()
    try:
        yield figures
    finally:
        done.set()
        thread.join()
    figures |= {
        "power_mode": hardware.power_mode(root),
        "system_memory_mb_peak": over_time("system_memory_mb", max),
        "gpu_memory_mb_peak": over_time("gpu_memory_mb", max),
        "watts_mean": over_time("watts", statistics.fmean),
        "watts_peak": over_time("watts", max),
        "temperature_c_peak": over_time("hottest_c", max),
        "throttled_share": over_time("throttled", statistics.fmean),
    }


def acceptance(figures: dict[str, Any], config: Config) -> dict[str, bool]:
    """What a Jetson must show before it flies, each in words. Other machines have nothing to show."""
    if (jetson := figures["jetson"]) is None:
        return {}
    period_ms, slow_ms = 1000 / config.camera.fps, figures["stages_ms"]["total"]["p95"]
    checks = {
        f"95% of frames take under the camera's {period_ms:.1f} ms": slow_ms < period_ms,
        "the network's output held no NaN": not figures["bad_rows"],
    }
    for settings, name in zip(config.detector, figures["backend"].split("; "), strict=True):
        if settings.backend == "auto":  # one that was asked for by name has started, or we would not be here
            claim = f"{settings.model or 'the bundled detector'} runs on TensorRT"
            checks[claim] = name.startswith("tensorrt")
    if jetson["throttled_share"] is not None:
        checks["no clock was throttled for heat"] = not jetson["throttled_share"]
    return checks
