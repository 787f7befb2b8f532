"""`goosesight calibrate`."""

import importlib.util
import itertools
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import click
import msgspec
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from goosesight.cli import opening, options
from goosesight.config import Config
from goosesight.core.detections import Detections
from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Frame
from goosesight.runtime.detectors import Detectors
from goosesight.runtime.outputs import open_lines
from goosesight.runtime.source import Source, clip_source
from goosesight.sources.flight import Flight
from goosesight.sources.open import open_clip
from goosesight_tools.calibrate.marker import SIZE_ADVICE, write_marker
from goosesight_tools.calibrate.outcome import Outcome
from goosesight_tools.calibrate.solve import solve
from goosesight_tools.calibrate.survey import KINDS, PoseSampler, Survey, Undetermined, stretch, take_survey

log = logging.getLogger(__name__)

MAX_DURATION_S = 120


@click.command()
@click.argument("source", type=options.PATH, required=False)
@options.configured
@options.intrinsics
@opening.poses
@opening.poses_offset
@click.option(
    "--use", type=click.Choice(KINDS), multiple=True, help="Only these still things; may be repeated."
)
@click.option("--start", type=options.Number(0, 1e6), default=0.0, help="Seconds to pass over.")
@click.option(
    "--duration",
    type=options.Number(2, MAX_DURATION_S),
    default=60.0,
    show_default=True,
    help="Seconds to use.",
)
@click.option("--json", type=options.PATH, help="Write the result as JSON; - is standard output.")
@click.option(
    "--picture", type=options.PATH, help="The before-and-after PNG. [default: a new calibration.png]"
)
@click.option("--marker", type=options.PATH, help="Write a marker to print to this new PNG, and stop.")
def calibrate(
    config: Config,
    source: Path | None,
    intrinsics: Path | None,
    poses: Path | None,
    poses_offset: float | None,
    use: tuple[str, ...],
    start: float,
    duration: float,
    json: Path | None,
    picture: Path | None,
    marker: Path | None,
) -> None:
    """Fit mount_rpy_deg and delay_ms from SOURCE, a recording with poses over still things.

    Those may be an ArUco marker, the ground's own texture, or whatever the detector sees. Fly to each
    side and in and out while swinging the nose, for 12 s or more; see docs/calibration.md.
    """
    if marker and not source:
        write_marker(marker)
        log.info("%s: written. %s", marker, SIZE_ADVICE)
        return
    if marker or not source:
        raise click.UsageError("give either a recording to fit, or --marker FILE.png to make a marker")
    given = click.get_current_context().params
    _check_picture(picture, [source, intrinsics, poses, json, given["config_path"]])
    lookup = opening.pose_lookup(poses, poses_offset, config.mavlink.system)
    if (flight := opening.open_flight(source, intrinsics)) and not given["config_path"]:
        config = opening.as_flown(config, flight, source)
    clip = flight.clip(for_detecting=False) if flight else open_clip(source, intrinsics)
    try:
        feed = clip_source(clip, source, poses=lookup)
        with closing(clip.frames), logging_redirect_tqdm():
            frames = tqdm(feed.frames, total=clip.frame_count, unit="frame", leave=False, disable=None)
            survey = _survey(stretch(frames, start, duration), feed, flight, config, use or _kinds(config))
        answer = solve(survey, config)
    except Undetermined as error:
        raise GoosesightError(f"{source}: {error}") from error
    outcome = Outcome.of(answer, survey.trajectory, config.camera)
    _tell(outcome, json)
    if poses:
        log.warning("%s: any error in its timing is in delay_ms, and would not be there in flight", poses)
    if picture := picture or _new_picture(source, json):
        from goosesight_tools.calibrate.picture import write_picture

        write_picture(picture, answer, outcome, survey.trajectory, config.camera)
        log.info("%s: shows the scatter before and after", picture)


def _kinds(config: Config) -> tuple[str, ...]:
    """Whoever names a model or a class has still things of that kind in mind."""
    chosen = any(detector.model or detector.target for detector in config.detector)
    return ("marker", "detector", "ground") if chosen else KINDS


def _survey(
    frames: Iterable[Frame], feed: Source, flight: Flight | None, config: Config, kinds: Sequence[str]
) -> Survey:
    if feed.poses is None:
        raise Undetermined("has no poses; add a poses.csv, or give one or a .tlog with --poses")
    given = click.get_current_context().params
    sampler = PoseSampler(
        feed.poses, int(flight.about["delay_ns"]) if flight and not given["poses"] else None
    )
    # A flight's own boxes serve, unless another detector is asked for and there are pictures to run it on.
    rerun = any(given[name] for name in opening.DETECTOR_OPTIONS)
    recorded = flight if flight and (flight.without_pictures or not rerun) else None
    needed = config.detector if "detector" in kinds and not recorded else ()
    with Detectors(needed, feed.picture_size) as detectors:

        def detect(frame: Frame) -> Sequence[Detections]:
            if recorded:
                return [
                    one.detections() for one in recorded.step(frame.index).detections if one.follows is None
                ]
            return [look.detections for look in detectors.detect(frame)] if frame.has_pixels else ()

        return take_survey(frames, sampler, kinds, detect)


def _tell(outcome: Outcome, json: Path | None) -> None:
    click.echo(outcome.text(), err=json == options.STANDARD_OUTPUT)
    if not outcome.within_tolerance:
        log.warning("that is less sure than 0.5 degrees and 10 ms; a longer, wider flight will narrow it")
    if json:
        with open_lines(json) as file:
            file.write(msgspec.json.format(msgspec.json.encode(outcome)) + b"\n")


def _check_picture(picture: Path | None, others: Iterable[Path | None]) -> None:
    if picture and picture.suffix.lower() != ".png":
        raise GoosesightError(f"{picture}: the picture is a PNG; end its name with .png")
    options.check_outputs([picture] if picture else [], others)


def _new_picture(source: Path, json: Path | None) -> Path | None:
    """A name that is free, beside the JSON or else here; but never where it would become a frame."""
    folder = json.parent if json else Path()
    if folder.resolve().is_relative_to(source.resolve()):
        folder = source.resolve().parent
    if not importlib.util.find_spec("matplotlib"):
        log.warning('the picture needs matplotlib; in the checkout, run pip install ".[tools]"')
    elif not os.access(folder, os.W_OK):
        log.warning(
            "%s: cannot be written, so there is no picture; name one with --picture", folder.resolve()
        )
    else:
        names = (f"calibration{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
        return next(folder / name for name in names if not os.path.lexists(folder / name))
    return None
