"""The few lines that mission code needs to get targets."""

import contextlib
import logging
import select
import threading
import time
from collections import deque
from collections.abc import Iterator

from goosesight.core.errors import GoosesightError
from goosesight.core.result import Target
from goosesight.core.units import NS_PER_S
from goosesight.mavlink.codec import PAYLOAD_TYPE, Status
from goosesight.mavlink.reports import Report, Reports
from goosesight.mavlink.transports import open_transport
from goosesight.mavlink.urls import parse_url
from goosesight.mavlink.wire import MISSION, Message, Wire, heartbeat

log = logging.getLogger(__name__)

POLL_S = 0.05
MAX_UNREAD_REPORTS = MAX_UNREAD_MESSAGES = 1000


class TargetReceiver:
    """Listens on a thread of its own, so that targets expire on time however seldom they are asked for.

        with TargetReceiver("udpin:127.0.0.1:14550") as receiver:
            for report in receiver:
                print(report.status.health, report.targets)

    It sends a heartbeat as `system` and `component`, without which a router would deliver nothing.
    """

    def __init__(
        self, url: str, system: int = 1, component: int = MISSION, payload_type: int = PAYLOAD_TYPE
    ) -> None:
        if not 0 < system < 255:
            raise GoosesightError(
                "system must be the vehicle's id, 1 to 254: 255 would mask the ground-station failsafe"
            )
        try:
            self._transport = open_transport(parse_url(url))
        except ValueError as error:
            raise GoosesightError(str(error)) from error
        self._system, self._payload_type = system, payload_type
        self._wire = Wire(system, component)
        self._reports = Reports()
        self._unread: deque[Report] = deque(maxlen=MAX_UNREAD_REPORTS)
        self._messages: deque[tuple[int, Message]] = deque(maxlen=MAX_UNREAD_MESSAGES)
        self._strangers: set[int] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._listen, name="targets", daemon=True)
        self._thread.start()

    def __enter__(self) -> "TargetReceiver":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Report]:
        while report := self.receive():
            yield report

    def receive(self, timeout_s: float | None = None) -> Report | None:
        """The next frame's report, in order; None if none comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._unread or self._closed, timeout_s)
            return self._unread.popleft() if self._unread else None

    def targets(self) -> list[Target]:
        """Those that are valid now, keep-clear first. Empty when blind, so ask `sees` as well."""
        with self._changed:
            return self._reports.targets(time.monotonic_ns())

    def status(self) -> Status | None:
        with self._changed:
            return self._reports.status(time.monotonic_ns())

    def sees(self) -> bool:
        """Whether an empty list of targets means an empty field, and not blindness or a slow link."""
        with self._changed:
            status = self.status()
            return (
                status is not None and status.health != "blind" and (not status.seen or bool(self.targets()))
            )

    def messages(self) -> list[tuple[int, Message]]:
        """The link's other pymavlink messages since the last call, each after its `time.monotonic_ns()`."""
        return [self._messages.popleft() for _ in range(len(self._messages))]

    def send(self, *messages: Message) -> None:
        """Over the same link, since a router knows a component by one link only. It never blocks."""
        with self._changed:
            for message in messages:
                self._transport.write(self._wire.pack(message))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()
        self._transport.close()

    def _listen(self) -> None:
        beat_ns = 0
        while not self._closed:
            with self._changed:
                readable = self._transport.readable()
            with contextlib.suppress(OSError):  # `send` has just closed a stream that failed
                select.select(readable, [], [], POLL_S)
            now_ns = time.monotonic_ns()
            if now_ns >= beat_ns:
                beat_ns = now_ns + NS_PER_S
                self.send(heartbeat())
            with self._changed:
                data = self._transport.read()
            for message in self._wire.parse(data):
                if message.get_type() == "TUNNEL" and message.payload_type == self._payload_type:
                    self._take(
                        message.get_srcSystem(), bytes(message.payload[: message.payload_length]), now_ns
                    )
                else:
                    self._messages.append((now_ns, message))

    def _take(self, system: int, payload: bytes, now_ns: int) -> None:
        if system == self._system:
            with self._changed:
                self._unread += self._reports.feed(payload, now_ns)
                self._changed.notify_all()
        elif system not in self._strangers:
            self._strangers.add(system)
            log.warning("targets from system %d are ignored: listening for system %d", system, self._system)
