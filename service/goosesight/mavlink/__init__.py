"""Targets out and poses in, over MAVLink 2. Mission code needs only `TargetReceiver`."""

from goosesight.core.result import Target
from goosesight.mavlink.codec import Status
from goosesight.mavlink.receiver import TargetReceiver
from goosesight.mavlink.reports import Report

__all__ = ["Report", "Status", "Target", "TargetReceiver"]
