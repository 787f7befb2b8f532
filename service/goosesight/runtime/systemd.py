"""Tells systemd how the service fares. Outside a `Type=notify` unit it does nothing."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator

from goosesight.core.health import Fault

FEED_PERIOD_S = 0.25
EXTEND_PERIOD_S = 1.0
EXTENSION_US = 60_000_000
LONGEST_START_S = 1800  # beyond any engine's build: a start that hangs must still time out


def notify(state: str) -> None:
    """One message of sd_notify(3), such as READY=1."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            line.setblocking(False)
            line.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


@contextlib.contextmanager
def starting() -> Iterator[None]:
    """Keeps the start's timeout ahead of a slow start, and says READY=1 if it ends well."""
    done = threading.Event()

    def extend() -> None:
        for _ in range(round(LONGEST_START_S / EXTEND_PERIOD_S)):
            notify(f"EXTEND_TIMEOUT_USEC={EXTENSION_US}")
            if done.wait(EXTEND_PERIOD_S):
                return

    (thread := threading.Thread(target=extend, name="starting", daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    notify("READY=1")


class Watchdog:
    """Fed by the frame loop itself, so that a hang there is what makes systemd restart the service."""

    def __init__(self) -> None:
        self._due_s = 0.0

    def feed(self, faults: Fault) -> None:
        if (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + FEED_PERIOD_S
            notify(f"WATCHDOG=1\nSTATUS={' '.join([faults.health, *faults.names])}")
