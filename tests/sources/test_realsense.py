import time

import numpy as np
import pyrealsense2 as rs
import pytest
from pytest import approx

from goosesight.core.health import Fault
from goosesight.sources.feeds import Feed
from goosesight.sources.open import open_clip
from goosesight.sources.realsense.camera import Camera
from goosesight.sources.realsense.device_clock import DeviceClock
from goosesight.sources.realsense.exposure import Exposure
from goosesight.sources.settings import CameraSettings
from tests.kit.command import wait_until
from tests.kit.realsense import COLOR, SoftwareCamera, flat


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(settings=None, **device_options):
        device = SoftwareCamera(**device_options)
        monkeypatch.setattr(rs, "context", lambda: device.context)
        return device, Camera(settings or CameraSettings())

    return plug_in


def first_frame(device, feed, picture):
    def answered():
        device.push(*picture)
        frame = feed.take(0.05)
        return frame if frame and frame.depth else None

    frame = wait_until(answered)
    while feed.take(0.2):
        pass
    return frame


def test_frames_carry_the_cameras_own_calibration_and_aligned_depth(plug_in):
    device, camera = plug_in(depth_units=0.0005)
    bgr, counts = flat((0, 128, 255), 8000)
    counts[200:280, 300:380] = 2000
    started_ns = time.monotonic_ns()
    with Feed(camera.frames(), newest_only=True) as feed:
        frame = first_frame(device, feed, (bgr, counts))
    assert (tuple(frame.bgr[0, 0]), frame.lens.fx, frame.depth.scale_m) == (
        (0, 128, 255),
        385,
        approx(0.0005),
    )
    assert frame.lens.coeffs == approx(COLOR.coeffs)
    # At 1 m a baseline of 59 mm moves the patch 22.7 px to the left.
    columns = np.flatnonzero(frame.depth.counts[240] == 2000)
    assert (columns[0], columns[-1]) == approx((277, 357), abs=1.5)
    assert started_ns < frame.exposure_ns < time.monotonic_ns()


def test_held_frames_do_not_starve_the_camera_and_a_frozen_one_is_not_new(plug_in):
    device, camera = plug_in()
    with Feed(camera.frames(), newest_only=False) as feed:
        first_frame(device, feed, flat())
        held = []
        for level in range(100):
            device.push(*flat((level, 0, 0)), number=1000 + level)
            held.append(feed.take(5))
        assert [frame.bgr[0, 0, 0] for frame in held] == list(range(100))
        for _ in range(60):
            device.push(*flat(), number=1099)
            assert feed.take(0.01) is None
        wait_until(lambda: camera.faults == Fault.NO_CAMERA)


def test_auto_exposure_never_lowers_the_frame_rate(plug_in):
    device, camera = plug_in()
    with Feed(camera.frames(), newest_only=True) as feed:
        first_frame(device, feed, flat())
        assert (device.option("auto_exposure_priority"), device.option("enable_auto_exposure")) == (0, 1)


def test_in_the_dark_the_shutter_stops_at_its_cap_and_gain_takes_over(plug_in):
    device, camera = plug_in(CameraSettings(max_shutter_ms=2, depth_preset="high_accuracy"))
    with Feed(camera.frames(), newest_only=True) as feed:
        wait_until(lambda: first_frame(device, feed, flat((5, 5, 5))) and device.option("gain") > 20)
        assert [device.option(name) for name in ("exposure", "enable_auto_exposure", "visual_preset")] == [
            20,
            0,
            3,
        ]


@pytest.mark.parametrize("light", [0.05, 1, 4])
def test_exposure_settles_at_mid_grey(light):
    exposure = Exposure.initial(4, None)
    for _ in range(20):
        level = min(255, 110 * (light * exposure.shutter_ms * 2 ** (exposure.gain / 32)) ** (1 / 2.2))
        exposure = exposure.after(np.full((16, 16, 3), level))
    assert level == approx(110, abs=12)
    assert exposure.shutter_ms <= 4


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (CameraSettings(serial="999"), "no RealSense with serial 999"),
        (
            CameraSettings(width=1280, height=720),
            "on USB 3.2 it does not offer 1280x720 at 30 Hz; choose another",
        ),
    ],
)
def test_a_camera_that_will_not_do_is_named_once(plug_in, caplog, settings, complaint):
    _, camera = plug_in(settings)
    frames = camera.frames()
    assert [next(frames) for _ in range(3)] == [None] * 3
    assert (caplog.text.count(complaint), camera.faults) == (1, Fault.NO_CAMERA)


def test_stamps_lose_the_jitter_of_arrival_and_survive_the_counters_wrap():
    clock, stamps_us = DeviceClock(), [(4_294_916_667 + 33_333 * index) % 2**32 for index in range(4)]
    late_ns = [0, 9_000_000, 2_000_000, 20_000_000]
    times_ns = [
        clock.monotonic_ns(us / 1000, 10**9 + 33_333_000 * i + late_ns[i]) for i, us in enumerate(stamps_us)
    ]
    assert times_ns == [10**9 + 33_333_000 * index for index in range(4)]


def test_a_db3_gives_each_pair_once_and_aligned(shared):
    frames = list(open_clip(shared / "data/rgbd/sdk_recording/box_before_wall.db3").frames)
    assert [frame.exposure_ns / 1e9 for frame in frames] == approx(
        [index / 30 for index in range(10)], abs=1e-4
    )
    columns = np.flatnonzero(frames[-1].depth.counts[240] == 2000)
    assert (columns[0], columns[-1]) == approx((263, 377), abs=1)
    assert frames[-1].bgr[240, 320].argmax() == 2  # the box is red


def test_a_real_bag_gives_colour_with_depth(shared):
    [frame] = open_clip(shared / "data/rgbd/realsense_bag/single_depth_color_640x480.bag").frames
    assert frame.bgr.shape[:2] == frame.depth.counts.shape == (480, 640)
    assert (frame.depth.counts > 0).mean() > 0.5
