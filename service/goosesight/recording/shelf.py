"""Where recordings go, what they are called, and whether there is room for more."""

import errno
import glob
import logging
import os
import re
import shutil
import time
from pathlib import Path

from goosesight.core.errors import GoosesightError
from goosesight.recording.settings import RecorderSettings

log = logging.getLogger(__name__)

GB = 1e9
SPARE_BYTES = 2e6  # holds the last frame of a file and its index
FLIGHT = re.compile(r"flight-(\d+)-\d{8}T\d{6}Z(\.part\d+)?\.mcap")


def part_path(first: Path, number: int) -> Path:
    return first if number == 1 else first.with_suffix(f".part{number}.mcap")


def parts_of(path: Path) -> list[Path]:
    """This file and, if it is a recording's first, the later ones in order."""
    later = (
        re.fullmatch(r"\.part(\d+)\.mcap", part.name[len(path.stem) :])
        for part in path.parent.glob(f"{glob.escape(path.stem)}.part*.mcap")
    )
    return [path, *(part_path(path, number) for number in sorted(int(found[1]) for found in later if found))]


def size_bytes(parts: list[Path]) -> int:
    return sum(part.stat().st_size for part in parts if part.exists())


class Shelf:
    """A folder of flights, or with `file` one named recording, which is made whether armed or not."""

    def __init__(self, settings: RecorderSettings, file: Path | None = None) -> None:
        if file and file.suffix.lower() != ".mcap":
            raise GoosesightError(f"{file}: a recording's name must end in .mcap")
        if file and (taken := [part for part in parts_of(file) if part.exists()]):
            raise GoosesightError(f"{taken[0]}: already exists, and a recording is never overwritten")
        self.settings, self._file = settings, file
        self.always = file is not None or settings.when == "always"
        self.folder = file.parent if file else settings.folder or _default_folder()

    def new_flight(self) -> Path:
        """Numbered, as a Jetson's clock may read the same at two boots."""
        if self._file:
            return self._file
        number = 1 + max(self._flights(), default=0)
        return self.folder / f"flight-{number:04d}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.mcap"

    def limits_bytes(self, on_disk: Path) -> dict[str, float]:
        """What may still be written, by each setting that limits it. `on_disk` is any place on our disk."""
        flights = [parts_of(self._file)] if self._file else self._flights().values()
        used = sum(map(size_bytes, flights))
        return {
            "max_total_gb": self.settings.max_total_gb * GB - used,
            "min_free_gb": shutil.disk_usage(on_disk).free - self.settings.min_free_gb * GB,
        }

    def expendable(self, current: Path | None = None) -> list[list[Path]]:
        """The flights that may be deleted, oldest first: only files that we named, and never the current."""
        if self._file or not self.settings.delete_oldest:
            return []
        named = FLIGHT.fullmatch(current.name) if current else None
        return [
            parts for number, parts in sorted(self._flights().items()) if not named or number < int(named[1])
        ]

    def room_bytes(self, current: Path) -> float:
        """Makes room if the config allows it. Raises OSError, with the mend, if there is none."""
        self.folder.mkdir(parents=True, exist_ok=True)
        limit, room = min(self.limits_bytes(self.folder).items(), key=lambda pair: pair[1])
        flights = self.expendable(current) if room <= SPARE_BYTES else []
        # Where something else has filled the disk, deleting every flight would gain nothing.
        if room + sum(map(size_bytes, flights)) <= SPARE_BYTES:
            raise OSError(errno.ENOSPC, f"recorder.{limit} is reached; move old flights off the aircraft")
        while room <= SPARE_BYTES:
            room += size_bytes(oldest := flights.pop(0))
            for part in oldest:
                log.info("recorder: deleting %s to make room", part)
                part.unlink()
        return room - SPARE_BYTES

    def _flights(self) -> dict[int, list[Path]]:
        flights: dict[int, list[Path]] = {}
        for path in self.folder.glob("flight-*.mcap"):
            if named := FLIGHT.fullmatch(path.name):
                flights.setdefault(int(named[1]), []).append(path)
        return flights


def _default_folder() -> Path:
    if granted := os.environ.get("STATE_DIRECTORY"):
        return Path(granted) / "flights"
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "goosesight/flights"
