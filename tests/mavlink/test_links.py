"""Real sockets and a real serial device."""

import os
import select
import socket
import tty
from contextlib import contextmanager

import pytest

from goosesight.core.errors import GoosesightError
from goosesight.core.result import Result
from goosesight.mavlink import TargetReceiver
from goosesight.mavlink.settings import LinkSettings, MavlinkSettings
from goosesight.mavlink.transports import open_transport
from goosesight.mavlink.urls import parse_url
from goosesight.mavlink.wire import Wire, heartbeat
from goosesight.runtime.links import Links
from tests.kit.command import free_port, wait_until
from tests.kit.scenes import target

RESULT = Result(0, 0, targets=(target(1), target(2), target(3)))


@contextmanager
def links_to(*urls):
    links = Links(MavlinkSettings(link=tuple(LinkSettings(url=url) for url in urls)), False, None)
    with links.plugged_in(None):
        yield links


def delivered(links, receiver):
    def answer():
        links.publish(RESULT, 0)
        return receiver.receive(0.05)

    return wait_until(answer).targets


@pytest.mark.parametrize(
    ("ours", "theirs"), [("udpout", "udpin"), ("udpin", "udpout"), ("tcp", "tcpin"), ("tcpin", "tcp")]
)
def test_targets_arrive_and_a_restarted_peer_is_found_again(ours, theirs):
    address = f"127.0.0.1:{free_port(socket.SOCK_STREAM if 'tcp' in ours else socket.SOCK_DGRAM)}"
    with links_to(f"{ours}:{address}") as links:
        for _ in range(2):
            with TargetReceiver(f"{theirs}:{address}") as receiver:
                assert delivered(links, receiver) == RESULT.targets


def test_the_receiver_turns_blind_when_the_service_falls_silent():
    address = f"127.0.0.1:{free_port()}"
    with TargetReceiver(f"udpin:{address}") as receiver:
        assert not receiver.sees()
        with links_to(f"udpout:{address}") as links:
            delivered(links, receiver)
        wait_until(lambda: not receiver.sees())
        assert receiver.targets() == []


def test_a_serial_port_that_nobody_reads_drops_whole_packets_and_never_blocks():
    far, near = os.openpty()
    tty.setraw(far)
    port, sender, received = open_transport(parse_url(f"{os.ttyname(near)},921600")), Wire(1, 192), b""
    for _ in range(20_000):
        port.write(sender.pack(heartbeat()))
    assert port.dropped > 10_000
    for _ in range(2):
        while select.select([far], [], [], 0.1)[0]:
            received += os.read(far, 65536)
        port.write(b"")
    assert len(Wire(1, 191).parse(received)) * 21 == len(received) > 0
    port.close()
    os.close(far)
    os.close(near)


def test_a_port_in_use_is_one_line():
    url = f"udpin:127.0.0.1:{free_port()}"
    with TargetReceiver(url), pytest.raises(GoosesightError, match=f"{url}: Address already in use"):
        TargetReceiver(url)


def test_a_link_that_carries_none_of_the_targets_is_not_taken_for_an_empty_field():
    address = f"127.0.0.1:{free_port()}"
    settings = MavlinkSettings(link=(LinkSettings(url=f"udpout:{address}", max_targets=0),))
    with (
        TargetReceiver(f"udpin:{address}") as receiver,
        (links := Links(settings, False, None)).plugged_in(None),
    ):
        assert (delivered(links, receiver), receiver.sees()) == ((), False)
