"""The config file: one TOML table for each package's own settings."""

import difflib
import logging
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from goosesight.core.errors import ConfigError
from goosesight.detection.settings import DetectorSettings
from goosesight.mavlink.settings import LinkSettings, MavlinkSettings
from goosesight.mission.settings import MissionSettings
from goosesight.pipeline.settings import TrackingSettings
from goosesight.recording.settings import RecorderSettings
from goosesight.sources.settings import CameraSettings

log = logging.getLogger(__name__)

MAX_BYTES = 1_000_000
MAX_DETECTORS = 8


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    camera: CameraSettings = CameraSettings()
    detector: Annotated[tuple[DetectorSettings, ...], Meta(min_length=1, max_length=MAX_DETECTORS)] = (
        DetectorSettings(),
    )
    tracking: TrackingSettings = TrackingSettings()
    mavlink: MavlinkSettings = MavlinkSettings()
    recorder: RecorderSettings = RecorderSettings()
    mission: MissionSettings = MissionSettings()

    def with_detector(self, **changes: Any) -> "Config":
        """With the first detector's settings changed; a change of None is no change."""
        given = {name: value for name, value in changes.items() if value is not None}
        first = msgspec.structs.replace(self.detector[0], **given)
        return msgspec.structs.replace(self, detector=(first, *self.detector[1:]))

    def with_links(self, *urls: str) -> "Config":
        """With these links and no others. One that the config also lists keeps its settings."""
        known = {link.url: link for link in self.mavlink.link}
        links = tuple(known.get(url) or LinkSettings(url=url) for url in urls)
        return msgspec.structs.replace(self, mavlink=msgspec.structs.replace(self.mavlink, link=links))


TABLES: dict[str, type[msgspec.Struct]] = {
    "": Config,
    "camera": CameraSettings,
    "detector": DetectorSettings,
    "tracking": TrackingSettings,
    "mavlink": MavlinkSettings,
    "mavlink.link": LinkSettings,
    "recorder": RecorderSettings,
    "mission": MissionSettings,
}
EXAMPLES = {
    "camera.mount_rpy_deg": "it needs roll, pitch and yaw, such as [0, -45, 0]",
    "camera.mount_xyz_m": "it needs forward, right and down, such as [0.1, 0, 0.05]",
    "detector": "head each detector's table with [[detector]]",
    "detector.target": 'it needs a list of names, such as ["bird"]',
    "detector.keep_clear": 'it needs a list of names, such as ["cat"]',
    "detector.input_size": "it needs width and height, such as [640, 480]",
    "mission.fence": "it needs corners, such as [[47.3977, 8.5455], [47.3982, 8.5455], [47.3982, 8.5463]]",
    "mavlink.link": "head each link's table with [[mavlink.link]]",
}


def load_config(path: Path | None) -> Config:
    """The defaults, for None."""
    if path is None:
        return Config()

    def beside_the_file(kind: type, value: object) -> Path:
        if kind is not Path or not isinstance(value, str) or "\0" in value:
            raise TypeError("expected a path in quotes")
        return path.parent / Path(value).expanduser()

    try:
        with path.open("rb") as file:
            if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise ConfigError(f"{path}: is over 1 MB, so it is not a config file")
        if not content:
            log.warning("%s: the file is empty, so every setting is its default", path)
        return msgspec.toml.decode(content.decode("utf-8-sig"), type=Config, dec_hook=beside_the_file)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise ConfigError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {_explain(str(error))}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: is not valid TOML: {error}") from error


def _explain(message: str) -> str:
    """msgspec's complaint in the config's own terms."""
    cause, _, place = message.partition(" - at `$.")
    place = place.rstrip("`")
    key = re.sub(r"\[\d+\]", "", place)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        return f"unknown key {f'{key}.{unknown[1]}'.lstrip('.')!r}; {_suggest(key, unknown[1])}"
    cause = cause[0].lower() + cause[1:].replace(" | null", "").replace("`object`", "a table")
    return f"{place}: {cause.replace('`', '')}{f'; {EXAMPLES[key]}' if key in EXAMPLES else ''}"


def _suggest(table: str, key: str) -> str:
    known = TABLES[table].__struct_fields__
    if homes := [name for name, settings in TABLES.items() if name and key in settings.__struct_fields__]:
        return f"it belongs in the table {' or '.join(homes)}"
    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
