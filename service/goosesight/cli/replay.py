"""`goosesight replay`."""

import logging
from dataclasses import replace
from pathlib import Path

import click
import msgspec
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from goosesight.cli import options
from goosesight.config import TABLES, Config
from goosesight.core.errors import GoosesightError
from goosesight.core.units import NS_PER_S, to_ns
from goosesight.mavlink.station import STALL_NS
from goosesight.mavlink.tlog import TlogPoses
from goosesight.output.difference import Difference
from goosesight.recording.shelf import Shelf
from goosesight.runtime.loop import Loop
from goosesight.runtime.outputs import Outputs
from goosesight.runtime.source import clip_source
from goosesight.sources.clip import PoseLookup
from goosesight.sources.flight import Flight
from goosesight.sources.open import open_clip
from goosesight.sources.poses_csv import read_poses

log = logging.getLogger(__name__)

RERUN_OPTIONS = ("config_path", "model", "target", "min_score", "backend", "poses")


@click.command()
@click.argument("source", type=options.PATH)
@options.configured
@options.intrinsics
@click.option("--poses", type=options.PATH, help="A poses.csv or a .tlog, in place of the source's own.")
@click.option(
    "--poses-offset",
    type=options.Number(-4e9, 4e9),
    metavar="SECONDS",
    help="The time in --poses of the first frame; a .tlog counts from its first message.",
)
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
    if poses_offset is not None and poses is None:
        raise click.UsageError("--poses-offset needs --poses")
    lookup = _pose_lookup(poses, poses_offset or 0.0, config.mavlink.system) if poses else None
    given = click.get_current_context().params
    flight = Flight(source) if source.suffix.lower() == ".mcap" and not intrinsics else None
    rerun = rerun or any(given[name] for name in RERUN_OPTIONS)
    if flight and not given["config_path"]:
        config = _as_flown(config, flight, source)
    clip = flight.clip(rerun, rerun or bool(video or record)) if flight else open_clip(source, intrinsics)
    if flight and not flight.has_frames():
        log.info("%s: holds MAVLink and health, but the camera gave no frames", source)
        return
    feed = clip_source(clip, source, "realtime" if realtime or drop_late else "fast", drop_late, lookup)
    feed = replace(feed, steps=flight.step) if flight and not rerun else feed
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
        _log_difference(difference, flight, rerun)
    elif feed.poses and config.camera.mount and outcome.frame.lens and not posed:
        log.warning("no frame had a pose; check that the poses' times, with any offset, cover the frames'")
    if loop.recorder and (loop.recorder.fault or loop.recorder.dropped_steps):
        raise GoosesightError(f"{record}: is incomplete, for the reason above")


def _as_flown(config: Config, flight: Flight, path: Path) -> Config:
    """The flight's camera and tracking. Its models are not opened: a recording may come from anywhere."""
    try:
        flown = msgspec.json.decode(flight.about["config"])
        camera, tracking = (msgspec.convert(flown[table], TABLES[table]) for table in ("camera", "tracking"))
    except (msgspec.MsgspecError, KeyError) as error:
        raise GoosesightError(
            f"{path}: its config cannot be read ({error}); give one with --config"
        ) from error
    return msgspec.structs.replace(config, camera=camera, tracking=tracking)


def _log_difference(difference: Difference, flight: Flight, rerun: bool) -> None:
    if rerun and flight.without_pictures:
        log.info("%d frames were recorded without pictures, and are left out", flight.without_pictures)
    if flight.longest_pause[0] > STALL_NS / NS_PER_S:
        log.warning("no frames for %.1f s before frame %d: blind, or not recording", *flight.longest_pause)
    for line in difference.lines():
        log.info("%s", line)


def _pose_lookup(path: Path, offset_s: float, system: int) -> PoseLookup:
    if path.suffix.lower() == ".tlog":
        return TlogPoses(path, offset_s, system).at
    history = read_poses(path)
    return lambda time_ns: history.at(time_ns + to_ns(offset_s))
