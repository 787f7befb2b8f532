"""`goosesight sim`."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from goosesight.cli import options
from goosesight.cli.run import Address, preview_option, serve
from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.core.pose import Mount
from goosesight.core.units import Vector3
from goosesight.recording.shelf import Shelf
from goosesight.runtime.outputs import Outputs, open_lines
from goosesight_tools.sim.debrief import fly_sortie, summary
from goosesight_tools.sim.field import SITES
from goosesight_tools.sim.folder import write_folder
from goosesight_tools.sim.live import LiveSimulation
from goosesight_tools.sim.scenario import FLIGHTS, Scenario
from goosesight_tools.sim.simulation import Simulation
from goosesight_tools.sim.sortie import USUAL_SORTIE, Sortie

log = logging.getLogger(__name__)

USUAL = Scenario()
SERVICE = {"config_path", "model", "target", "min_score", "backend", "jsonl", "video", "record"}
LIVE = {"mavlink", "preview"}
SORTIE = {"json", "chart", "site"}
SCRIPT = {"goose_speed_m_s", "takeoffs", "flight", "slant_range_m", "yaw_rate_deg_s", "pose_rate_hz"}
NOT_FOR = {"a folder": SERVICE | SORTIE | LIVE, "--live": SORTIE, "--mission": SCRIPT | LIVE}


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
@click.option("--live", is_flag=True, help="Be the service's camera and autopilot, in real time.")
@click.option(
    "--mission", is_flag=True, help="Let the mission fly a sortie, by default at 10 fps for up to 400 s."
)
@click.option("--site", type=click.Choice(SITES), default="lawn", show_default=True, help="Of the sortie.")
@click.option("--json", type=options.PATH, help="Write the sortie's verdict; - is standard output.")
@click.option("--map", "chart", type=options.PATH, help="Draw the sortie in this .png file.")
@options.configured
@options.mavlink
@options.jsonl
@options.video
@options.record
@preview_option
def sim(config: Config, out: Path | None, live: bool, mission: bool, mount: Vector3, **others: Any) -> None:
    """Write a simulated flight to the folder OUT, feed the service with --live, or fly a --mission."""
    if live + mission + (out is not None) != 1:
        raise click.UsageError("give one of: a folder to write, --live, or --mission")
    given = _given("--live" if live else "--mission" if mission else "a folder")
    fields = {name: others.pop(name) for name in list(others) if hasattr(USUAL, name)}
    try:
        changes = {name: value for name, value in fields.items() if name in given}
        scenario = replace(USUAL_SORTIE if mission else USUAL, mount=Mount(mount), **changes)
    except GoosesightError as error:
        raise click.UsageError(str(error)) from error
    if out:
        write_folder(Simulation(scenario), out)
        log.info("next: goosesight replay %s --config %s", out, out / "config.toml")
    elif live:
        _serve(scenario, config, **{name: value for name, value in others.items() if name not in SORTIE})
    else:
        del others["mavlink"], others["preview"]
        _fly(Sortie(scenario, config, others.pop("site")), **others)


def _given(use: str) -> set[str]:
    """The options on the command line, all of which must have a meaning for this use."""
    context = click.get_current_context()
    flags = {
        option.name: option.opts[0]
        for option in context.command.params
        if option.name and context.get_parameter_source(option.name) != ParameterSource.DEFAULT
    }
    for name in sorted(NOT_FOR[use].intersection(flags)):
        raise click.UsageError(f"{flags[name]} has no meaning with {use}; leave it out")
    return set(flags)


def _serve(
    scenario: Scenario,
    config: Config,
    mavlink: tuple[str, ...],
    jsonl: Path | None,
    video: Path | None,
    record: Path | None,
    preview: Address | None,
) -> None:
    outputs = Outputs(jsonl, video, scenario.fps)
    shelf = Shelf(config.recorder, record) if record else None
    with LiveSimulation(Simulation(scenario), config.mavlink.system) as flight:
        serve(
            scenario.applied_to(config).with_links(flight.url, *mavlink),
            flight.source(),
            outputs,
            shelf,
            preview,
        )


def _fly(sortie: Sortie, json: Path | None, **outputs: Path | None) -> None:
    if (chart := outputs["chart"]) and chart.suffix.lower() != ".png":
        raise click.UsageError(f"{chart}: a map's name must end in .png")
    verdict = fly_sortie(sortie, **outputs)
    for line in summary(verdict):
        log.info("%s", line)
    if json:
        with open_lines(json) as file:
            file.write(msgspec.json.format(msgspec.json.encode(verdict)) + b"\n")
