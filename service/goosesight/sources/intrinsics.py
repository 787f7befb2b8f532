"""Reads a calibration file: our `intrinsics.json` or Open3D's `camera_intrinsic.json`."""

import difflib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from goosesight.core.errors import GoosesightError
from goosesight.core.lens import Lens
from goosesight.core.units import Array

Side = Annotated[int, Meta(ge=1, le=20_000)]
Focal = Annotated[float, Meta(ge=10, le=1e6)]
Finite = Annotated[float, Meta(ge=-1e6, le=1e6)]


class _File(msgspec.Struct):
    width: Side
    height: Side
    fx: Focal
    fy: Focal
    cx: Finite
    cy: Finite
    coeffs: tuple[Finite, ...] | None = None
    depth_scale_m: Annotated[float, Meta(gt=0, le=0.1)] | None = None
    fps: Annotated[float, Meta(ge=0.001, le=1000)] | None = None


@dataclass(frozen=True)
class Calibration:
    origin: str  # where it came from, for messages
    lens: Lens
    depth_scale_m: float | None = None
    fps: float | None = None

    def lens_for(self, bgr: Array, picture: Path) -> Lens:
        height, width = bgr.shape[:2]
        if (width, height) != (self.lens.width, self.lens.height):
            raise GoosesightError(
                f"{picture}: is {width}x{height}, but {self.origin} is for "
                f"{self.lens.width}x{self.lens.height}; give the intrinsics for this size"
            )
        return self.lens


def read_calibration(path: Path) -> Calibration:
    try:
        found = msgspec.convert(_fields(json.loads(path.read_bytes())), _File, strict=False)
        coeffs = (*(found.coeffs or ()), 0.0, 0.0, 0.0, 0.0, 0.0)
        if any(coeffs[5:]):
            raise ValueError("`coeffs` has more than the five of k1, k2, p1, p2, k3")
    except OSError as error:
        raise GoosesightError(f"{path}: {error.strerror}") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise GoosesightError(f"{path}: is empty, cut off or not JSON ({error})") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise GoosesightError(f"{path}: {str(error).replace('$.', '')}") from error
    lens = Lens(found.width, found.height, found.fx, found.fy, found.cx, found.cy, coeffs[:5])
    return Calibration(path.name, lens, found.depth_scale_m, found.fps)


def _fields(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise ValueError("must be a JSON object with width, height, fx, fy, cx and cy")
    fields = {key.strip().lower(): value for key, value in document.items()}
    if "intrinsic_matrix" in fields:
        return _from_open3d(fields)
    absent = [name for name in _File.__struct_fields__ if name not in fields]
    # Other keys are harmless, but a misspelt optional one would silently get its default.
    for key in sorted(fields.keys() - _File.__struct_fields__):
        if close := difflib.get_close_matches(key, absent, n=1, cutoff=0.7):
            raise ValueError(f"`{key}` is not a known key; did you mean `{close[0]}`?")
    return fields


def _from_open3d(fields: dict[str, Any]) -> dict[str, Any]:
    matrix = msgspec.convert(fields["intrinsic_matrix"], list[float], strict=False)
    if len(matrix) != 9 or matrix[2] or matrix[5]:
        raise ValueError("`intrinsic_matrix` must be nine numbers, column by column, as Open3D writes it")
    fields |= {"fx": matrix[0], "fy": matrix[4], "cx": matrix[6], "cy": matrix[7]}
    if counts_per_m := msgspec.convert(fields.get("depth_scale", 0), float, strict=False):
        fields["depth_scale_m"] = 1 / counts_per_m
    return fields
