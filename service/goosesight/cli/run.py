"""`goosesight run`."""

import logging
from collections import deque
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


@click.command()
@options.configured
@options.mavlink
@options.jsonl
@options.video
@options.record
def run(
    config: Config, mavlink: tuple[str, ...], jsonl: Path | None, video: Path | None, record: Path | None
) -> None:
    """Find targets with the RealSense camera and send them over MAVLink, until Ctrl-C or SIGTERM.

    --mavlink replaces the config's links. Without --record, flights are recorded while the vehicle is armed.
    """
    outputs = Outputs(jsonl, video, config.camera.fps)
    shelf = Shelf(config.recorder, record) if record or config.recorder.when != "never" else None
    serve(config.with_links(*mavlink) if mavlink else config, camera_source(config.camera), outputs, shelf)


def serve(config: Config, source: Source, outputs: Outputs, shelf: Shelf | None) -> None:
    """Being told to stop is how a service ends, so it is no failure."""
    for handler in logging.root.handlers:
        handler.addFilter(LogLimit())
    with suppress(KeyboardInterrupt), ExitStack() as opened:
        with systemd.starting():
            loop = opened.enter_context(Loop(config, source, shelf))
        with suppress(KeyboardInterrupt):
            deque(outputs.follow(loop), maxlen=0)
        outputs.log_summary(loop.dropped)
