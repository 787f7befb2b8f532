"""File names that tell their flight and track. A name survives sorting, and a labelling tool."""

import re

_NAME = re.compile(r"(?P<flight>.+?)__(?:(?P<track>(?:track|blip)\d+)__)?frame\d+")


def frame_name(flight: str, frame: int) -> str:
    return f"{flight}__frame{frame:06}"


def crop_name(flight: str, track: str, frame: int) -> str:
    """`track` is "track" or "blip", and a number."""
    return frame_name(f"{flight}__{track}", frame)


def flight_and_track(stem: str) -> tuple[str | None, str | None]:
    """What a file's name tells of them."""
    found = _NAME.match(stem)
    return (found["flight"], found["track"]) if found else (None, None)
