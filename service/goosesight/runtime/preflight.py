"""The checks that need the real camera, detectors and links, tried for a few seconds. No target is sent."""

import itertools
import time
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Frame
from goosesight.core.health import EXPLANATIONS, Fault
from goosesight.core.units import NS_PER_S
from goosesight.mavlink.vehicle import Vehicle
from goosesight.runtime import hardware
from goosesight.runtime.checks import Check, Verdict
from goosesight.runtime.detectors import Detectors
from goosesight.runtime.links import Links
from goosesight.runtime.vitals import SLOW_NS
from goosesight.sources.feeds import Feed

FIRST_FRAME_S = 5.0
KEEPING_UP = 0.9  # of the camera's rate
MIN_POSE_HZ = 10 * KEEPING_UP
MAX_SYNC_SIGMA_S = 0.01
NO_AUTOPILOT = "check the cable, mavlink-router, and the autopilot's serial protocol and baud rate"


def try_out(config: Config, seconds: float) -> Iterator[Check]:
    with ExitStack() as opened:
        links = detectors = None
        try:
            links = Links(config.mavlink, wants_poses=True, faults=None)
            opened.enter_context(links.plugged_in(None))
        except GoosesightError as error:
            yield Check("link", "fail", str(error), "stop the service if it is running")
        try:
            detectors = opened.enter_context(
                Detectors(config.detector, (config.camera.width, config.camera.height))
            )
            yield from _models(detectors)
        except GoosesightError as error:
            yield Check("model", "fail", str(error))
        yield from _camera_and_rate(config, detectors, seconds)
        if links:
            yield from _autopilot(config, links, seconds)


def _models(detectors: Detectors) -> Iterator[Check]:
    for detector in detectors.each:
        model, name = detector.opened.model, detector.backend.name
        yield Check("model", "pass", f"{model.path.name} ({model.sha256[:8]}); {detector.roles}")
        if name.startswith("tensorrt") or detector.settings.backend != "auto":
            yield Check("back end", "pass", name)
        else:
            verdict: Verdict = "fail" if hardware.is_jetson() else "warn"
            yield Check(
                "back end",
                verdict,
                detector.opened.choice,
                "install TensorRT and pycuda: systemd/install.sh does",
            )


def _camera_and_rate(config: Config, detectors: Detectors | None, seconds: float) -> Iterator[Check]:
    try:
        from goosesight.sources.realsense.camera import Camera
    except GoosesightError as error:
        yield Check("camera", "fail", str(error))
    else:
        camera = Camera(config.camera)
        with Feed(camera.frames(), newest_only=True) as feed:
            deadline_s, first = time.monotonic() + FIRST_FRAME_S, None
            while not first and not camera.complaint and time.monotonic() < deadline_s:
                first = feed.take(0.1)
            if first:
                frames = iter(lambda: feed.take(1), None)
                rate_hz, last = _rate_hz(itertools.chain([first], frames), detectors, seconds)
                yield _camera_check(camera.description, last.faults)
                yield from _rate_checks(config, detectors, rate_hz, "")
                return
        mend = "use USB 3, and stop the service; if lsusb shows the camera, see docs/service.md"
        yield Check("camera", "fail", camera.complaint or "it gives no frames", mend)
    grey = np.full((config.camera.height, config.camera.width, 3), 128, np.uint8)
    stand_ins = (Frame(index, index * NS_PER_S // config.camera.fps, grey) for index in itertools.count())
    if detectors:
        yield from _rate_checks(
            config, detectors, _rate_hz(stand_ins, detectors, seconds)[0], ", without the camera"
        )


def _camera_check(description: str, faults: Fault) -> Check:
    for fault, (finding, mend) in EXPLANATIONS.items():
        if fault & faults:
            return Check(
                "camera", "fail" if fault.health == "blind" else "warn", f"{description}; {finding}", mend
            )
    return Check("camera", "pass", description)


def _rate_hz(frames: Iterator[Frame], detectors: Detectors | None, seconds: float) -> tuple[float, Frame]:
    started_s = time.monotonic()
    for count, frame in enumerate(frames):
        if detectors:
            detectors.detect(frame)
        if (took_s := time.monotonic() - started_s) >= seconds:
            return count / took_s, frame
    return 0.0, frame


def _rate_checks(config: Config, detectors: Detectors | None, rate_hz: float, remark: str) -> Iterator[Check]:
    finding = f"{rate_hz:.1f} a second{remark}"
    if detectors and detectors.faults:
        yield Check(
            "frame rate",
            "fail",
            f"{finding}, with NaN in the output",
            "for your own FP32 model, set `fp16 = false`",
        )
    elif rate_hz >= KEEPING_UP * config.camera.fps:
        yield Check("frame rate", "pass", finding)
    else:
        verdict: Verdict = "fail" if rate_hz * SLOW_NS < NS_PER_S else "warn"
        yield Check("frame rate", verdict, finding, "use TensorRT, an INT8 model and a higher power mode")


def _autopilot(config: Config, links: Links, seconds: float) -> Iterator[Check]:
    vehicle, urls = links.station.vehicle, ", ".join(link.url for link in config.mavlink.link)
    before = vehicle.heard.copy()
    time.sleep(seconds)
    heard = vehicle.heard.copy() - before
    if not vehicle.present:
        mend = f"set mavlink.system to {min(vehicle.strangers)}" if vehicle.strangers else NO_AUTOPILOT
        yield Check("link", "fail", f"no autopilot of system {config.mavlink.system} on {urls}", mend)
        yield from (
            Check(name, "fail", "unknown", "mend the link first") for name in ("pose rate", "clock sync")
        )
        return
    yield Check("link", "pass", f"the autopilot answers on {urls}")
    attitude_hz = max(heard["ATTITUDE_QUATERNION"], heard["ATTITUDE"]) / seconds
    position_hz = heard["LOCAL_POSITION_NED"] / seconds
    finding = f"attitude {attitude_hz:.0f} Hz, position {position_hz:.0f} Hz"
    if not position_hz or links.pose_at(time.monotonic_ns()) is None:
        yield Check(
            "pose rate", "fail", f"{finding}; no usable pose", "go outdoors, and wait for a position fix"
        )
    elif min(attitude_hz, position_hz) < MIN_POSE_HZ:
        yield Check(
            "pose rate", "warn", finding, "raise the baud rate, and stop ground stations from setting rates"
        )
    else:
        yield Check("pose rate", "pass", finding)
    yield _clock_check(vehicle)


def _clock_check(vehicle: Vehicle) -> Check:
    if not vehicle.clock.synced:
        return Check("clock sync", "warn", "TIMESYNC is not answered", "check the wire to the autopilot's RX")
    finding = f"within {1000 * vehicle.clock.sigma_s:.1f} ms"
    if vehicle.clock.sigma_s > MAX_SYNC_SIGMA_S:
        return Check("clock sync", "warn", finding, "raise the baud rate, or send less over the link")
    return Check("clock sync", "pass", finding)
