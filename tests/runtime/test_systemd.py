import socket

import pytest

from goosesight.runtime import systemd


@pytest.fixture
def manager(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.bind(str(tmp_path / "notify"))
        line.settimeout(5)
        monkeypatch.setenv("NOTIFY_SOCKET", line.getsockname())
        yield line


def test_a_slow_start_keeps_extending_its_timeout_and_then_is_ready(manager):
    with systemd.starting():
        assert [manager.recv(99), manager.recv(99)] == [b"EXTEND_TIMEOUT_USEC=60000000"] * 2
    while (message := manager.recv(99)).startswith(b"EXTEND"):
        pass
    assert message == b"READY=1"


def test_a_start_that_fails_is_never_ready(manager):
    with pytest.raises(KeyError), systemd.starting():
        raise KeyError
    systemd.notify("END")
    assert b"READY=1" not in list(iter(lambda: manager.recv(99), b"END"))
