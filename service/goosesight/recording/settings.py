"""The `[recorder]` table."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta


class RecorderSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    when: Literal["armed", "always", "never"] = "armed"
    folder: Path | None = None  # None is the service's state directory
    jpeg_quality: Annotated[int, Meta(ge=10, le=100)] = 90
    picture_rate_hz: Annotated[float, Meta(ge=0, le=1000)] | None = None  # None is every frame
    max_file_mb: Annotated[float, Meta(ge=0.01, le=1e6)] = 500.0
    max_total_gb: Annotated[float, Meta(gt=0, le=1e6)] = 50.0
    min_free_gb: Annotated[float, Meta(ge=0, le=1e6)] = 2.0
    delete_oldest: bool = False
