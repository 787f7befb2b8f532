"""`goosesight mission`. To write a mission of your own, start from this loop."""

import cmath
import logging
import math
import time
from contextlib import suppress
from pathlib import Path

import click

from goosesight.cli import options
from goosesight.config import load_config
from goosesight.core.errors import ConfigError
from goosesight.core.units import NS_PER_S
from goosesight.mavlink import TargetReceiver
from goosesight.mission.mission import TICK_NS, Mission
from goosesight.mission.situation import Setpoint

log = logging.getLogger(__name__)

PATIENCE_TICKS = 30  # before it says what it is waiting for
PRINTED_TICKS = 10


@click.command()
@click.option("--config", "config_path", type=options.PATH, help="A TOML file; see docs/mission.md.")
@click.option("--mavlink", type=options.url, help="The link, in place of the config's mission.url.")
@click.option("--dry-run", is_flag=True, help="Print the decisions, and send the aircraft nothing.")
def mission(config_path: Path | None, mavlink: str | None, dry_run: bool) -> None:
    """Steer an ArduCopter to move geese on, while the operator's RC switch is on. Ctrl-C stops it."""
    config = load_config(config_path)
    if not config.mission.fence and not dry_run:
        raise ConfigError(
            f"{config_path or 'the config'}: has no mission.fence; list the field's corners there, "
            "each [latitude, longitude], or try --dry-run"
        )
    url, link = mavlink or config.mission.url, config.mavlink
    pilot = Mission(config.mission, link, dry_run)
    with (
        suppress(KeyboardInterrupt),
        TargetReceiver(url, link.system, payload_type=link.payload_type) as receiver,
    ):
        log.info("mission: on %s%s", url, ", as a dry run" * dry_run)
        with suppress(KeyboardInterrupt):
            _fly(pilot, receiver, dry_run)
        pilot.stop()
        _fly(pilot, receiver, dry_run)


def _fly(pilot: Mission, receiver: TargetReceiver, dry_run: bool) -> None:
    said, ticks = None, 0
    while not pilot.stopped:
        time.sleep((TICK_NS - time.monotonic_ns() % TICK_NS) / NS_PER_S)
        for arrival_ns, message in receiver.messages():
            pilot.hear(message, arrival_ns)
        state, ticks = pilot.plan.state, ticks + 1
        receiver.send(*pilot.tick(receiver.status(), receiver.targets(), time.monotonic_ns()))
        if dry_run and (pilot.plan.state != state or (pilot.setpoint and not ticks % PRINTED_TICKS)):
            click.echo(f"{pilot.plan.state}, {pilot.plan.reason}{_would(pilot.setpoint)}")
        if not ticks % PATIENCE_TICKS and pilot.awaited != said and (said := pilot.awaited):
            log.info("mission: not ready: %s", said)


def _would(setpoint: Setpoint | None) -> str:
    if setpoint is None:
        return ""
    speed_m_s, bearing_rad = cmath.polar(setpoint.velocity_m_s)
    way = (
        f"fly {speed_m_s:.1f} m/s towards {math.degrees(bearing_rad) % 360:.0f} deg" if speed_m_s else "hover"
    )
    return f": would {way}, climbing {setpoint.climb_m_s:+.1f} m/s"
