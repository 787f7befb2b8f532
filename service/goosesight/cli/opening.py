"""What the commands that read a recording share: poses from another file, and a flight's own config."""

from dataclasses import dataclass, replace
from pathlib import Path

import click
import msgspec

from goosesight.cli import options
from goosesight.config import TABLES, Config
from goosesight.core.errors import GoosesightError
from goosesight.core.units import to_ns
from goosesight.mavlink.tlog import TlogPoses
from goosesight.runtime.source import Pace, Source, clip_source
from goosesight.sources.clip import Clip, PoseLookup
from goosesight.sources.flight import Flight
from goosesight.sources.open import open_clip
from goosesight.sources.poses_csv import read_poses

DETECTOR_OPTIONS = ("config_path", "model", "target", "min_score", "backend")

poses = click.option(
    "--poses", type=options.PATH, help="A poses.csv or a .tlog, in place of the source's own."
)
poses_offset = click.option(
    "--poses-offset",
    type=options.Number(-4e9, 4e9),
    metavar="SECONDS",
    help="The time in --poses of the first frame; a .tlog counts from its first message.",
)


def pose_lookup(path: Path | None, offset_s: float | None, system: int) -> PoseLookup | None:
    """What --poses and --poses-offset ask for. Ask it for times in rising order."""
    if path is None:
        if offset_s is not None:
            raise click.UsageError("--poses-offset needs --poses")
        return None
    if path.suffix.lower() == ".tlog":
        return TlogPoses(path, offset_s or 0.0, system).at
    history = read_poses(path)
    return lambda time_ns: history.at(time_ns + to_ns(offset_s or 0.0))


def open_flight(source: Path, intrinsics: Path | None) -> Flight | None:
    """None for every other kind of source, which `open_clip` opens or refuses."""
    return Flight(source) if source.suffix.lower() == ".mcap" and not intrinsics else None


@dataclass(frozen=True)
class Opened:
    """A source, ready for the loop. A flight gives its own steps, unless options ask for others."""

    config: Config
    clip: Clip
    flight: Flight | None
    rerun: bool

    @classmethod
    def of(cls, config: Config, path: Path, with_pixels: bool = True) -> "Opened":
        given = click.get_current_context().params
        if (flight := open_flight(path, given["intrinsics"])) is None:
            clip = open_clip(path, given["intrinsics"])
            if clip.frame_count == 1:  # which leaves no time for a sweep
                whole = (msgspec.structs.replace(one, tiles=False, budget_ms=None) for one in config.detector)
                config = msgspec.structs.replace(config, detector=tuple(whole))
            return cls(config, clip, None, True)
        rerun = any(given.get(name) for name in (*DETECTOR_OPTIONS, "poses", "rerun"))
        config = config if given["config_path"] else as_flown(config, flight, path)
        return cls(config, flight.clip(rerun, rerun or with_pixels), flight, rerun)

    def source(
        self, name: Path, pace: Pace = "fast", newest_only: bool = False, poses: PoseLookup | None = None
    ) -> Source:
        source = clip_source(self.clip, name, pace, newest_only, poses)
        return replace(source, steps=self.flight.step) if self.flight and not self.rerun else source


def as_flown(config: Config, flight: Flight, path: Path) -> Config:
    """The flight's camera and tracking. Its models are not opened: a recording may come from anywhere."""
    try:
        flown = msgspec.json.decode(flight.about["config"])
        camera, tracking = (msgspec.convert(flown[table], TABLES[table]) for table in ("camera", "tracking"))
    except (msgspec.MsgspecError, KeyError) as error:
        raise GoosesightError(
            f"{path}: its config cannot be read ({error}); give one with --config"
        ) from error
    return msgspec.structs.replace(config, camera=camera, tracking=tracking)
