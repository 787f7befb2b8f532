"""UDP, TCP and serial, none of which ever blocks: what cannot go now is dropped, as it will soon be stale."""

import contextlib
import errno
import logging
import os
import select
import socket
import time

import serial

from goosesight.core.errors import GoosesightError
from goosesight.mavlink.urls import Url

log = logging.getLogger(__name__)

READ_BYTES = 4096  # more than any sender of MAVLink puts in a datagram, and quick to parse
RETRY_S = 0.5
CONNECT_S = 1.0
MAX_UDP_PEERS = 8
UDP_RECEIVE_BYTES = 1 << 20
TCP_SEND_BYTES = 16384  # the kernel's default would queue seconds of old targets


def open_transport(url: Url) -> "Transport":
    try:
        if url.kind == "serial":
            return Serial(url)
        address = (socket.gethostbyname(url.where), url.number)
        return Udp(url, address) if url.kind.startswith("udp") else Tcp(url, address)
    except (OSError, UnicodeError) as error:
        raise GoosesightError(f"{url}: {getattr(error, 'strerror', error)}") from error


class Udp:
    """`udpout` sends to one address. `udpin` answers those that it has heard from lately."""

    down = False

    def __init__(self, url: Url, address: tuple[str, int]) -> None:
        self.dropped = 0
        self._listens = url.kind == "udpin"
        self._peers = [] if self._listens else [address]
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_RECEIVE_BYTES)
        if self._listens:
            self._socket.bind(address)
        elif address[0].startswith("127."):
            self._socket.bind(("127.0.0.1", 0))  # or the first send would open a port to the whole network

    def readable(self) -> list[int]:
        return [self._socket.fileno()]

    def read(self) -> bytes:
        try:
            data, peer = self._socket.recvfrom(READ_BYTES)
        except OSError:
            return b""
        if self._listens:
            self._peers = [*(known for known in self._peers if known != peer), peer][-MAX_UDP_PEERS:]
        return data

    def write(self, packet: bytes) -> None:
        for peer in self._peers:
            try:
                self._socket.sendto(packet, peer)
            except OSError:
                self.dropped += 1

    def close(self) -> None:
        self._socket.close()


class _Stream:
    """A byte stream that comes and goes. A packet that went out in part is finished before the next."""

    def __init__(self, url: Url) -> None:
        self.dropped = 0
        self._url = url
        self._handle: socket.socket | serial.Serial | None = None
        self._unsent = b""
        self._retry_at_s = 0.0
        self._complaint = ""

    @property
    def down(self) -> bool:
        """A server that has no client is not."""
        return self._handle is None and self._url.kind != "tcpin"

    def readable(self) -> list[int]:
        """The descriptors to wait on. Calling it is also what reopens a lost stream."""
        if self._handle is None and time.monotonic() >= self._retry_at_s:
            try:
                self._handle = self._open()
            except OSError as error:
                self._lose(os.strerror(error.errno) if error.errno else str(error))
        return [] if self._handle is None else [self._handle.fileno()]

    def read(self) -> bytes:
        if self._handle is None or not select.select([self._handle], [], [], 0)[0]:
            return b""
        try:
            if data := os.read(self._handle.fileno(), READ_BYTES):
                self._complaint = ""
                return data
            self._lose("closed by the other end")
        except BlockingIOError:
            pass
        except OSError as error:
            self._lose(error.strerror)
        return b""

    def write(self, packet: bytes) -> None:
        self._unsent = self._send(self._unsent)
        if self._unsent or self._handle is None or (rest := self._send(packet)) == packet:
            self.dropped += 1
        else:
            self._unsent = rest

    def close(self) -> None:
        self._hang_up()

    def _hang_up(self) -> None:
        if self._handle is not None:
            with contextlib.suppress(OSError):
                self._handle.close()
        self._handle, self._unsent = None, b""

    def _open(self) -> "socket.socket | serial.Serial | None":
        raise NotImplementedError

    def _send(self, data: bytes) -> bytes:
        """Returns what is left."""
        if self._handle is None or not data:
            return b""
        try:
            return data[os.write(self._handle.fileno(), data) :]
        except BlockingIOError:
            return data
        except OSError as error:
            self._lose(error.strerror)
            return b""

    def _lose(self, cause: str | None) -> None:
        if not self._complaint:
            log.warning("%s: %s; trying again", self._url, cause)
        self._complaint, self._retry_at_s = cause or "lost", time.monotonic() + RETRY_S
        self._hang_up()


class Serial(_Stream):
    def __init__(self, url: Url) -> None:
        super().__init__(url)
        self.readable()

    def _open(self) -> "serial.Serial":
        try:
            return serial.Serial(self._url.where, self._url.number, timeout=0, exclusive=True)
        except ValueError as error:
            raise OSError(str(error)) from error


class Tcp(_Stream):
    """`tcp` connects; `tcpin` serves one client at a time."""

    def __init__(self, url: Url, address: tuple[str, int]) -> None:
        super().__init__(url)
        self._address = address
        self._server = socket.create_server(address) if url.kind == "tcpin" else None
        if self._server:
            self._server.setblocking(False)
        else:
            select.select([], self.readable(), [], CONNECT_S)  # so that the first frames are not lost

    def close(self) -> None:
        super().close()
        if self._server:
            self._server.close()

    def _open(self) -> socket.socket | None:
        if self._server:
            try:
                stream = self._server.accept()[0]
            except BlockingIOError:
                return None
        else:
            stream = socket.socket()
        stream.setblocking(False)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, TCP_SEND_BYTES)
        if not self._server and (code := stream.connect_ex(self._address)) not in (0, errno.EINPROGRESS):
            stream.close()
            raise OSError(code, os.strerror(code))
        return stream


Transport = Udp | Serial | Tcp
