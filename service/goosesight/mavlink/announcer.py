"""What the pilot is told over one link."""

from goosesight.core.health import EXPLANATIONS, Fault, Onsets
from goosesight.mavlink.wire import Message, dialect

SEVERITIES = {
    "blind": dialect.MAV_SEVERITY_ERROR,  # ground stations speak this one aloud
    "degraded": dialect.MAV_SEVERITY_WARNING,
    "ok": dialect.MAV_SEVERITY_INFO,
}


class Announcer:
    """Each fault once, and the end of a blindness that was told."""

    def __init__(self) -> None:
        self._onsets = Onsets()
        self._told_blind = False

    def __call__(self, faults: Fault, sees: bool, now_ns: int) -> list[Message]:
        messages = []
        for fault in self._onsets(faults, now_ns):
            blind = fault.health == "blind"
            self._told_blind |= blind
            messages.append(_text(SEVERITIES[fault.health], "BLIND, " * blind + EXPLANATIONS[fault][0]))
        if self._told_blind and sees:
            self._told_blind = False
            messages.append(_text(SEVERITIES["ok"], "sees again"))
        return messages


def _text(severity: int, text: str) -> Message:
    return dialect.MAVLink_statustext_message(severity, f"goosesight: {text}".encode())
