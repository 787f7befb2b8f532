"""`goosesight replay`."""

import logging
from pathlib import Path

import click
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from goosesight.cli import options
from goosesight.config import Config
from goosesight.core.units import to_ns
from goosesight.mavlink.tlog import TlogPoses
from goosesight.runtime.loop import Loop
from goosesight.runtime.outputs import Outputs
from goosesight.runtime.source import PoseLookup, clip_source
from goosesight.sources.open import open_clip
from goosesight.sources.poses_csv import read_poses

log = logging.getLogger(__name__)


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
    realtime: bool,
    drop_late: bool,
) -> None:
    """Run SOURCE through the service: a RealSense .bag or .db3, a folder, a video or a picture.

    Targets go only to --mavlink, never to the config's links: those may lead to an aircraft.
    """
    if poses_offset is not None and poses is None:
        raise click.UsageError("--poses-offset needs --poses")
    lookup = _pose_lookup(poses, poses_offset or 0.0, config.mavlink.system) if poses else None
    clip = open_clip(source, intrinsics)
    feed = clip_source(clip, source, "realtime" if realtime or drop_late else "fast", drop_late, lookup)
    outputs = Outputs(jsonl, video, clip.fps)
    posed = False
    with Loop(config.with_links(*mavlink), feed) as loop, logging_redirect_tqdm():
        for outcome in tqdm(
            outputs.follow(loop), total=clip.frame_count, unit="frame", leave=False, disable=None
        ):
            posed |= outcome.result.pose is not None
        outputs.log_summary(loop.dropped, clip.skipped.count)
    if feed.poses and config.camera.mount and outcome.frame.lens and not posed:
        log.warning("no frame had a pose; check that the poses' times, with any offset, cover the frames'")


def _pose_lookup(path: Path, offset_s: float, system: int) -> PoseLookup:
    if path.suffix.lower() == ".tlog":
        return TlogPoses(path, offset_s, system).at
    history = read_poses(path)
    return lambda time_ns: history.at(time_ns + to_ns(offset_s))
