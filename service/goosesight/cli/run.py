"""`goosesight run`."""

import logging
import re
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from goosesight.cli import options
from goosesight.config import Config
from goosesight.recording.shelf import Shelf
from goosesight.runtime import systemd
from goosesight.runtime.log_limit import LogLimit
from goosesight.runtime.loop import Loop
from goosesight.runtime.outputs import Outputs
from goosesight.runtime.source import Source, camera_source

Address = tuple[str, int]
LOOPBACK, PREVIEW_PORT = "127.0.0.1", 8080


def _address(_context: click.Context, _option: click.Parameter, text: str | None) -> Address | None:
    if text is None:
        return None
    found = re.fullmatch(r"(?:\[([\da-fA-F:]+)\]:|([\w.-]*):)?(\d{1,5})", text, re.ASCII)
    if not found or int(found[3]) > 65535:
        raise click.BadParameter(f"{text!r} is not PORT or HOST:PORT, such as 0.0.0.0:{PREVIEW_PORT}")
    return found[1] or found[2] or LOOPBACK, int(found[3])


preview_option = click.option(
    "--preview",
    is_flag=False,
    flag_value=str(PREVIEW_PORT),
    callback=_address,
    metavar="[[HOST:]PORT]",
    help=f"Serve a live, read-only page; on {LOOPBACK}:{PREVIEW_PORT} unless told otherwise.",
)


@click.command()
@options.configured
@options.mavlink
@options.jsonl
@options.video
@options.record
@preview_option
def run(
    config: Config,
    mavlink: tuple[str, ...],
    jsonl: Path | None,
    video: Path | None,
    record: Path | None,
    preview: Address | None,
) -> None:
    """Find targets with the RealSense camera and send them over MAVLink, until Ctrl-C or SIGTERM.

    --mavlink replaces the config's links. Without --record, flights are recorded while the vehicle is armed.
    """
    outputs = Outputs(jsonl, video, config.camera.fps)
    shelf = Shelf(config.recorder, record) if record or config.recorder.when != "never" else None
    config = config.with_links(*mavlink) if mavlink else config
    serve(config, camera_source(config.camera), outputs, shelf, preview)


def serve(
    config: Config, source: Source, outputs: Outputs, shelf: Shelf | None, preview: Address | None = None
) -> None:
    """Being told to stop is how a service ends, so it is no failure."""
    for handler in logging.root.handlers:
        handler.addFilter(LogLimit())
    with suppress(KeyboardInterrupt), ExitStack() as opened:
        screen = None
        if preview:
            from goosesight.runtime.preview.server import serving

            screen = opened.enter_context(serving(preview, source.faults))
        with systemd.starting():
            loop = opened.enter_context(Loop(config, source, shelf))
        with suppress(KeyboardInterrupt):
            for outcome in outputs.follow(loop):
                if screen:
                    screen.show(outcome)
        outputs.log_summary(loop.dropped)
