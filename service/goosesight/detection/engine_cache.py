"""Keeps built engines on disk, and never hands one back to another model, TensorRT, GPU or precision."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

log = logging.getLogger(__name__)


class Provenance(msgspec.Struct, frozen=True):
    """All that an engine depends on. It is the file's first line, the plan's checksum its second."""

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


def engine_path(folder: Path, model_path: Path, shape: tuple[int, ...]) -> Path:
    """One slot for each model file and size, so that a stale engine is replaced and does not pile up."""
    place = hashlib.sha256(bytes(model_path.resolve())).hexdigest()[:8]
    return folder / f"{model_path.stem}-{place}-{shape[3]}x{shape[2]}.engine"


def cached_plan(path: Path, wanted: Provenance, build: Callable[[], bytes]) -> bytes:
    try:
        return _read(path, wanted)
    except (OSError, ValueError) as error:
        reason = "none is cached" if isinstance(error, FileNotFoundError) else error
        log.info("building %s, which can take minutes: %s", path.name, reason)
    plan = build()
    try:
        write_atomically(path, b"\n".join([msgspec.json.encode(wanted), _checksum(plan), plan]))
    except OSError as error:
        log.warning("%s: %s; the engine will be built again at the next start", path, error.strerror)
    return plan


def _read(path: Path, wanted: Provenance) -> bytes:
    try:
        header, checksum, plan = path.read_bytes().split(b"\n", 2)
        found = msgspec.json.decode(header, type=Provenance)
    except (ValueError, msgspec.MsgspecError) as error:
        raise ValueError("the cached one is cut off or damaged") from error
    if _checksum(plan) != checksum:
        raise ValueError("the cached one is cut off or damaged")
    if changed := [name for name in found.__struct_fields__ if getattr(found, name) != getattr(wanted, name)]:
        raise ValueError(f"the cached one is for another {' and '.join(changed)}")
    return plan


def _checksum(plan: bytes) -> bytes:
    return hashlib.sha256(plan).hexdigest().encode()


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
