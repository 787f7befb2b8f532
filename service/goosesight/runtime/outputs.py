"""The files and the summary that a run leaves."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import click

from goosesight.core.frame import Frame
from goosesight.output.jsonl import result_line, write_line
from goosesight.output.overlay import annotate
from goosesight.output.summary import Summary, counted
from goosesight.output.video import VideoFile
from goosesight.runtime.loop import Loop, Outcome

log = logging.getLogger(__name__)


class Outputs:
    """Made before the loop, to refuse a bad name at once; no file is touched until the loop has started."""

    def __init__(self, jsonl: Path | None, video: Path | None, fps: float) -> None:
        self._jsonl = jsonl
        self._video = VideoFile(video, fps) if video else None
        self._summary = Summary()
        self._started_s = time.monotonic()

    def follow(self, loop: Loop) -> Iterator[Outcome]:
        """Runs the loop, and passes each outcome on once it is written."""
        with ExitStack() as opened:
            lines = opened.enter_context(open_lines(self._jsonl)) if self._jsonl else None
            video = opened.enter_context(self._video) if self._video else None
            self._started_s = time.monotonic()
            shown: Frame | None = None
            for outcome in loop:
                if lines:
                    write_line(lines, result_line(outcome.result, loop.start_ns))
                if video:
                    # A recording may have kept only some of its pictures.
                    shown = outcome.frame if outcome.frame.has_pixels else shown or outcome.frame
                    video.write(annotate(shown, outcome.result))
                self._summary.add(outcome.result)
                yield outcome

    def log_summary(self, dropped: int, skipped: int = 0) -> None:
        frames, took_s = self._summary.frames, time.monotonic() - self._started_s
        losses = [f"{dropped} dropped"] * bool(dropped)
        losses += [f"{counted(skipped, 'unreadable file')} skipped"] * bool(skipped)
        pace = f"{counted(frames, 'frame')} in {took_s:.1f} s, {frames / took_s:.1f} a second"
        for line in [", ".join([pace, *losses]), *(self._summary.lines() if frames else ())]:
            log.info("%s", line)


@contextmanager
def open_lines(path: Path) -> Iterator[BinaryIO]:
    """A file, or standard output for -. A write that fails names it."""
    try:
        with click.open_file(path, "wb") as file:
            yield cast(BinaryIO, file)
    except OSError as error:
        error.filename = error.filename or path
        raise
