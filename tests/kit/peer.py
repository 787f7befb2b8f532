"""The far end of the service's link: an autopilot, and an ear for all that the service says."""

import os
import select
import socket
import threading
import time

from goosesight.mavlink.reports import Reports
from goosesight.mavlink.wire import Wire
from goosesight_tools.sim.autopilot import Autopilot
from tests.kit.command import wait_until
from tests.kit.scenes import pose_of

NOTICE_S, RECOVERY_S, RESTART_S = 0.5, 3, 15


class Peer:
    """On a UDP socket of its own, or on the far side of a pseudo-terminal. Use it in a `with`."""

    def __init__(self, terminal=None):
        self.autopilot = Autopilot(lambda _: pose_of((0, 0, -6)), time.monotonic_ns() - 40 * 10**9)
        self.reports, self.texts, self.values = [], [], {}  # reports come with their time of arrival
        self._socket, self._terminal, self._service = socket.socket(type=socket.SOCK_DGRAM), terminal, None
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"udpout:127.0.0.1:{self._socket.getsockname()[1]}"
        self._wire, self._assembler, self._done = Wire(1, 191), Reports(), False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done = True
        self._thread.join()
        self._socket.close()

    def first(self, since_s, wanted, timeout_s=30):
        """The time of the first report since then that is as wanted."""
        return wait_until(
            lambda: next((t for t, report in self.reports if t > since_s and wanted(report)), None), timeout_s
        )

    def sees_targets(self, since_s=0):
        return self.first(since_s, lambda report: report.targets and report.status.has_pose)

    def shows(self, fault, since_s):
        return self.first(since_s, lambda report: fault in report.status.faults.names)

    def between(self, start_s, end_s):
        return [report for time_s, report in self.reports if start_s <= time_s <= end_s]

    def _serve(self):
        while not self._done:
            data = b""
            if select.select([self._terminal or self._socket], [], [], 0.005)[0]:
                data, self._service = (
                    (os.read(self._terminal, 4096), True) if self._terminal else self._socket.recvfrom(4096)
                )
            now_ns = time.monotonic_ns()
            for message in self._wire.parse(data):
                self._hear(message, now_ns)
            for packet in (
                self.autopilot.feed(data, now_ns) + self.autopilot.poll(now_ns) if self._service else ()
            ):
                os.write(self._terminal, packet) if self._terminal else self._socket.sendto(
                    packet, self._service
                )

    def _hear(self, message, now_ns):
        if message.get_type() == "TUNNEL":
            payload = bytes(message.payload[: message.payload_length])
            self.reports += [(now_ns / 1e9, report) for report in self._assembler.feed(payload, now_ns)]
        elif message.get_type() == "STATUSTEXT":
            self.texts.append(message.text)
        elif message.get_type() == "NAMED_VALUE_FLOAT":
            self.values[message.name] = message.value
