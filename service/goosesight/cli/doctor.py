"""`goosesight doctor`."""

import itertools
import logging
import textwrap

import click

from goosesight.cli import options
from goosesight.config import Config
from goosesight.runtime.checks import look_over
from goosesight.runtime.preflight import try_out

COLORS = {"pass": "green", "warn": "yellow", "fail": "red"}
INDENT, WIDTH = " " * 19, 110


@click.command()
@options.configured
@options.mavlink
@click.option(
    "--seconds", type=options.Number(0.2, 600), default=2.0, show_default=True, help="For each rate."
)
def doctor(config: Config, mavlink: tuple[str, ...], seconds: float) -> None:
    """Check the camera, the detector, the autopilot and the machine. The status is 1 if any check fails.

    Stop the service first: it holds the camera.
    """
    for name in ("runtime", "sources", "mavlink"):  # what they would log is among the findings
        logging.getLogger(f"goosesight.{name}").setLevel(logging.ERROR)
    config, verdicts = config.with_links(*mavlink) if mavlink else config, list[str]()
    for check in itertools.chain(try_out(config, seconds), look_over(config)):
        verdicts.append(check.verdict)
        finding = f"\n{INDENT}".join(
            textwrap.wrap(check.finding, WIDTH - len(INDENT), break_long_words=False)
        )
        click.echo(f"{click.style(check.verdict, COLORS[check.verdict])}  {check.name:13}{finding}")
        if check.mend:
            click.echo(f"{INDENT}-> {check.mend}")
    click.echo(f"\n{', '.join(f'{verdicts.count(verdict)} {verdict}' for verdict in COLORS)}")
    raise click.exceptions.Exit(int("fail" in verdicts))
