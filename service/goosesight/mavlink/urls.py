"""Connection strings, as MAVLink users spell them."""

import re
from dataclasses import dataclass

DEFAULT_BAUD = 57600
BITS_PER_BYTE = 10  # 8N1
SCHEMES = {
    "udpout": "udpout",
    "udpin": "udpin",
    "udp": "udpin",
    "tcp": "tcp",
    "tcpout": "tcp",
    "tcpin": "tcpin",
}


@dataclass(frozen=True)
class Url:
    kind: str  # udpout, udpin, tcp, tcpin or serial
    where: str  # host or device
    number: int  # port or baud

    @property
    def bytes_per_s(self) -> float | None:
        return self.number / BITS_PER_BYTE if self.kind == "serial" else None

    def __str__(self) -> str:
        return (
            f"{self.where},{self.number}"
            if self.kind == "serial"
            else f"{self.kind}:{self.where}:{self.number}"
        )


def parse_url(text: str) -> Url:
    """Raises ValueError with the forms that are known."""
    if network := re.fullmatch(r"(\w+):(?://)?([\w.-]*):(\d{1,5})", text.strip(), re.ASCII):
        kind, port = SCHEMES.get(network[1].lower()), int(network[3])
        if kind and 0 < port < 65536 and (network[2] or kind.endswith("in")):
            return Url(kind, network[2] or "0.0.0.0", port)
    elif port_and_baud := re.fullmatch(r"(/[^,\0]+?)(?:[,:] *([1-9]\d{3,6}))?", text.strip(), re.ASCII):
        return Url("serial", port_and_baud[1], int(port_and_baud[2] or DEFAULT_BAUD))
    raise ValueError(
        f"{text!r} is not a MAVLink URL; write udpout:HOST:PORT, udpin:HOST:PORT, tcp:HOST:PORT, "
        "tcpin:HOST:PORT or /dev/DEVICE,BAUD"
    )
