"""The preview's web server: two addresses, both only to read."""

import ipaddress
import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib import resources
from typing import Any
from urllib.parse import urlsplit

from goosesight.core.errors import GoosesightError
from goosesight.core.health import Fault
from goosesight.runtime.preview.screen import Screen

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 16  # each has a thread
PATIENCE_S = 3.0  # with a viewer that neither sends nor reads
POLL_S = 0.25  # how soon the server notices that it is to stop
POLICY = (
    "default-src 'none'; img-src data:; connect-src 'self'; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; frame-ancestors 'none'"
)


@contextmanager
def serving(address: tuple[str, int], faults: Callable[[], Fault] | None = None) -> Iterator[Screen]:
    host = f"[{address[0]}]" if ":" in address[0] else address[0]
    try:
        server = _Server(address, Screen(faults))
    except OSError as error:
        raise GoosesightError(
            f"preview: {host}:{address[1]}: {error.strerror}; give --preview another HOST:PORT"
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=[POLL_S], name="preview", daemon=True).start()
        warning = "" if server.on_loopback else ", open to all on the network with no password"
        log.info("preview: http://%s:%d/%s", host, server.server_address[1], warning)
        try:
            yield server.screen
        finally:
            server.shutdown()


# Not http.server's own, which looks up its host's name as it starts: without a network that can take seconds.
class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, address: tuple[str, int], screen: Screen) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Handler)
        self.screen, self.page = screen, resources.files(__package__).joinpath("page.html").read_bytes()
        self.on_loopback = _is_loopback(str(self.server_address[0]))
        self._names = {"localhost", address[0].lower()}
        self._room = threading.Semaphore(MAX_CONNECTIONS)

    def answers_to(self, host: str) -> bool:
        """A web page can point a name of its own at loopback, and would then be let read the camera."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return not self.on_loopback or name in self._names or _is_loopback(name)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(error := sys.exc_info()[1], OSError):  # viewers come and go
            log.warning("preview: %r", error)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = PATIENCE_S

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self.server.answers_to(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, explain="Open the preview as localhost or 127.0.0.1")
        elif path == "/":
            self._send("text/html; charset=utf-8", self.server.page)
        elif path == "/state":
            self._send("application/json", self.server.screen.state())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Five requests a second would bury the journal."""

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": str(len(body)),
            "Cache-Control": "no-store",
            "Content-Security-Policy": POLICY,
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
