"""`goosesight demo`: a simulated sortie through the real detector, MAVLink codec and mission."""

from dataclasses import replace
from pathlib import Path

import click

from goosesight.cli import options
from goosesight.config import Config
from goosesight_tools.sim.debrief import fly_sortie, summary
from goosesight_tools.sim.sortie import USUAL_SORTIE, Sortie


@click.command()
@options.configured
@click.option(
    "--video", type=options.PATH, default="demo.mp4", show_default=True, help="Its map goes beside it."
)
@options.record
@click.option("--seed", type=click.IntRange(0, 2**63), default=3, show_default=True, help="Another scene.")
@click.option(
    "--duration",
    type=options.Number(0.1, 1200),
    default=70.0,
    show_default=True,
    help="Seconds, at most.",
)
def demo(config: Config, video: Path, record: Path | None, seed: int, duration: float) -> None:
    """Search a simulated lawn, move its geese on, and keep clear of a walker and a dog."""
    chart = video.with_name(f"{video.stem}-map.png")
    sortie = Sortie(replace(USUAL_SORTIE, seed=seed, duration_s=duration), config)
    lines = summary(fly_sortie(sortie, video, chart, record=record))
    click.echo("\n  ".join(["\nBy the simulator's truth:", *lines]))
    click.echo(f"\nThe video is {video}, and the map {chart}")
