import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.core.drift import Appearance, Drift, Normal, Spread, look_at
from goosesight.detection.card import find_card
from goosesight.detection.model import read_model
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.sensor import add_noise
from goosesight_tools.sim.simulation import Simulation

NONE = np.zeros(0)
SPOILERS = {
    "dark": ("brightness", lambda bgr: bgr // 4),
    "black": ("brightness", lambda bgr: bgr * 0),
    "fog": ("shadows", lambda bgr: bgr // 3 + 140),
    "fog that auto-exposure has dimmed": ("contrast", lambda bgr: bgr // 7 + 95),
    "grease": ("sharpness", lambda bgr: cv2.GaussianBlur(bgr, (0, 0), 3)),
    "grease, with the sensor's noise": (
        "sharpness",
        lambda bgr: add_noise(cv2.GaussianBlur(bgr, (0, 0), 3), np.random.default_rng(0)),
    ),
    "streaks across": ("sharpness", lambda bgr: cv2.blur(bgr, (15, 1))),
    "streaks down": ("sharpness", lambda bgr: cv2.blur(bgr, (1, 15))),
    "streaks between": ("sharpness", lambda bgr: cv2.filter2D(bgr, -1, np.eye(7).repeat(2, axis=1) / 14)),
    "streaks aslant": ("sharpness", lambda bgr: cv2.filter2D(bgr, -1, np.eye(15) / 15)),
}


@pytest.fixture(scope="module")
def normal():
    return find_card(read_model()).normal


@pytest.fixture(scope="module")
def lawn():
    return Simulation(Scenario(seed=7, stereo_limit_m=0)).frame(200).bgr


class Watched:
    def __init__(self, normal, fps=30):
        self.drift, self.fps, self.index = Drift(normal), fps, 0

    def fly(self, bgr, seconds, scores=NONE):
        first, self.index = self.index, self.index + round(seconds * self.fps)
        return [self.drift.update(bgr, scores, i * 10**9 // self.fps) for i in range(first, self.index)]


def test_levels_are_those_of_the_darkest_and_lightest_channel():
    look = look_at(np.full((480, 640, 3), (51, 204, 102), np.uint8), NONE, 0.5)
    assert (look.brightness, look.shadows, look.contrast, look.sharpness) == approx((0.8, 0.8, 0.75, 0))


@pytest.mark.parametrize("clear_s", [0, 3.1])
@pytest.mark.parametrize("kind", SPOILERS)
def test_a_spoilt_view_is_flagged_within_two_seconds_and_named(normal, lawn, kind, clear_s):
    (name, spoil), watched = SPOILERS[kind], Watched(normal)
    assert not any(watched.fly(lawn, clear_s))
    assert watched.fly(spoil(lawn), 2)[-1]
    assert name in watched.drift.off
    assert f"{name} is 0." in watched.drift.reason


@pytest.mark.parametrize("fps", [1, 2, 5, 90])
def test_the_delay_does_not_grow_with_a_slow_camera(normal, lawn, fps):
    assert Watched(normal, fps).fly(lawn // 4, 2 + 1 / fps)[-1]


def test_the_flag_outlasts_a_glimpse_and_then_clears(normal, lawn):
    watched = Watched(normal)
    watched.fly(lawn // 4, 30)
    flags = watched.fly(lawn, 2)
    assert (flags[15], flags[-1], watched.drift.reason) == (True, False, "")


def test_a_passing_shadow_or_one_frame_after_a_pause_is_not_drift(normal, lawn):
    watched = Watched(normal)
    assert not any(watched.fly(lawn, 1) + watched.fly(lawn // 4, 0.8) + watched.fly(lawn, 2))
    assert not watched.drift.update(lawn // 4, NONE, 60 * 10**9)


def test_it_goes_on_watching_when_time_starts_again(normal, lawn):
    watched = Watched(normal)
    watched.drift.update(lawn, NONE, 10**12)
    assert watched.fly(lawn // 4, 2)[-1]


def test_a_blank_view_neither_raises_the_flag_nor_clears_it(normal, lawn):
    watched, grey = Watched(normal), np.full_like(lawn, 110)
    assert not any(watched.fly(grey, 3))
    watched.fly(lawn // 7 + 95, 2)
    assert all(watched.fly(grey, 3))


def test_many_doubtful_boxes_are_drift_until_they_go(normal, lawn):
    watched = Watched(normal)
    assert watched.fly(lawn, 2, np.full(8, 0.76))[-1]
    assert watched.drift.off == ("scores",)
    assert not watched.fly(lawn, 2)[-1]


@pytest.mark.parametrize("scores", [[0.75] * 2, [0.3] * 20 + [0.95] * 6, [0.75, 0.8, 0.85, 0.9, 0.95]])
def test_a_few_doubtful_boxes_or_a_lowered_threshold_are_not(normal, lawn, scores):
    assert not any(Watched(normal).fly(lawn, 3, np.array(scores)))


def test_a_model_measured_at_dusk_is_at_home_at_dusk(lawn):
    dusk = Normal.of([look_at(lawn // 4, NONE, 0.5)] * 20, 0.5)
    assert not any(Watched(dusk).fly(lawn // 4, 3))
    assert Watched(dusk).fly(lawn // 16, 2)[-1]


def test_normal_is_the_second_percentile_and_the_median_of_what_is_known():
    looks = [Appearance(n / 100, 1, math.nan, 0.5, 0.5 if n < 19 else math.nan) for n in range(101)]
    normal = Normal.of(looks, 0.5)
    assert (normal.brightness, normal.contrast, normal.scores) == (Spread(0.02, 0.5), None, None)
    assert normal.limits == approx((0.02, 0.58, 0, 0.225, 0))


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 256), st.booleans())
def test_any_picture_gives_measures_from_0_to_1(width, height, levels, mirrored):
    bgr = np.random.default_rng(width).integers(levels, size=(height, width, 3), dtype=np.uint8)
    look = look_at(bgr[:, ::-1] if mirrored else bgr, np.ones(9), 0.5)
    assert all(0 <= value <= 1 or math.isnan(value) for value in look)


@pytest.mark.parametrize(
    "changes", [{}, {"flight": "yaw", "yaw_rate_deg_s": 120}, {"geese": 0, "width": 1280, "height": 720}]
)
def test_an_ordinary_flight_is_not_flagged(normal, changes):
    simulation, drift = Simulation(Scenario(seed=11, fps=2.5, stereo_limit_m=0, **changes)), Drift(normal)
    assert not any(drift.update(f.bgr, NONE, f.exposure_ns) for f in map(simulation.frame, range(12)))


def test_under_one_in_a_hundred_real_drone_photos_is_off(normal, shared):
    folders = (
        "aerial_ground",
        "waterfowl_nadir",
        "extra/*drone_ground",
        "extra/nc_visdrone",
        "extra/nc_auair",
    )
    paths = [path for folder in folders for path in shared.glob(f"data/{folder}/**/*.jpg")]
    assert len(paths) > 600
    off = [Watched(normal, fps=1).fly(cv2.imread(str(path)), 3)[-1] for path in paths]
    assert np.mean(off) < 0.01
