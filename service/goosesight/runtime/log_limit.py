"""Keeps a warning that recurs from filling the journal."""

import logging
import re
import time

PERIOD_S = 10.0
MAX_KINDS = 200


class LogLimit(logging.Filter):
    """Warnings that differ only in their numbers pass once a period, with the count of those held back."""

    def __init__(self) -> None:
        super().__init__()
        self._kinds: dict[str, tuple[float, int]] = {}  # when it last passed, and how many were held since

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        message, now_s = record.getMessage(), time.monotonic()
        kind = re.sub(r"\d+", "", message)
        passed_s, held = self._kinds.pop(kind, (-PERIOD_S, 0))
        passes = now_s - passed_s >= PERIOD_S
        self._kinds[kind] = (now_s, 0) if passes else (passed_s, held + 1)
        if len(self._kinds) > MAX_KINDS:
            self._kinds.pop(next(iter(self._kinds)), None)
        if passes and held:
            record.msg, record.args = f"{message} (and {held} times before that)", None
        return passes
