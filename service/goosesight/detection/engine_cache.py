"""Keeps built engines on disk, and never hands one back to another model, TensorRT, GPU or precision."""

import hashlib
import logging
import os
import tempfile
from pathlib import Path

import msgspec

log = logging.getLogger(__name__)


class Provenance(msgspec.Struct, frozen=True):
    """All that an engine depends on."""

    model: str  # SHA-256 of the graph and weights
    tensorrt: str
    gpu: str
    precision: str
    shape: tuple[int, ...]


def default_folder() -> Path:
    """The one that systemd grants the service, or else the user's."""
    if granted := os.environ.get("CACHE_DIRECTORY"):
        return Path(granted)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "goosesight"


def engine_path(folder: Path, model_path: Path, width: int, height: int) -> Path:
    """One slot for each model file and size, so that a stale engine is replaced and does not pile up."""
    place = hashlib.sha256(bytes(model_path.resolve())).hexdigest()[:8]
    return folder / f"{model_path.stem}-{place}-{width}x{height}.engine"


def read_plan(path: Path, wanted: Provenance) -> bytes:
    """Raises ValueError with the reason why there is none to use."""
    try:
        header, plan = read_sealed(path).split(b"\n", 1)
        found = msgspec.json.decode(header, type=Provenance)
    except FileNotFoundError as error:
        raise ValueError("none is cached") from error
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise ValueError("the cached one is cut off or damaged") from error
    if changed := [name for name in found.__struct_fields__ if getattr(found, name) != getattr(wanted, name)]:
        raise ValueError(f"the cached one is for another {' and '.join(changed)}")
    return plan


def rejection_path(engine: Path) -> Path:
    """Where an engine that failed its check is moved to, so that the same one is not built again unasked."""
    return engine.with_suffix(".rejected")


def was_rejected(engine: Path, wanted: Provenance) -> bool:
    try:
        return bool(read_plan(rejection_path(engine), wanted))
    except ValueError:
        return False


def write_plan(path: Path, provenance: Provenance, plan: bytes) -> None:
    write_sealed(path, msgspec.json.encode(provenance) + b"\n" + plan)


def read_sealed(path: Path) -> bytes:
    """TensorRT trusts what it deserializes, so nothing damaged may reach it."""
    checksum, _, content = path.read_bytes().partition(b"\n")
    if _checksum(content) != checksum:
        raise ValueError("its checksum is wrong")
    return content


def write_sealed(path: Path, content: bytes) -> None:
    """A cache that cannot be written costs time, not the flight."""
    try:
        write_atomically(path, _checksum(content) + b"\n" + content)
    except OSError as error:
        log.warning("%s: %s; it will be made again at the next start", path, error.strerror)


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def write_atomically(path: Path, content: bytes) -> None:
    """After a power cut the file is the old one or the new one, whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
