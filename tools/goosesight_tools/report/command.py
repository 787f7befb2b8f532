"""`goosesight report`."""

import logging
import math
import os
from pathlib import Path

import click
import cv2
from tqdm import tqdm

from goosesight.cli import options
from goosesight.core.errors import GoosesightError
from goosesight.output.summary import counted
from goosesight.recording.reader import read_events
from goosesight.recording.shelf import parts_of, size_bytes
from goosesight_tools.report import exports, page
from goosesight_tools.report.census import take_census
from goosesight_tools.report.flight import FlightLog
from goosesight_tools.report.notes import notes_on

log = logging.getLogger(__name__)

# Unpacking and parsing every frame of more than this would take over ten seconds.
WHOLE_BYTES, WHOLE_PARTS = 1e9, 3
SKIM_RATE_HZ = 5.0


@click.command()
@click.argument("recording", type=options.PATH)
@click.option("-o", "--out", type=options.PATH, help="The .html file; by default beside the recording.")
@click.option("--force", is_flag=True, help="Replace an earlier report.")
@click.option("--every-frame", is_flag=True, help=f"Of a long flight too, and not {SKIM_RATE_HZ:g} a second.")
def report(recording: Path, out: Path | None, force: bool, every_frame: bool) -> None:
    """Write the report of a flight's .mcap: one offline page, and its tracks as CSV and GeoJSON."""
    cv2.setNumThreads(1)
    if recording.is_dir():
        raise GoosesightError(f"{recording}: is a folder; name one flight's .mcap file")
    flight, parts = FlightLog(recording), parts_of(recording)
    outputs = _outputs(out or recording.with_suffix(".html"), parts, force)
    whole = every_frame or (size_bytes(parts) <= WHOLE_BYTES and len(parts) <= WHOLE_PARTS)
    rate_hz = math.inf if whole else SKIM_RATE_HZ
    _read(flight, rate_hz)
    census, notes = take_census(flight.tracks, flight.route), notes_on(flight, rate_hz)
    rows = exports.rows_of(flight, census)
    contents = (
        page.render(flight, census, rows, notes),
        exports.as_csv(rows),
        exports.as_geojson(rows, flight),
    )
    for path, content in zip(outputs, contents, strict=True):
        path.write_bytes(content)
    for note in notes:
        log.info("%s", note)
    birds = f"{counted(census.count, 'bird')} in {counted(len(flight.tracks.of_role('target')), 'track')}"
    found = birds if flight.frames["read"] else "no frames"
    log.info("%s over %s; wrote %s, %s and %s", found, page.clock(flight.duration_s), *outputs)


def _outputs(html: Path, parts: list[Path], force: bool) -> list[Path]:
    if html.is_dir():
        html /= parts[0].with_suffix(".html").name
    if html.suffix.lower() not in (".html", ".htm"):
        raise GoosesightError(f"{html}: a report's name must end in .html")
    outputs = [html, html.with_suffix(".csv"), html.with_suffix(".geojson")]
    options.check_outputs(outputs, parts)
    for path in outputs:
        if path.exists() and any(path.samefile(part) for part in parts):
            raise GoosesightError(f"{path}: is the recording under another name; write to another")
        if path.exists() and not force:
            raise GoosesightError(f"{path}: already exists; give --force to replace it, or another --out")
    if not os.access(html.parent, os.W_OK):
        raise GoosesightError(f"{html.parent}: cannot be written to; give --out a file in another folder")
    return outputs


def _read(flight: FlightLog, rate_hz: float) -> None:
    with tqdm(bar_format="read {n} s of the flight in {elapsed}", leave=False, disable=None) as progress:
        for event in read_events(flight.path, rate_hz):
            flight.add(event)
            if flight.duration_s >= progress.n + 1 and not progress.disable:
                progress.update(int(flight.duration_s) - progress.n)
    if flight.start_ns is None:
        raise GoosesightError(f"{flight.path}: was cut off before anything was recorded")
