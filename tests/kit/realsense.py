"""A D455 made of the real SDK's software device."""

import itertools
import threading
import time

import numpy as np
import pyrealsense2 as rs

from goosesight.core.lens import Lens

COLOR = Lens(640, 480, 385, 385, 320, 240, (-0.057, 0.067, 0.0005, 0.0007, -0.021))
COLOR_OPTIONS = {"exposure": 10_000, "gain": 128, "enable_auto_exposure": 1, "auto_exposure_priority": 1}


class _Context(rs.context):
    """The SDK lists only what it finds on USB."""

    def __init__(self, camera):
        super().__init__()
        self.query_devices = lambda: [camera.device] * camera.plugged


class SoftwareCamera:
    """`context` is an SDK context in which it is the only device."""

    def __init__(self, lens=COLOR, baseline_m=0.059, depth_units=0.001, usb="3.2"):
        self.device, self._depth_units, self._numbers = rs.software_device(), depth_units, itertools.count(1)
        details = {"name": "Software D455", "serial_number": "123", "usb_type_descriptor": usb}
        for key, text in (details | {"firmware_version": "0", "firmware_update_id": "0"}).items():
            self.device.register_info(getattr(rs.camera_info, key), text)
        self._depth = self._add("Stereo Module", rs.stream.depth, rs.format.z16, 2, lens, [0] * 5)
        self._color = self._add("RGB Camera", rs.stream.color, rs.format.bgr8, 3, lens, list(lens.coeffs))
        self._depth[0].add_read_only_option(rs.option.depth_units, depth_units)
        self._offer(self._depth[0], "visual_preset", 5)
        for name, most in COLOR_OPTIONS.items():
            self._offer(self._color[0], name, most)
        offset = rs.extrinsics()
        offset.rotation, offset.translation = [1, 0, 0, 0, 1, 0, 0, 0, 1], [-baseline_m, 0, 0]
        self._depth[1].register_extrinsics_to(self._color[1], offset)
        self.device.create_matcher(rs.matchers.default)
        self.context = _Context(self)
        # Ways to go wrong while playing.
        self.plugged, self.silent, self.frozen, self.picture = True, False, False, None
        self.depth_lag_ms = self.clock_step_ms = 0

    def option(self, name):
        sensor = self._depth[0] if name == "visual_preset" else self._color[0]
        return sensor.get_option(getattr(rs.option, name))

    def push(self, bgr, counts, number=None):
        number = number or next(self._numbers)
        stamp_ms = (1000 + number * 1000 / 30 + self.clock_step_ms) % (2**32 / 1000)
        for (sensor, profile), image, lag_ms in (
            (self._depth, counts, self.depth_lag_ms),
            (self._color, bgr, 0),
        ):
            frame = rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp = image, image.strides[0], image.strides[1]
            frame.profile, frame.depth_units, frame.frame_number = profile, self._depth_units, number
            frame.timestamp = stamp_ms - lag_ms
            frame.domain = rs.timestamp_domain.hardware_clock
            sensor.on_video_frame(frame)

    def play(self, pictures):
        """At 30 Hz, on a thread of its own. Set the event that is returned to stop."""
        stop, start_s = threading.Event(), time.monotonic()

        def stream():
            shown = 1
            for number, (bgr, counts) in enumerate(pictures, 1):
                if stop.wait(start_s + number / 30 - time.monotonic()):
                    return
                shown = shown if self.frozen else number
                if self.plugged and not self.silent:
                    self.push(bgr if self.picture is None else self.picture, counts, shown)

        threading.Thread(target=stream, daemon=True).start()
        return stop

    def _add(self, name, kind, pixel_format, bytes_per_pixel, lens, coeffs):
        k, stream, sensor = rs.intrinsics(), rs.video_stream(), self.device.add_sensor(name)
        k.width, k.height, k.fx, k.fy, k.ppx, k.ppy = (
            lens.width,
            lens.height,
            lens.fx,
            lens.fy,
            lens.cx,
            lens.cy,
        )
        k.model, k.coeffs = (
            rs.distortion.inverse_brown_conrady if any(coeffs) else rs.distortion.brown_conrady,
            coeffs,
        )
        stream.type, stream.uid, stream.fmt, stream.bpp = kind, bytes_per_pixel, pixel_format, bytes_per_pixel
        stream.width, stream.height, stream.fps, stream.intrinsics = lens.width, lens.height, 30, k
        return sensor, sensor.add_video_stream(stream, True).as_video_stream_profile()

    @staticmethod
    def _offer(sensor, name, most):
        limits = rs.option_range()
        limits.min, limits.max, limits.step, limits.default = 0, most, 1, 1
        sensor.add_option(getattr(rs.option, name), limits, True)


def flat(bgr=(0, 0, 0), counts=4000, lens=COLOR):
    shape = (lens.height, lens.width)
    return np.full((*shape, 3), bgr, np.uint8), np.full(shape, counts, np.uint16)
