"""RealSense `.bag` and `.db3` recordings, frame by frame."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyrealsense2 as rs

from goosesight.core.errors import GoosesightError
from goosesight.core.units import NS_PER_S
from goosesight.sources.clip import Clip, Frames
from goosesight.sources.realsense.device_clock import Unwrapper
from goosesight.sources.realsense.framesets import Converter, Pair, Pairer

log = logging.getLogger(__name__)

POLL_MS = 50


def open_playback(path: Path) -> Clip:
    pipeline, config = rs.pipeline(), rs.config()
    config.enable_device_from_file(str(path), repeat_playback=False)
    try:
        profile = config.resolve(pipeline)
    except RuntimeError as error:
        raise _unreadable(path, error) from error
    colors = [stream for stream in profile.get_streams() if stream.stream_type() == rs.stream.color]
    if not colors:
        raise GoosesightError(f"{path}: has no colour stream; record colour as well as depth")
    playback, fps = profile.get_device().as_playback(), colors[0].fps()
    count = round(playback.get_duration().total_seconds() * fps) + 1
    return Clip(_frames(path, _pairs(pipeline, config, playback), fps), fps, count)


def _frames(path: Path, pairs: Iterator[Pair], fps: int) -> Frames:
    converter, unwrapper, unmatched = Converter(), Unwrapper(), 0
    try:
        for index, pair in enumerate(pairs):
            unmatched += not pair.matched
            yield converter.frame(pair, index, unwrapper.elapsed_ns(pair.color.timestamp, NS_PER_S // fps))
    except RuntimeError as error:
        raise _unreadable(path, error) from error
    if unmatched:
        log.warning("%s: %d frames have no depth from the same instant", path, unmatched)


def _pairs(pipeline: Any, config: Any, playback: Any) -> Iterator[Pair]:
    """Every colour image. A file with only one is a snapshot of a still scene, and any depth in it serves."""
    pairer, held, count = Pairer(), list[Pair](), 0
    for frameset in _framesets(pipeline, config, playback):
        ready = pairer.push(frameset)
        held, count = held + ready, count + len(ready)
        if count > 1:
            yield from held
            held = []
    held += pairer.flush()
    if count <= 1 and len(held) == 1:
        held = [replace(held[0], matched=bool(held[0].frameset.get_depth_frame()))]
    yield from held


def _framesets(pipeline: Any, config: Any, playback: Any) -> Iterator[Any]:
    # Paused until every sensor has started, or the first frames race past those that have not.
    playback.set_real_time(False)
    playback.pause()
    pipeline.start(config)
    try:
        playback.resume()
        while True:
            ended = playback.current_status() == rs.playback_status.stopped
            arrived, frameset = pipeline.try_wait_for_frames(POLL_MS)
            if arrived:
                yield frameset
            elif ended:
                return
    finally:
        pipeline.stop()


def _unreadable(path: Path, error: RuntimeError) -> GoosesightError:
    return GoosesightError(
        f"{path}: is cut off or is not a RealSense recording ({' '.join(str(error).split())})"
    )
