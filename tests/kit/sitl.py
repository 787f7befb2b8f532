"""A real ArduCopter in SITL and a real mavlink-router, each named by an environment variable."""

import os
import re
import select
import socket
import struct
import subprocess
import threading
import time
import tty
from contextlib import contextmanager
from pathlib import Path

import pytest

from goosesight.mavlink.vehicle import Vehicle
from goosesight.mavlink.wire import Wire, dialect
from goosesight_tools.sim.autopilot import ORIGIN
from tests.kit.command import free_port, wait_until

ROUTER_CONFIG = Path(__file__).resolve().parents[2] / "systemd" / "mavlink-router.conf"
MODE_SWITCH_US = {"AUTO": 1100, "LOITER": 1900}
# A quadcopter that counts as calibrated, with AUTO and LOITER at the ends of its mode switch.
PARAMETERS = {
    **{"FRAME_CLASS": 1, "FRAME_TYPE": 0, "BATT_MONITOR": 4, "BATT_CAPACITY": 30000, "FS_THR_ENABLE": 1},
    **{"FLTMODE1": 3, "FLTMODE6": 5, "WPNAV_SPEED": 300, "SIM_WIND_SPD": 4, "SIM_WIND_TURB": 1},
    **{"SERIAL1_BAUD": 921, "SERIAL2_BAUD": 921, "LOG_BACKEND_TYPE": 0, "TERRAIN_ENABLE": 0},
    **{f"INS_ACC{n}OFFS_{axis}": 0.001 for n in ("", "2") for axis in "XYZ"},
    **{f"INS_ACC{n}SCAL_{axis}": 1.001 for n in ("", "2") for axis in "XYZ"},
}


def program(variable):
    if not (path := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name the program; see docs/mission.md")
    return path


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def router(folder):
    """With our config, but for its ports. Gives its UART's far end, and the two processes' URLs."""
    far, near = os.openpty()
    tty.setraw(near)
    ports = {"14550": free_port(), "14551": free_port()}
    text = ROUTER_CONFIG.read_text().replace("/dev/ttyTHS1", os.ttyname(near))
    (folder / "router.conf").write_text(re.sub("1455[01]", lambda port: str(ports[port[0]]), text))
    with running(program("GOOSESIGHT_ROUTER"), "-c", folder / "router.conf", "-d", folder / "none"):
        yield far, *(f"udpout:127.0.0.1:{port}" for port in ports.values())
    os.close(far)
    os.close(near)


class Sitl:
    """Plays its ground station and its transmitter. `uart` is a descriptor to join TELEM2 to.

    Without one, `urls` are TELEM1 and TELEM2, and the autopilot itself routes between them.
    """

    def __init__(self, folder, uart=None):
        self.vehicle, self.last, self.heard = Vehicle(1), {}, []
        self.pulses_us = [1500, 1500, 1000, 1500, MODE_SWITCH_US["LOITER"], 1000, 1000, 1000]
        self._folder, self._uart, self._wire, self._done = folder, uart, Wire(255, 190), False
        self._station, self._telem2 = sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        self._ports = free_port(), self._telem2.getsockname()[1] if uart else free_port()
        self.urls = [f"udpin:127.0.0.1:{port}" for port in self._ports]
        self._radio_port, self._peers, self._lock = free_port(), {}, threading.RLock()

    @contextmanager
    def booted(self):
        (self._folder / "sitl.parm").write_text(
            "".join(f"{name} {value}\n" for name, value in PARAMETERS.items())
        )
        ports = (self._station.getsockname()[1], *self._ports)
        command = [
            *(program("GOOSESIGHT_SITL"), "--wipe", "--model=+", "--speedup=10", "--defaults=sitl.parm"),
            *(f"--serial{number}=udpclient:127.0.0.1:{port}" for number, port in enumerate(ports)),
            *(f"--serial{number}=none" for number in range(5, 9)),
            f"--home={ORIGIN.lat_deg},{ORIGIN.lon_deg},{ORIGIN.alt_m},0",
            f"--rc-in-port={self._radio_port}",
        ]
        (thread := threading.Thread(target=self._serve, daemon=True)).start()
        try:
            with running(*command, cwd=self._folder, stdout=subprocess.DEVNULL):
                yield self
        finally:
            self._done = True
            thread.join()

    @property
    def mode(self):
        return self.last["HEARTBEAT"].custom_mode

    @property
    def state(self):
        """North, east and down; and their speeds."""
        m = self.last["LOCAL_POSITION_NED"]
        return (m.x, m.y, m.z), (m.vx, m.vy, m.vz)

    def pose_at(self, time_ns):
        with self._lock:
            return self.vehicle.pose_at(time_ns)

    def texts(self, since_s=0):
        return [m.text for time_s, m in self.heard if time_s > since_s and m.get_type() == "STATUSTEXT"]

    def send(self, message):
        with self._lock:
            self._station.sendto(self._wire.pack(message), self._peers[self._station])

    def command(self, number, *parameters):
        self.send(dialect.MAVLink_command_long_message(1, 1, number, 0, *(*parameters, *[0] * 7)[:7]))

    def set(self, name, value):
        self.send(
            dialect.MAVLink_param_set_message(1, 1, name.encode(), value, dialect.MAV_PARAM_TYPE_REAL32)
        )

    def select(self, mode):
        self.command(dialect.MAV_CMD_DO_SET_MODE, 1, mode)
        wait_until(lambda: self.mode == mode)

    def take_off(self, height_m):
        wait_until(lambda: any("using GPS" in text for text in self.texts()), 90)
        self.select(4)
        while not self.vehicle.armed:
            self.command(dialect.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            time.sleep(0.3)
        self.command(dialect.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, height_m)
        self.pulses_us[2] = 1500
        wait_until(lambda: "LOCAL_POSITION_NED" in self.last and self.state[0][2] < 0.5 - height_m)
        self.set("SIM_SPEEDUP", 1)
        time.sleep(1)

    def upload(self, waypoints_ned_m):
        places = [ORIGIN.moved(point) for point in [(0, 0, 0), *waypoints_ned_m]]
        self.send(dialect.MAVLink_mission_count_message(1, 1, len(places)))
        for number, place in enumerate(places):
            time.sleep(0.1)
            where = round(place.lat_deg * 1e7), round(place.lon_deg * 1e7), place.alt_m - ORIGIN.alt_m
            kind = dialect.MAV_FRAME_GLOBAL_RELATIVE_ALT, dialect.MAV_CMD_NAV_WAYPOINT
            self.send(dialect.MAVLink_mission_item_int_message(1, 1, number, *kind, 0, 1, 0, 0, 0, 0, *where))
        assert wait_until(lambda: self.last.pop("MISSION_ACK", None)).type == dialect.MAV_MISSION_ACCEPTED

    def _serve(self):
        radio_due_s = 0
        while not self._done:
            for one in select.select(
                [self._station, self._telem2, *filter(None, [self._uart])], [], [], 0.02
            )[0]:
                self._read(one)
            if time.monotonic() > radio_due_s:
                radio_due_s = time.monotonic() + 0.02
                self._telem2.sendto(struct.pack("<8H", *self.pulses_us), ("127.0.0.1", self._radio_port))

    def _read(self, source):
        if source is self._uart:
            data = os.read(source, 4096)
            return self._telem2 in self._peers and self._telem2.sendto(data, self._peers[self._telem2])
        data, peer = source.recvfrom(65536)
        self._peers.setdefault(source, peer)
        if source is self._telem2:
            return os.write(self._uart, data)
        with self._lock:
            for message in self._wire.parse(data):
                if self.vehicle.handle(message, time.monotonic_ns()):
                    self.last[message.get_type()] = message
                self.heard.append((time.monotonic(), message))
            for message in self.vehicle.poll(time.monotonic_ns()):
                self.send(message)
        return None
