"""Runs the real command in a process of its own."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "goosesight"]


def goosesight(*arguments, cwd=None):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=170
    )


def replay(*arguments):
    done = goosesight("replay", *arguments, "--jsonl", "-")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def refusal(*arguments, status=1):
    """The one line that a failing command prints."""
    done = goosesight(*arguments)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    [line] = done.stderr.splitlines()
    return line


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines(keepends=True) if line.endswith("\n")]


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not (outcome := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.01)
    return outcome


@contextmanager
def listening(jsonl):
    """`goosesight listen` on a free port; gives the URL to send to."""
    address = f"127.0.0.1:{free_port()}"
    command = [*COMMAND, "listen", f"udpin:{address}", "--jsonl", str(jsonl)]
    with (
        jsonl.with_suffix(".txt").open("w") as text,
        subprocess.Popen(command, stdout=text, stderr=subprocess.PIPE) as process,
    ):
        try:
            assert b"listening" in process.stderr.readline()
            yield f"udpout:{address}"
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(10) == 0
