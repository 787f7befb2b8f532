"""A simulation in real time: the service's camera, and an autopilot at the far end of a UDP socket."""

import contextlib
import select
import socket
import threading
import time

from goosesight.core.health import Fault
from goosesight.core.units import NS_PER_S, to_ns
from goosesight.runtime.source import Source
from goosesight.sources.feeds import Producer
from goosesight_tools.sim.autopilot import Autopilot
from goosesight_tools.sim.simulation import Simulation

POLL_S = 0.005
BOOTED_BEFORE_S = 40.0  # so that its clock is plainly not ours


class LiveSimulation:
    """Use it in a `with`. The flight starts with the loop; link the service to `url`."""

    def __init__(self, simulation: Simulation, system: int = 1) -> None:
        self._simulation = simulation
        self._system = system
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"udpout:127.0.0.1:{self._socket.getsockname()[1]}"
        self.start_ns = 0  # the flight's time 0, on the monotonic clock
        self._closing = False
        self._thread = threading.Thread(target=self._fly, name="autopilot", daemon=True)

    def __enter__(self) -> "LiveSimulation":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close()

    def source(self) -> Source:
        size = (self._simulation.lens.width, self._simulation.lens.height)
        return Source(
            self._frames(),
            size,
            "realtime",
            newest_only=True,
            faults=lambda: Fault.NONE,
            on_start=self._start,
            fps=self._simulation.scenario.fps,
        )

    def _start(self, start_ns: int) -> None:
        self.start_ns = start_ns
        self._thread.start()

    def _frames(self) -> Producer:
        """Where rendering is slower than the camera, the frames that it is too late for are left out."""
        index, fps = 0, self._simulation.scenario.fps
        while index < self._simulation.frame_count:
            yield self._simulation.frame(index)
            index = max(index + 1, int((time.monotonic_ns() - self.start_ns) / NS_PER_S * fps))

    def _fly(self) -> None:
        autopilot = Autopilot(
            lambda now_ns: self._simulation.reported_pose((now_ns - self.start_ns) / NS_PER_S),
            self.start_ns - to_ns(BOOTED_BEFORE_S),
            self._simulation.scenario.pose_rate_hz,
            self._system,
        )
        service = None
        while not self._closing:
            packets = []
            if select.select([self._socket], [], [], POLL_S)[0]:
                data, service = self._socket.recvfrom(65536)
                packets = autopilot.feed(data, time.monotonic_ns())
            if service:
                with contextlib.suppress(OSError):
                    for packet in packets + autopilot.poll(time.monotonic_ns()):
                        self._socket.sendto(packet, service)
