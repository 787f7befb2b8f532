import json
import re
import socket

from tests.kit.command import free_port, wait_until
from tests.runtime.test_preview import ask
from tests.systemd.test_unit import UNIT, needs_systemd, service  # noqa: F401


def test_the_preview_is_served_under_the_units_restrictions(service, tmp_path):  # noqa: F811
    systemctl, port, unit = service[0], free_port(socket.SOCK_STREAM), tmp_path / UNIT.name
    # The manager forgets a unit that has never run, so it reads this afresh.
    unit.write_text(re.sub("ExecStart=.*", rf"\g<0> --preview {port}", unit.read_text()))
    assert (systemctl("start"), systemctl("is-active")) == ("", "active")
    assert b"<title>goosesight</title>" in ask(port, "/")[1]
    wait_until(lambda: (json.loads(ask(port)[1])["frame"] or {}).get("target_count") == 1)
