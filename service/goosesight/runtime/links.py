"""The MAVLink thread: owns the sockets and ports, and drives the station's timers."""

import contextlib
import secrets
import select
import threading
import time
from collections.abc import Callable

from goosesight.core.health import Fault
from goosesight.core.pose import Pose
from goosesight.core.result import Result
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.station import Outgoing, Station
from goosesight.mavlink.transports import open_transport
from goosesight.mavlink.urls import parse_url

POLL_S = 0.02


class Links:
    """Use it in a `with`. `faults` tells why a live source gives no frames; a recording has None."""

    def __init__(
        self, settings: MavlinkSettings, wants_poses: bool, faults: Callable[[], Fault] | None
    ) -> None:
        self._station = Station(settings, secrets.randbits(32), wants_poses)
        self._faults = faults
        self._lock = threading.Lock()
        self._closing = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._serve, name="mavlink", daemon=True)
        with contextlib.ExitStack() as opened:
            self._transports = [
                opened.enter_context(contextlib.closing(open_transport(parse_url(link.url))))
                for link in settings.link
            ]
            self._opened = opened.pop_all()

    def __enter__(self) -> "Links":
        if self._transports:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        if self._transports:
            self._thread.join()
        self._opened.close()

    def pose_at(self, time_ns: int) -> Pose | None:
        with self._lock:
            return self._station.vehicle.pose_at(time_ns)

    def publish(self, result: Result, since_ns: int) -> None:
        """Sends from the caller's thread, as no write blocks. Latency counts from `since_ns`."""
        if self._failure:
            raise self._failure
        if self._transports:
            with self._lock:
                self._write(self._station.publish(result, time.monotonic_ns(), since_ns))

    def _serve(self) -> None:
        try:
            while not self._closing:
                self._turn()
        except Exception as error:
            self._failure = error

    def _turn(self) -> None:
        with self._lock:
            self._write(self._station.poll(time.monotonic_ns(), self._faults() if self._faults else None))
            links = {fd: link for link, way in enumerate(self._transports) for fd in way.readable()}
        try:
            ready = select.select(list(links), [], [], POLL_S)[0]
        except OSError:  # the frame loop has just closed a stream that failed
            return
        now_ns = time.monotonic_ns()
        with self._lock:
            for fd in ready:
                self._station.feed(links[fd], self._transports[links[fd]].read(), now_ns)

    def _write(self, outgoing: Outgoing) -> None:
        for link, packet in outgoing:
            self._transports[link].write(packet)
