"""Each measurement is a process of its own, watched from outside."""

import json
import os
import socket
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.peer.inputs import GOOSESIGHT

WARM_UP_FRAMES = 10
# No telemetry, no download and no installing of packages.
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}


def watch(command: list, environment: dict | None = None) -> dict:
    """The figures of a process that prints a JSON line for each frame."""
    started_s, times_s, lines, cpu_s = time.monotonic(), [], [], []
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | (environment or {}),
    ) as process:
        for line in process.stdout:
            if line.startswith(b'{"frame"'):
                times_s.append(time.monotonic())
                lines.append(line)
                if not len(lines) % WARM_UP_FRAMES and (usage := _usage(process.pid)):
                    cpu_s.append((len(lines), *usage))
    if process.returncode:
        raise RuntimeError(f"failed: {' '.join(map(str, command))}")
    periods_ms, frames = (
        np.diff(times_s[WARM_UP_FRAMES:]) * 1000,
        list(map(json.loads, lines[WARM_UP_FRAMES:])),
    )
    (first, first_s, _), (last, last_s, peak_mb) = cpu_s[0], cpu_s[-1]
    return {
        "first_result_s": times_s[0] - started_s,
        "frame_ms": periods_ms.mean(),
        "jitter_ms": periods_ms.std(),
        "cpu_ms": (last_s - first_s) / (last - first) * 1000,
        "peak_mb": peak_mb,
        "host_ms": statistics.median(frame.get("host_ms", np.nan) for frame in frames),
        "targets": statistics.fmean(
            n if isinstance(n := frame["targets"], int) else len(n) for frame in frames
        ),
    }


def _usage(pid: int) -> tuple[float, float] | None:
    """CPU seconds and peak resident megabytes, while it lives."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()
    return (sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak[0]) * 1024 / 1e6) if peak else None


def peer(python: Path, folder: Path, model: Path, source: Path, min_score: float, mode: str) -> dict:
    source = source / "color" if source.is_dir() else source
    command = [python, Path(__file__).with_name("ultralytics_track.py"), model, source, min_score, mode]
    return watch(command, OFFLINE | {"YOLO_CONFIG_DIR": str(folder)})


def replay(source: Path, *options: object) -> dict:
    with socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        link = f"udpout:127.0.0.1:{sink.getsockname()[1]}"
        return watch([*GOOSESIGHT, "replay", source, "--jsonl=-", "--mavlink", link, *options])


def bench(source: Path, *options: object) -> dict:
    command = [*GOOSESIGHT, "bench", source, "--duration=1.5", "--json=-", *options]
    figures = json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout)
    return {"host_ms": figures["host_ms_p50"], "targets": figures["detections_per_frame"]}


def bare_network(model: Path) -> dict:
    """ONNX Runtime alone, on the number of threads that suits it best."""
    means_ms = []
    for threads in {1, len(os.sched_getaffinity(0))}:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(model, options)
        feed = {
            one.name: np.random.default_rng(0).random(one.shape, np.float32) for one in session.get_inputs()
        }
        times_s = [(session.run(None, feed), time.monotonic())[1] for _ in range(60)]
        means_ms.append(np.diff(times_s[WARM_UP_FRAMES:]).mean() * 1000)
    return {"frame_ms": min(means_ms)}
