"""Failures that the user can mend. Each is shown as one line, with no traceback."""


class GoosesightError(Exception):
    """The message names the thing, the cause and the mend."""

    exit_status = 1


class ConfigError(GoosesightError):
    """A bad config or model: starting again will not help."""

    exit_status = 78  # EX_CONFIG in sysexits.h


class DeviceError(GoosesightError):
    """Hardware that fails now and may work at the next start, so never a reason to stay down."""
