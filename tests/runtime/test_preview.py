import http.client
import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing

import click
import numpy as np
import pytest

from goosesight.cli.run import preview_option
from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Depth, Frame
from goosesight.core.health import Fault
from goosesight.core.result import Result
from goosesight.runtime.loop import Outcome
from goosesight.runtime.preview import screen as screen_module
from goosesight.runtime.preview import server
from goosesight.runtime.preview.screen import Screen
from goosesight.runtime.preview.server import serving
from tests.kit.browser import chromium, picture_widths, visiting
from tests.kit.command import free_port, wait_until
from tests.kit.folders import write_field
from tests.kit.models import constant_model, yolov8_output
from tests.kit.peer import Peer


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def port():
    return free_port(socket.SOCK_STREAM)


def outcome(index=0, faults=Fault.NONE, depth=None):
    frame = Frame(index, 0, np.zeros((48, 64, 3), np.uint8), depth=depth)
    return Outcome(frame, Result(index, 0, faults=faults), {}, 0, None)


def ask(port, path="/state", method="GET", host="localhost"):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request(method, path, headers={"Host": host})
            response = connection.getresponse()
        except ConnectionError:
            return None, b""
        return response.status, response.read()


def headline(page, text):
    page.locator("#health", has_text=text).wait_for(timeout=20_000)


def test_the_running_service_is_seen_in_a_browser_until_it_stops(browser, port, tmp_path):
    output = yolov8_output([((300, 220, 340, 260), 0.9, 0), ((100, 100, 140, 140), 0.9, 1)], 2, 10)
    model = constant_model(tmp_path / "m.onnx", output, shape=(1, 3, 480, 640), names=["<b>", "=1+1"])
    with Peer() as peer:
        config = write_field(tmp_path / "field", model, peer.url, '[recorder]\nwhen = "never"')
        command = [sys.executable, "-m", "tests.kit.service", config.parent, "run", "--config", config]
        command += ["--target", "<b>", "--target", "=1+1", "--preview", str(port)]
        with subprocess.Popen(command) as service, ExitStack() as opened:
            opened.callback(service.terminate)
            wait_until(lambda: ask(port)[0])
            page = opened.enter_context(visiting(browser, f"http://127.0.0.1:{port}/"))
            page.locator("#targets tr").nth(1).wait_for()
            assert sorted(page.locator("#targets td:nth-child(2)").all_inner_texts()) == ["<b>", "=1+1"]
            assert page.locator("b").count() == 0
            assert wait_until(lambda: picture_widths(page, "img") == [640, 320])
            service.terminate()
            assert service.wait(10) == 0
            headline(page, "NO CONNECTION")
            assert page.get_attribute("#view", "class") == "stale"


def test_the_page_shows_faults_and_never_passes_off_an_old_picture(browser, port):
    camera = [Fault.NO_CAMERA]
    with (
        serving(("127.0.0.1", port), lambda: camera[0]) as screen,
        visiting(browser, f"http://127.0.0.1:{port}/") as page,
    ):
        headline(page, "BLIND: no frame yet")
        assert "unplugged" in page.inner_text("#faults")
        camera[0] = Fault.NONE
        wait_until(lambda: screen.show(outcome(7, Fault.USB_2)) or "USB 3 port" in page.inner_text("header"))
        headline(page, "BLIND: no frame for")
        assert [page.get_attribute("#view", "class"), page.inner_text("#index")] == ["stale", "7"]
        assert (page.inner_text("#height"), page.is_visible("#no-depth")) == ("unknown", True)


def test_nothing_is_drawn_unasked_and_eager_viewers_share_one_drawing(monkeypatch):
    drawn, screen = [], Screen()
    monkeypatch.setattr(screen_module, "DRAW_PERIOD_NS", 10**12)
    monkeypatch.setattr(screen_module, "annotate", lambda frame, _: drawn.append(frame.index) or frame.bgr)
    for index in range(100):
        screen.show(outcome(index))
        if index >= 50:
            screen.state()
    assert drawn == [50]


def test_the_loop_does_not_wait_for_a_viewer_that_is_drawing(monkeypatch):
    drawing, done, screen = threading.Event(), threading.Event(), Screen()
    monkeypatch.setattr(screen_module, "_described", lambda _: drawing.set() or done.wait(10))
    screen.show(outcome())
    (viewer := threading.Thread(target=screen.state)).start()
    drawing.wait(10)
    screen.show(outcome(1))
    assert viewer.is_alive()
    done.set()


def test_near_is_red_far_is_blue_and_no_reading_is_black():
    near, far, none, saturated = screen_module._colored(
        Depth(np.array([[100, 6000, 0, 65535]], "u2"), 0.005)
    )[0]
    assert (near.argmax(), far.argmax(), none.max(), saturated.max()) == (2, 0, 0, 0)


def test_silent_viewers_are_bounded_and_then_dropped(port, monkeypatch):
    monkeypatch.setattr(server._Handler, "timeout", 1)
    threads = threading.active_count()
    with serving(("127.0.0.1", port)), ExitStack() as opened:
        for _ in range(server.MAX_CONNECTIONS + 8):
            opened.enter_context(socket.create_connection(("127.0.0.1", port)))
            time.sleep(0.002)
        assert threading.active_count() <= threads + 1 + server.MAX_CONNECTIONS
        wait_until(lambda: ask(port)[0] == 200)


def test_it_only_reads_and_on_loopback_answers_only_to_loopbacks_names(port):
    with serving(("127.0.0.1", port)):
        assert json.loads(ask(port)[1])["frame"] is None
        assert [ask(port, host=host)[0] for host in ("LocalHost:9", "127.0.0.1", "[::1]:80")] == [200] * 3
        assert [ask(port, host=host)[0] for host in ("a.test", "127.0.0.1.test", "[", "")] == [403] * 4
        assert [ask(port, method=method)[0] for method in ("POST", "PUT", "DELETE")] == [501] * 3
        assert ask(port, "/server.py")[0] == 404


def test_a_port_in_use_is_named(port):
    with (
        serving(("127.0.0.1", port)),
        pytest.raises(GoosesightError, match=f"{port}: Address already in use"),
    ):
        serving(("127.0.0.1", port)).__enter__()


def address(*arguments):
    command = click.command()(preview_option(lambda preview: preview))
    return command.main(arguments, standalone_mode=False)


def test_it_is_off_by_default_and_on_loopback_unless_a_host_is_named():
    assert [address(), address("--preview")] == [None, ("127.0.0.1", 8080)]
    assert [address("--preview", text) for text in ("81", ":81", "0.0.0.0:81", "[::1]:81")] == [
        *[("127.0.0.1", 81), ("127.0.0.1", 81), ("0.0.0.0", 81), ("::1", 81)]
    ]
    for text in ("jetson", "70000", "http://a:1", ""):
        with pytest.raises(click.BadParameter, match="is not PORT or HOST:PORT"):
            address("--preview", text)


def test_the_service_imports_none_of_it_while_it_is_off():
    program = "import sys, goosesight.cli.run; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "goosesight.runtime.loop" in loaded
    assert not {"goosesight.runtime.preview", "http.server"}.intersection(loaded)
