"""The MAVLink thread: owns the sockets and ports, and drives the station's timers."""

import contextlib
import secrets
import select
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from goosesight.core.errors import GoosesightError
from goosesight.core.health import Fault
from goosesight.core.pose import Pose
from goosesight.core.result import Result
from goosesight.core.units import NS_PER_S
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.station import Outgoing, Station
from goosesight.mavlink.transports import open_transport
from goosesight.mavlink.urls import parse_url
from goosesight.runtime.source import Tap

POLL_S = 0.02
# Parsing holds the GIL. Under a flood the thread rests, and the kernel drops what it has no room for.
PARSING_SHARE, PARSING_BURST_S = 0.1, 0.01


class Links:
    """`faults` tells why a live source gives no frames; a recording has None. `figures` are sent too."""

    def __init__(
        self,
        settings: MavlinkSettings,
        wants_poses: bool,
        faults: Callable[[], Fault] | None,
        figures: Callable[[], Mapping[str, float]] = dict,
    ) -> None:
        self.station = Station(settings, secrets.randbits(32), wants_poses, live=faults is not None)
        self._faults, self._figures = faults, figures
        self._tap: Tap | None = None
        self._lock = threading.Lock()
        self._closing = False
        self._failure: Exception | None = None
        self._parsed_until_s = 0.0
        self._thread = threading.Thread(target=self._serve, name="mavlink", daemon=True)
        with contextlib.ExitStack() as opened:
            self._transports = [
                opened.enter_context(contextlib.closing(open_transport(parse_url(link.url))))
                for link in settings.link
            ]
            self._opened = opened.pop_all()

    @contextlib.contextmanager
    def plugged_in(self, tap: Tap | None) -> Iterator[None]:
        self._tap = tap
        self._thread.start()
        try:
            yield
        finally:
            self._closing = True
            self._thread.join()
            with self._opened:
                if self._faults:
                    self._write(self.station.stop(time.monotonic_ns()))

    def clock_ns(self) -> int:
        return time.monotonic_ns()

    def check(self) -> None:
        if self._failure:
            raise GoosesightError(f"the MAVLink thread died: {self._failure!r}") from self._failure

    def pose_at(self, time_ns: int) -> Pose | None:
        with self._lock:
            return self.station.vehicle.pose_at(time_ns)

    def publish(self, result: Result, since_ns: int) -> None:
        """Sends from the caller's thread, as no write blocks. Latency counts from `since_ns`."""
        with self._lock:
            self._write(self.station.publish(result, time.monotonic_ns(), since_ns))

    def _serve(self) -> None:
        try:
            while not self._closing:
                self._turn()
        except Exception as error:
            self._failure = error

    def _turn(self) -> None:
        with self._lock:
            links = {fd: link for link, way in enumerate(self._transports) for fd in way.readable()}
            down = {link for link, way in enumerate(self._transports) if way.down}
            faults = self._faults() if self._faults else Fault.NONE
            self._write(self.station.poll(time.monotonic_ns(), faults, down, self._figures()))
        if (rest_s := self._parsed_until_s - PARSING_BURST_S / PARSING_SHARE - time.monotonic()) > 0:
            time.sleep(min(rest_s, POLL_S))
            return
        try:
            ready = select.select(list(links), [], [], POLL_S)[0]
        except OSError:  # the frame loop has just closed a stream that failed
            return
        for fd in ready:
            self._read(links[fd])

    def _read(self, link: int) -> None:
        now_ns, cpu_s = time.monotonic_ns(), time.thread_time()
        with self._lock:
            data = self._transports[link].read()
        if self._tap and data:
            self._tap(f"/mavlink/{link}/in", data)
        for message in self.station.parse(link, data):
            with self._lock:
                self.station.handle(link, message, now_ns)
        spent_s = time.thread_time() - cpu_s
        self._parsed_until_s = max(self._parsed_until_s, now_ns / NS_PER_S) + spent_s / PARSING_SHARE

    def _write(self, outgoing: Outgoing) -> None:
        for link, packet in outgoing:
            self._transports[link].write(packet)
            if self._tap:
                self._tap(f"/mavlink/{link}/out", packet)
