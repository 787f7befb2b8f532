"""`goosesight listen`."""

import logging
import math
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from goosesight.cli import options
from goosesight.core.result import Target
from goosesight.mavlink import Report, TargetReceiver
from goosesight.mavlink.codec import PAYLOAD_TYPE
from goosesight.mavlink.wire import MISSION
from goosesight.output.jsonl import write_line
from goosesight.runtime.outputs import open_lines

log = logging.getLogger(__name__)

POLL_S = 0.1


@click.command()
@click.argument("url", type=options.url)
@options.jsonl
@click.option("--duration", type=options.Number(0), default=math.inf, help="Stop after this many seconds.")
@click.option("--system", type=click.IntRange(1, 254), default=1, show_default=True, help="The vehicle's id.")
@click.option(
    "--component", type=click.IntRange(2, 255), default=MISSION, show_default=True, help="Our own id."
)
@click.option("--payload-type", type=click.IntRange(32768, 65535), default=PAYLOAD_TYPE, show_default=True)
def listen(
    url: str, jsonl: Path | None, duration: float, system: int, component: int, payload_type: int
) -> None:
    """Print the targets that arrive at URL, such as udpin:127.0.0.1:14550, until Ctrl-C."""
    with suppress(KeyboardInterrupt), ExitStack() as opened:
        receiver = opened.enter_context(TargetReceiver(url, system, component, payload_type))
        lines = opened.enter_context(open_lines(jsonl)) if jsonl else None
        log.info("listening on %s", url)
        end_s, heard = time.monotonic() + duration, False
        while time.monotonic() < end_s:
            if report := receiver.receive(POLL_S):
                heard = report.status.health != "blind"
                if lines:
                    write_line(lines, _line(report))
                if jsonl != options.STANDARD_OUTPUT:
                    click.echo(_text(report))
            elif heard and (status := receiver.status()) and status.health == "blind":
                heard = False
                log.warning("the service has gone silent, which counts as blind")


def _line(report: Report) -> dict[str, Any]:
    status = report.status
    head = {"frame": status.frame, "t_s": status.exposure_us / 1e6}
    return head | vars(status) | {"faults": status.faults.names, "targets": report.targets}


def _text(report: Report) -> str:
    status = report.status
    causes = f" ({', '.join(status.faults.names)})" if status.faults else ""
    clearance = "" if status.clearance_m is None else f", clearance {status.clearance_m:.2f} m"
    head = (
        f"frame {status.frame}: {status.health}{causes}, {len(report.targets)} of {status.seen} targets, "
        f"latency {status.latency_s * 1000:.0f} ms{clearance}"
    )
    return "\n".join([head, *map(_target_text, report.targets)])


def _target_text(target: Target) -> str:
    where = "position unknown"
    if vector := target.position_m or target.bearing:
        numbers = " ".join(f"{value:7.2f}" for value in vector)
        where = (
            f"{target.reference} {numbers} m"
            if target.position_m
            else f"{target.reference} {numbers} bearing"
        )
    sigma = f" +-{max(target.sigma_m):.2f}, by {target.range_source}" if target.sigma_m else ""
    speed = f", {math.hypot(*target.velocity_m_s):.1f} m/s" if target.velocity_m_s else ""
    flags = {
        "KEEP CLEAR": target.role == "keep_clear",
        "airborne": target.airborne,
        "coasting": target.coasting,
        "followed": target.followed,
    }
    notes = "".join(f", {name}" for name, raised in flags.items() if raised)
    return f"  {target.id:4d} {target.label:6s} {target.confidence:.2f}  {where}{sigma}{speed}{notes}"
