"""The shipped model against the limits that its default threshold promises."""

from pathlib import Path

import pytest

from goosesight.detection.card import find_card
from goosesight.detection.model import bundled_model, read_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.recipe import read_recipe
from goosesight_tools.datasets.sources import load_sets
from goosesight_tools.evaluate.figures import summarize
from goosesight_tools.evaluate.trial import run_trial

RECIPE = Path(__file__).resolve().parents[2] / "models" / "recipes" / "detector.toml"


@pytest.fixture(scope="module")
def figures(shared):
    recipe = read_recipe(RECIPE)
    real = [source for source in recipe.data if source.kind != "simulated"]
    sets = [group.part("test") for group in load_sets(real, shared / "data", ["test"])]
    trial = run_trial(DetectorSettings(backend="cpu"), sets, recipe.classes, ladder_passes=1)
    return summarize(trial, read_model().min_score)


def test_it_is_small_and_knows_geese_people_and_dogs():
    assert read_model().names == ("goose", "person", "dog")
    assert sum(path.stat().st_size for path in bundled_model().parent.glob("detector.*")) < 15e6


def test_its_threshold_keeps_the_false_alarm_limits(figures):
    assert figures.target_free.false_alarms_per_frame <= 0.1
    assert figures.people_as_targets <= 0.005 * figures.people


def test_it_finds_geese_in_whole_photos_and_at_eight_pixels(figures):
    assert next(row.ap for row in figures.real if row.name == "geese_photos") >= 0.75
    assert figures.ladder[8].ap >= 0.35


def test_its_card_tells_what_is_measured_now(figures):
    """The card is of three passes of the ladder, and this of one."""
    stated = {rung.span_px: rung.recall for rung in find_card(read_model()).ladder}
    assert stated == pytest.approx({span: row.recall for span, row in figures.ladder.items()}, abs=0.05)
