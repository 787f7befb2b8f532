"""The live camera: finds it, sets it up, stamps its frames, and finds it again when it goes."""

import itertools
import logging
import time
from dataclasses import replace
from typing import Any

import pyrealsense2 as rs

from goosesight.core.health import Fault
from goosesight.core.units import NS_PER_MS, NS_PER_S, Array
from goosesight.sources.feeds import Producer
from goosesight.sources.realsense.device_clock import DeviceClock
from goosesight.sources.realsense.exposure import Exposure
from goosesight.sources.realsense.framesets import Converter, Pair, Pairer, metadata
from goosesight.sources.realsense.sight import Sight
from goosesight.sources.settings import CameraSettings

log = logging.getLogger(__name__)

POLL_MS = 100
RETRY_S = 0.25
FIRST_FRAME_NS = 4 * NS_PER_S  # a D400 takes a second or two to start streaming
STALL_NS = 3 * NS_PER_S // 2
EXPOSURE_PERIOD_NS = 200 * NS_PER_MS  # a new setting takes a few frames to show
MAX_READOUT_US = 200_000
MAX_DEPTH_SIZE = (1280, 720)
USB_2_MODES = ((640, 480, 30), (640, 480, 15))


class Camera:
    def __init__(self, settings: CameraSettings) -> None:
        self.faults = Fault.NONE  # why it gives no frames
        self.complaint = self.description = ""
        self._settings = settings
        self._context = rs.context()
        self._indices = itertools.count()
        self._last_exposure_ns = 0

    def frames(self) -> Producer:
        while True:
            try:
                yield from self._stream(self._device())
            except RuntimeError as error:  # the SDK's only kind
                self.faults = Fault.NO_CAMERA
                if self.complaint != (complaint := " ".join(str(error).split())):
                    log.warning("camera: %s; trying again", complaint)
                self.complaint = complaint
            time.sleep(RETRY_S)
            yield None

    def _device(self) -> Any:
        # Starting a pipeline with no camera would hold the GIL, and so every thread, for 15 s.
        for device in self._context.query_devices():
            if self._settings.serial in (None, _info(device, "serial_number")):
                return device
        wanted = f" with serial {self._settings.serial}" if self._settings.serial else ""
        raise RuntimeError(f"no RealSense{wanted} is plugged in")

    def _stream(self, device: Any) -> Producer:
        pipeline, lasting = self._start(device)
        try:
            controls = _Controls(device, self._settings)
            pairer, converter, clock, sight = Pairer(), Converter(), DeviceClock(), Sight()
            deadline_ns, idle = time.monotonic_ns() + FIRST_FRAME_NS, False
            serial = _info(device, "serial_number")
            while (now_ns := time.monotonic_ns()) < deadline_ns:
                if idle and not any(
                    _info(d, "serial_number") == serial for d in self._context.query_devices()
                ):
                    raise RuntimeError("it has been unplugged")
                arrived, frameset = pipeline.try_wait_for_frames(POLL_MS)
                idle = not arrived
                for pair in pairer.push(frameset, time.monotonic_ns()) if arrived else pairer.flush():
                    frame = converter.frame(pair, next(self._indices), self._exposure_ns(pair, clock))
                    self.faults, self.complaint = Fault.NONE, ""
                    yield replace(frame, faults=lasting | sight.faults(frame))
                    controls.follow(frame.bgr, now_ns)
                    deadline_ns = time.monotonic_ns() + STALL_NS
                yield None
            raise RuntimeError("its frames have stopped")
        finally:
            self.faults = Fault.NO_CAMERA  # before the stop call, which may hang
            pipeline.stop()

    def _start(self, device: Any) -> tuple[Any, Fault]:
        """Only on USB 2 is a lesser mode taken: it is better than none, and the fault says so."""
        asked = width, height, fps = self._settings.width, self._settings.height, self._settings.fps
        usb = _info(device, "usb_type_descriptor") or "?"
        modes = [asked]
        if slow := usb.startswith(("1", "2")):
            modes += [(width, height, min(fps, 15)), *(mode for mode in USB_2_MODES if mode[0] <= width)]
        pipeline = rs.pipeline(self._context)
        pipeline.set_device(device)
        refusal = f"on USB {usb} it does not offer {width}x{height} at {fps} Hz"
        for mode in modes:
            depth_size = (self._settings.depth_size if mode == asked else None) or min(
                mode[:2], MAX_DEPTH_SIZE
            )
            config = rs.config()
            config.enable_stream(rs.stream.color, *mode[:2], rs.format.bgr8, mode[2])
            config.enable_stream(rs.stream.depth, *depth_size, rs.format.z16, mode[2])
            if config.can_resolve(pipeline):
                pipeline.start(config)
                if mode != asked:
                    log.warning("camera: %s, so it runs at %dx%d and %d Hz", refusal, *mode)
                description = "{}, {}x{} at {} Hz, USB {}".format(_info(device, "name"), *mode, usb)
                if description != self.description or not self.faults:
                    log.info("camera: %s", description)
                self.description = description
                return pipeline, Fault.USB_2 if slow else Fault.NONE
        raise RuntimeError(
            f"{refusal}; {'use a USB 3 port and cable' if slow else 'choose another mode in [camera]'}"
        )

    def _exposure_ns(self, pair: Pair, clock: DeviceClock) -> int:
        """A frame is stamped as its readout starts; the metadata tells how much earlier mid-exposure was."""
        color = pair.color
        readout_us, middle_us = metadata(color, "frame_timestamp"), metadata(color, "sensor_timestamp")
        earlier_us = (readout_us - middle_us) % 2**32 if readout_us and middle_us else 0
        earlier_ns = 1000 * earlier_us if earlier_us < MAX_READOUT_US else 0
        exposure_ns = clock.monotonic_ns(color.timestamp, pair.arrival_ns) - earlier_ns
        self._last_exposure_ns = max(exposure_ns, self._last_exposure_ns + 1)
        return self._last_exposure_ns


class _Controls:
    def __init__(self, device: Any, settings: CameraSettings) -> None:
        self._color, depth = (_sensor(device, stream) for stream in (rs.stream.color, rs.stream.depth))
        self._exposure: Exposure | None = None
        self._next_ns = 0
        for sensor in (self._color, depth):
            _set(sensor, "global_time_enabled", 0)  # it would follow the wall clock, which steps
        if settings.depth_preset:
            _set(
                depth,
                "visual_preset",
                int(getattr(rs.rs400_visual_preset, settings.depth_preset)),
                asked=True,
            )
        _set(self._color, "auto_exposure_priority", 0)  # or dim light would lower the frame rate
        # Setting a gain switches the firmware's auto-exposure off, so either setting needs ours.
        ours = settings.max_shutter_ms is not None or settings.gain is not None
        _set(self._color, "enable_auto_exposure", not ours, asked=ours)
        if ours:
            period_ms = 900 / settings.fps
            self._apply(Exposure.initial(min(settings.max_shutter_ms or period_ms, period_ms), settings.gain))

    def follow(self, bgr: Array, now_ns: int) -> None:
        if self._exposure and now_ns >= self._next_ns:
            self._next_ns = now_ns + EXPOSURE_PERIOD_NS
            if (exposure := self._exposure.after(bgr)) != self._exposure:
                self._apply(exposure)

    def _apply(self, exposure: Exposure) -> None:
        self._exposure = exposure
        _set(self._color, "exposure", exposure.shutter_steps)
        _set(self._color, "gain", exposure.gain)


def _sensor(device: Any, stream: Any) -> Any:
    return next(s for s in device.query_sensors() if any(p.stream_type() == stream for p in s.profiles))


def _set(sensor: Any, name: str, value: float, asked: bool = False) -> None:
    if sensor.supports(option := getattr(rs.option, name)):
        sensor.set_option(option, float(value))
    elif asked:
        log.warning("camera: it has no %s control, so that setting has no effect", name)


def _info(device: Any, name: str) -> str | None:
    key = getattr(rs.camera_info, name)
    return str(device.get_info(key)) if device.supports(key) else None
