"""What the preview costs the service, on simulated pictures played live at 30 Hz.

python benchmarks/preview.py
"""

import logging
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import cv2
import numpy as np

from goosesight.config import Config
from goosesight.core.health import Fault
from goosesight.core.units import to_ns
from goosesight.runtime import hardware
from goosesight.runtime.loop import Loop
from goosesight.runtime.preview.server import serving
from goosesight.runtime.source import Source
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation

FRAMES, FPS, ROUNDS = 90, 30, 4
# Each runs in a process of its own, and is given the port.
VIEWERS = {
    "off": None,
    "nobody watches": "",
    "one viewer": """
while True:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/state").read()
    time.sleep(0.2)""",
    "ten that never read": """
held = [socket.create_connection(("127.0.0.1", port)) for _ in range(10)]
for one in held:
    one.sendall(b"GET /state HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n")
time.sleep(60)""",
}


def play(frame, viewer):
    """Milliseconds from each exposure to the wire; of the loop's CPU a frame; and of all other threads'."""
    frames = (replace(frame, index=index, exposure_ns=to_ns(index / FPS)) for index in range(FRAMES))
    source = Source(frames, frame.bgr.shape[1::-1], "realtime", True, faults=lambda: Fault.NONE)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as opened:
        screen = None if viewer is None else opened.enter_context(serving(("127.0.0.1", port)))
        loop = opened.enter_context(Loop(Config().with_detector(threads=1).with_links(), source))
        if viewer:
            program = f"import socket, time, urllib.request\nport = {port}\ntime.sleep(0.1){viewer}"
            opened.callback(opened.enter_context(subprocess.Popen([sys.executable, "-c", program])).kill)
        latency_ms, loop_s, all_s = [], time.thread_time(), time.process_time()
        for outcome in loop:
            latency_ms.append(outcome.latency_ns / 1e6)
            if screen:
                screen.show(outcome)
        loop_s, all_s = time.thread_time() - loop_s, time.process_time() - all_s
    return latency_ms, 1000 * loop_s / len(latency_ms), 1000 * (all_s - loop_s) / len(latency_ms)


def main():
    logging.disable()
    cv2.setNumThreads(1)
    frame, runs = Simulation(Scenario(flight="hover")).frame(0), {name: [] for name in VIEWERS}
    for _ in range(ROUNDS):  # in turn, as a shared machine's speed wanders
        for name, viewer in VIEWERS.items():
            runs[name].append(play(frame, viewer))
    print(f"{hardware.describe()}\n")
    print("| Preview | Loop | Other threads | Latency, p50 and p95 |\n|---|---|---|---|")
    for name, found in runs.items():
        latency_ms, loop_ms, other_ms = zip(*found, strict=True)
        p50, p95 = np.percentile(np.concatenate(latency_ms), (50, 95))
        print(f"| {name} | {np.median(loop_ms):.1f} | {np.median(other_ms):.2f} | {p50:.1f}, {p95:.1f} |")


if __name__ == "__main__":
    main()
