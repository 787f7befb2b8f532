"""What the reader must know before trusting the report."""

import math
import re
from collections.abc import Iterator

from goosesight.output.summary import counted
from goosesight_tools.report.flight import FlightLog


def notes_on(flight: FlightLog, frame_rate_hz: float) -> list[str]:
    notes = [f"{loss.path.name}: {loss.cause}." for loss in flight.losses]
    if later := re.fullmatch(r"(.*)\.part\d+\.mcap", flight.path.name):
        notes.append(f"This is one part of a flight; the report of {later[1]}.mcap covers all.")
    if not flight.frames["read"]:
        return [*notes, "The camera gave no frames, so nothing was looked for."]
    notes += _on_places(flight)
    if not flight.frames["pictured"]:
        notes.append("No pictures were recorded, so there are no thumbnails.")
    dropped = [count for _, count in flight.timeline.figures["dropped_steps"]]  # since the service started
    if dropped and (lost := round(dropped[-1] - dropped[0])):
        notes.append(f"The recorder lost {counted(lost, 'frame')}.")
    if math.isfinite(frame_rate_hz):
        notes.append(
            f"This long recording was read at {frame_rate_hz:g} frames a second, so an approach may have "
            f"been closer by what is flown in {1 / frame_rate_hz:g} s. --every-frame reads all."
        )
    return notes


def _on_places(flight: FlightLog) -> Iterator[str]:
    route, tracks = flight.route, flight.tracks.by_id.values()
    if unplaced := sum(not track.fixes for track in tracks):
        cause = "a pose, a lens or a range" if flight.mount else "the camera's mount"
        yield (
            f"Not on the map, for want of {cause}: {counted(unplaced, 'track')} of {len(tracks)}. "
            "Such birds count only towards the most seen at once."
        )
    if not flight.frames["posed"]:
        yield "No pose was recorded, so there is no map."
    elif not route.wholly_located:
        when = " for part of the flight" if route.origin else ""
        yield f"There was no global fix{when}, and so no latitude or longitude."
    if route.resets:
        how = (
            "by their global fixes" if route.wholly_located else "as if the aircraft had not moved meanwhile"
        )
        yield f"The autopilot's frame was reset {counted(route.resets, 'time')}; the pieces are joined {how}."
