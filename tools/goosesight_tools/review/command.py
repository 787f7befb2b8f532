"""The command line of `goosesight review`."""

from collections import Counter
from pathlib import Path

import click
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from goosesight.cli import options
from goosesight.cli.opening import Opened
from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.runtime.loop import Loop
from goosesight_tools.datasets.outputs import check_fresh_folder, make_folder
from goosesight_tools.review.cases import REASONS, Case, Cases
from goosesight_tools.review.folder import flight_name, write_review
from goosesight_tools.review.frames import Frames
from goosesight_tools.review.sightings import Sightings

NEW_FOLDER = "name a new folder: `model train` can read several reviews together"


@click.command()
@click.argument("source", type=options.PATH)
@click.option("--out", "-o", required=True, type=options.PATH, help="A new folder for crops and frames.")
@options.configured
@options.intrinsics
@click.option("--rerun", is_flag=True, help="Run the detectors again on a flight recording's pictures.")
@click.option("--max-crops", type=click.IntRange(0, 2000), default=200, help="Default: 200.")
@click.option("--max-frames", type=click.IntRange(0, 2000), default=50, help="Default: 50.")
def review(
    config: Config,
    source: Path,
    out: Path,
    intrinsics: Path | None,
    rerun: bool,
    max_crops: int,
    max_frames: int,
) -> None:
    """Pick the hard cases of SOURCE: crops to sort, and frames with model-labelled boxes to correct.

    SOURCE is whatever `replay` takes. To see near misses too, lower --min-score.
    """
    check_fresh_folder(out, NEW_FOLDER)
    opened = Opened.of(config, source)
    cases, frames, flight = Cases(max_crops), Frames(max_frames), None
    with Loop(opened.config.with_links(), opened.source(source)) as loop, logging_redirect_tqdm():
        make_folder(out)
        for outcome in tqdm(loop, total=opened.clip.frame_count, unit="frame", leave=False, disable=None):
            cases.add(seen := Sightings.of(outcome))
            frames.add(seen)
            if flight is None and seen.bgr is not None:
                flight = flight_name(source, seen.bgr.tobytes())
    if flight is None:
        raise GoosesightError(f"{source}: holds no pictures; record with a `picture_rate_hz` above 0")
    chosen, picked = cases.chosen(), frames.chosen()
    check_fresh_folder(out, NEW_FOLDER)  # minutes have passed
    write_review(out, flight, chosen, picked)
    click.echo(_summary(out, cases.count, chosen, len(picked)))


def _summary(out: Path, count: int, chosen: list[Case], frames: int) -> str:
    if not count:
        return f"{out}: nothing was detected, so there is nothing to review; try a lower --min-score"
    reasons = Counter(case.reason for case in chosen)
    kinds = ", ".join(f"{reasons[reason]} {reason}" for reason in REASONS if reasons[reason]) or "none"
    return (
        f"{out / 'crops'}: {len(chosen)} of {count} tracks and blips to sort ({kinds})\n"
        f"{out / 'annotations.json'}: {frames} frames; their boxes are model-labelled, so correct them"
    )
