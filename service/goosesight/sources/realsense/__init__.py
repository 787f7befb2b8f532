"""RealSense cameras and their recordings. Importing this package loads the SDK."""

from goosesight.core.errors import GoosesightError

try:
    import pyrealsense2  # noqa: F401
except ImportError as error:
    raise GoosesightError(
        f"the RealSense SDK does not load ({error}); it needs the extra `camera` and the "
        "system packages libusb-1.0-0 and libudev1"
    ) from error
