"""`goosesight sim`."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from goosesight.cli import options
from goosesight.cli.run import serve
from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.core.pose import Mount
from goosesight.core.units import Vector3
from goosesight.recording.shelf import Shelf
from goosesight.runtime.outputs import Outputs
from goosesight_tools.sim.folder import write_folder
from goosesight_tools.sim.live import LiveSimulation
from goosesight_tools.sim.scenario import FLIGHTS, Scenario
from goosesight_tools.sim.simulation import Simulation

log = logging.getLogger(__name__)

USUAL = Scenario()
LIVE_ONLY = ("config_path", "model", "target", "min_score", "backend", "mavlink", "jsonl", "video", "record")


def _field(flag: str, name: str, meaning: str, kind: Any = None) -> Callable[[Any], Any]:
    return click.option(flag, name, type=kind, default=getattr(USUAL, name), show_default=True, help=meaning)


@click.command()
@click.argument("out", type=options.PATH, required=False)
@_field("--seed", "seed", "Ground, light, animals and all noise.")
@_field("--duration", "duration_s", "Seconds.")
@_field("--fps", "fps", "Frames a second.")
@_field("--width", "width", "Pixels.")
@_field("--height", "height", "Pixels.")
@_field("--geese", "geese", "How many.")
@_field("--people", "people", "How many.")
@_field("--dogs", "dogs", "How many.")
@_field("--spacing", "spacing_m", "Metres between geese.")
@_field("--goose-speed", "goose_speed_m_s", "All walk one way at this many m/s, and do not graze.", float)
@click.option("--takeoffs", is_flag=True, help="Every other goose flies off.")
@_field("--flight", "flight", "The aircraft's path.", click.Choice(FLIGHTS))
@_field("--range", "slant_range_m", "Metres to the flock, for hover and yaw.")
@_field("--yaw-rate", "yaw_rate_deg_s", "The peak in deg/s, for yaw.")
@click.option("--mount", nargs=3, default=USUAL.mount.rpy_deg, show_default=True, help="Roll, pitch, yaw.")
@_field("--stereo-limit", "stereo_limit_m", "Metres; 0 gives no depth.")
@_field("--shutter", "shutter_ms", "Milliseconds, for the motion blur.")
@_field("--pose-rate", "pose_rate_hz", "Poses a second.")
@click.option("--pose-noise", is_flag=True, help="Report poses with an autopilot's errors.")
@_field("--delay", "delay_ms", "Milliseconds from each exposure to its stamp.")
@click.option("--live", is_flag=True, help="Feed the service in real time. The options below are for this.")
@options.configured
@options.mavlink
@options.jsonl
@options.video
@options.record
def sim(
    config: Config,
    out: Path | None,
    live: bool,
    mount: Vector3,
    mavlink: tuple[str, ...],
    jsonl: Path | None,
    video: Path | None,
    record: Path | None,
    **fields: Any,
) -> None:
    """Write a simulated flight to the folder OUT, or with --live be the service's camera and autopilot."""
    if live == (out is not None):
        raise click.UsageError("give either a folder to write, or --live")
    if not live and any(click.get_current_context().params[name] for name in LIVE_ONLY):
        raise click.UsageError("a detector, links and outputs are for --live; replay the folder to use them")
    try:
        simulation = Simulation(Scenario(mount=Mount(mount), **fields))
    except GoosesightError as error:
        raise click.UsageError(str(error)) from error
    if out:
        write_folder(simulation, out)
        log.info("next: goosesight replay %s --config %s", out, out / "config.toml")
        return
    outputs = Outputs(jsonl, video, simulation.scenario.fps)
    shelf = Shelf(config.recorder, record) if record else None
    with LiveSimulation(simulation, config.mavlink.system) as flight:
        serve(
            simulation.scenario.applied_to(config).with_links(flight.url, *mavlink),
            flight.source(),
            outputs,
            shelf,
        )
