"""The few ROS 2 messages that a recording holds: their definitions, and their bytes in little-endian CDR."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from goosesight.core.lens import Lens
from goosesight.core.units import NS_PER_S, Array

PREAMBLE = b"\0\1\0\0"
FRAME_ID = "camera_color_optical_frame"
_PARTS = {
    "builtin_interfaces/Time": "int32 sec\nuint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
    "std_msgs/MultiArrayLayout": "std_msgs/MultiArrayDimension[] dim\nuint32 data_offset",
    "std_msgs/MultiArrayDimension": "string label\nuint32 size\nuint32 stride",
    "sensor_msgs/RegionOfInterest": "uint32 x_offset\nuint32 y_offset\nuint32 height\nuint32 width\n"
    "bool do_rectify",
    "diagnostic_msgs/DiagnosticStatus": "byte level\nstring name\nstring message\nstring hardware_id\n"
    "diagnostic_msgs/KeyValue[] values",
    "diagnostic_msgs/KeyValue": "string key\nstring value",
}
STRING, BYTES = "std_msgs/msg/String", "std_msgs/msg/UInt8MultiArray"
JPEG, IMAGE, CAMERA_INFO = (f"sensor_msgs/msg/{name}" for name in ("CompressedImage", "Image", "CameraInfo"))
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
_FIELDS = {
    STRING: "string data",
    BYTES: "std_msgs/MultiArrayLayout layout\nuint8[] data",
    JPEG: "std_msgs/Header header\nstring format\nuint8[] data",
    IMAGE: "std_msgs/Header header\nuint32 height\nuint32 width\nstring encoding\nuint8 is_bigendian\n"
    "uint32 step\nuint8[] data",
    CAMERA_INFO: "std_msgs/Header header\nuint32 height\nuint32 width\nstring distortion_model\nfloat64[] d\n"
    "float64[9] k\nfloat64[9] r\nfloat64[12] p\nuint32 binning_x\nuint32 binning_y\n"
    "sensor_msgs/RegionOfInterest roi",
    DIAGNOSTICS: "std_msgs/Header header\ndiagnostic_msgs/DiagnosticStatus[] status",
}


def definition(kind: str) -> bytes:
    """In the form that MCAP calls ros2msg: the fields, then each type that they use."""
    text, unused = _FIELDS[kind], dict(_PARTS)
    while name := next((name for name in unused if name in text), None):
        text += f"\n{'=' * 80}\nMSG: {name}\n{unused.pop(name)}"
    return text.encode() + b"\n"


class _Cdr:
    def __init__(self, stamp_ns: int | None = None) -> None:
        self.data = bytearray(PREAMBLE)
        if stamp_ns is not None:
            self.numbers("I", *divmod(stamp_ns, NS_PER_S)).text(FRAME_ID)

    def numbers(self, code: str, *values: Any) -> "_Cdr":
        self.data += bytes(-(len(self.data) - len(PREAMBLE)) % struct.calcsize(code))
        self.data += struct.pack(f"<{len(values)}{code}", *values)
        return self

    def blob(self, content: bytes | memoryview) -> "_Cdr":
        self.numbers("I", len(content)).data += content
        return self

    def text(self, *texts: str) -> "_Cdr":
        for text in texts:
            self.blob(text.encode() + b"\0")
        return self


def string(content: bytes) -> bytearray:
    return _Cdr().blob(content + b"\0").data


def byte_array(content: bytes) -> bytearray:
    return _Cdr().numbers("I", 0, 0).blob(content).data


def jpeg(stamp_ns: int, content: bytes) -> bytearray:
    return _Cdr(stamp_ns).text("jpeg").blob(content).data


def depth_image(stamp_ns: int, counts: Array) -> bytearray:
    pixels = np.ascontiguousarray(counts, "<u2").data.cast("B")
    message = _Cdr(stamp_ns).numbers("I", *counts.shape).text("16UC1").numbers("B", 0)
    return message.numbers("I", 2 * counts.shape[1]).blob(pixels).data


def camera_info(stamp_ns: int, lens: Lens) -> bytearray:
    k = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    message = (
        _Cdr(stamp_ns).numbers("I", lens.height, lens.width).text("plumb_bob").numbers("I", len(lens.coeffs))
    )
    message.numbers("d", *lens.coeffs, *k.flat, *np.eye(3).flat, *(k @ np.eye(3, 4)).flat)
    return message.numbers("I", *[0] * 6).numbers("B", 0).data


def diagnostics(stamp_ns: int, level: int, summary: str, values: Mapping[str, object]) -> bytearray:
    message = _Cdr(stamp_ns).numbers("I", 1).numbers("B", level).text("goosesight", summary, "")
    return (
        message.numbers("I", len(values)).text(*(str(part) for pair in values.items() for part in pair)).data
    )


def read_string(data: bytes) -> bytes:
    return data[len(PREAMBLE) + 4 : -1]


def read_byte_array(data: bytes) -> bytes:
    return data[len(PREAMBLE) + 12 :]


def read_diagnostics(data: bytes) -> tuple[str, dict[str, str]]:
    """The summary and the values."""
    at = len(_Cdr(0).numbers("I", 1).numbers("B", 0).data)
    (_, summary, _), at = _read_texts(data, at, 3)
    count, at = _read_count(data, at)
    texts, _ = _read_texts(data, at, 2 * count)
    return summary, dict(zip(texts[::2], texts[1::2], strict=True))


def _read_count(data: bytes, at: int) -> tuple[int, int]:
    at += -at % 4
    return int.from_bytes(data[at : at + 4], "little"), at + 4


def _read_texts(data: bytes, at: int, count: int) -> tuple[list[str], int]:
    texts: list[str] = []
    while len(texts) < count and at < len(data):
        length, at = _read_count(data, at)
        texts.append(data[at : at + length - 1].decode(errors="replace"))
        at += length
    return texts, at


def read_jpeg(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8, offset=len(jpeg(0, b"")))


def read_depth_image(data: bytes, height: int, width: int) -> Array:
    return np.frombuffer(data, "<u2", offset=len(data) - 2 * height * width).reshape(height, width)
