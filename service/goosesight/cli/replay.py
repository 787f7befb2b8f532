"""`goosesight replay`."""

import logging
from pathlib import Path

import click
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from goosesight.cli import opening, options
from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.core.units import NS_PER_S
from goosesight.mavlink.station import STALL_NS
from goosesight.output.difference import Difference
from goosesight.recording.shelf import Shelf
from goosesight.runtime.loop import Loop
from goosesight.runtime.outputs import Outputs
from goosesight.sources.flight import Flight

log = logging.getLogger(__name__)


@click.command()
@click.argument("source", type=options.PATH)
@options.configured
@options.intrinsics
@opening.poses
@opening.poses_offset
@options.mavlink
@options.jsonl
@options.video
@options.record
@click.option("--rerun", is_flag=True, help="Run the detectors again on a flight recording's pictures.")
@click.option("--realtime", is_flag=True, help="Play at the recorded pace, not as fast as possible.")
@click.option("--drop-late", is_flag=True, help="As --realtime, and drop frames as the live service would.")
def replay(
    config: Config,
    source: Path,
    intrinsics: Path | None,
    poses: Path | None,
    poses_offset: float | None,
    mavlink: tuple[str, ...],
    jsonl: Path | None,
    video: Path | None,
    record: Path | None,
    rerun: bool,
    realtime: bool,
    drop_late: bool,
) -> None:
    """Run SOURCE through the service: a flight's .mcap, a .bag or .db3, a folder, a video or a picture.

    Targets go only to --mavlink, never to the config's links: those may lead to an aircraft.
    """
    lookup = opening.pose_lookup(poses, poses_offset, config.mavlink.system)
    opened = opening.Opened.of(config, source, with_pixels=bool(video or record))
    config, clip, flight = opened.config, opened.clip, opened.flight
    if flight and not flight.has_frames():
        log.info("%s: holds MAVLink and health, but the camera gave no frames", source)
        return
    feed = opened.source(source, "realtime" if realtime or drop_late else "fast", drop_late, lookup)
    outputs, shelf = Outputs(jsonl, video, clip.fps), Shelf(config.recorder, record) if record else None
    posed, difference = False, Difference()
    with Loop(config.with_links(*mavlink), feed, shelf) as loop, logging_redirect_tqdm():
        for outcome in tqdm(
            outputs.follow(loop), total=clip.frame_count, unit="frame", leave=False, disable=None
        ):
            posed |= (result := outcome.result).pose is not None
            if flight:
                difference.add(result.frame, flight.targets(result.frame), result.targets)
        outputs.log_summary(loop.dropped, clip.skipped.count)
    if flight:
        _log_difference(difference, flight, opened.rerun)
    elif feed.poses and config.camera.mount and outcome.frame.lens and not posed:
        log.warning("no frame had a pose; check that the poses' times, with any offset, cover the frames'")
    if loop.recorder and (loop.recorder.fault or loop.recorder.dropped_steps):
        raise GoosesightError(f"{record}: is incomplete, for the reason above")


def _log_difference(difference: Difference, flight: Flight, rerun: bool) -> None:
    if rerun and flight.without_pictures:
        log.info("%d frames were recorded without pictures, and are left out", flight.without_pictures)
    if flight.longest_pause[0] > STALL_NS / NS_PER_S:
        log.warning("no frames for %.1f s before frame %d: blind, or not recording", *flight.longest_pause)
    for line in difference.lines():
        log.info("%s", line)
