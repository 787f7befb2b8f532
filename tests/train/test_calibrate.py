import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from goosesight_tools.train.calibrate import fit_temperature, score_to_beat


def test_a_known_temperature_and_bias_are_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 40_000)
    correct = rng.random(len(logits)) < expit(logits / 2 - 0.5)
    assert fit_temperature(expit(logits), correct) == pytest.approx((2, -0.5), abs=0.05)


@given(st.lists(st.floats(0.01, 1), max_size=60), st.floats(0, 40))
def test_no_more_mistakes_than_allowed_beat_the_threshold(mistakes, allowed):
    mistakes = np.array(mistakes)
    assert (mistakes > score_to_beat(mistakes, allowed)).sum() <= allowed


def test_the_threshold_leaves_room_for_chance():
    mistakes = np.arange(1, 100) / 100
    assert (mistakes > score_to_beat(mistakes, 13)).sum() == 7  # 7 + 5.3 fits in 13; 8 + 5.7 does not
