import json

import click
import cv2
import pytest
from click.testing import CliRunner
from pytest import approx

from goosesight.core.errors import GoosesightError
from goosesight.detection.model import read_model
from goosesight_tools.plan.command import plan
from tests.kit.command import refusal
from tests.kit.models import constant_model, goose_model, yolov8_output

TEXTBOOK = ("--mrad-per-px", 2.45, "--min-px", 15)


def run(*arguments):
    return CliRunner().invoke(plan, list(map(str, arguments)), catch_exceptions=False, standalone_mode=False)


def planned(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def notes(*arguments):
    return " ".join(planned(*arguments)["notes"])


@pytest.fixture
def measured(tmp_path):
    """A model whose recall is 0.2 at 10 px, 0.6 at 20 px and 0.8 at 40 px."""
    path = goose_model(tmp_path / "site.onnx")
    ladder = [
        {"span_px": px, "ap": 0.5, "recall": recall} for px, recall in ((10, 0.2), (20, 0.6), (40, 0.8))
    ]
    card = {
        "sha256": read_model(path).sha256,
        "min_score": 0.3,
        "ladder": ladder,
        "normal": {"min_score": 0.3},
    }
    (tmp_path / "site.card.json").write_text(json.dumps(card))
    return "--model", path


def test_the_textbook_goose_is_14_px_at_10_m_and_15_px_at_9_5_m():
    sight = planned(*TEXTBOOK)["sight"]
    [at_10_m] = [size for size in sight["pixels_on_target"] if size["range_m"] == 10]
    assert (at_10_m["camera_px"], sight["reach_m"]) == approx((14.29, 9.52), abs=0.01)


@pytest.mark.parametrize(("height_m", "warned"), [(4.9, True), (5, False), (30, False), (31, True)])
def test_a_height_outside_the_missions_limits_is_noted(height_m, warned):
    said = notes("--animal-m", 2, "--height", height_m)
    assert ("mission keeps between 5 and 30 m" in said) == warned


def test_a_320_px_input_halves_the_textbook_range():
    assert planned(*TEXTBOOK, "--input-size", 320)["sight"]["reach_m"] == approx(4.76, abs=0.01)


def test_a_survey_straight_down_worked_by_hand():
    # 0.5 m at 2 mrad is 25 px at 10 m, where the picture covers 12.8 m by 9.6 m. 5 cm of blur in 10 ms.
    survey = planned(
        *("--mrad-per-px", 2, "--min-px", 25, "--animal-m", 0.5, "--pitch", -90, "--shutter-ms", 10)
    )
    lines, pace = survey["lines"], survey["pace"]
    assert [lines[key] for key in ("height_m", "swath_m", "spacing_m", "in_view_m", "run_in_m")] == approx(
        [10, 12.8, 8.96, 9.6, 4.8]
    )
    assert pace["limits_m_s"]["confirmation"] == approx(9.6 * 30 / pace["looks_to_confirm"])
    assert (pace["speed_m_s"], pace["hectares_per_min"]) == approx((5, 0.2688))
    assert survey["links"][0]["bytes_per_s"] == 30 * 5 * 145 + 21


@pytest.mark.parametrize(
    ("asked", "min_px", "recall"),
    [((), 15, 0.4), (("--recall", 0.1), 10, 0.2), (("--min-px", 30), 30, 0.7), (("--min-px", 99), 99, 0.8)],
)
def test_size_and_recall_come_from_the_ladder_and_never_from_beyond_it(measured, asked, min_px, recall):
    sight = planned(*measured, *asked, "--min-score", 0.8)["sight"]
    assert (sight["min_px"], sight["recall"]) == approx((min_px, recall))


def test_a_recall_that_the_model_never_reaches_is_refused(measured):
    with pytest.raises(GoosesightError, match=r"at most 0\.8 on the ladder, never 0\.9"):
        run(*measured, "--recall", 0.9)


def test_a_large_mode_lengthens_the_reach_only_of_a_model_that_takes_any_size(measured):
    def gain(*model):
        return planned(*model, "--mode", "1280X800")["sight"]["reach_m"] / planned(*model)["sight"]["reach_m"]

    assert (gain(), gain(*measured)) == approx((642 / 385.2, 321 / 385.2))


def test_the_config_gives_the_mount_the_seeker_its_rate_and_the_links(tmp_path):
    constant_model(tmp_path / "guard.onnx", yolov8_output([], 1, 10), names=["person"])
    (config := tmp_path / "field.toml").write_text(
        "[camera]\nmount_rpy_deg = [0, -30, 0]\nmax_shutter_ms = 2\n"
        '[[detector]]\nmodel = "guard.onnx"\n[[detector]]\nrate_hz = 10\n'
        '[[mavlink.link]]\nurl = "/dev/ttyTHS1,57600"\n'
    )
    survey = planned("--config", config)
    assert (survey["model"], survey["pace"]["looks_per_s"]) == ("detector.onnx", 10)
    assert survey["lines"]["height_m"] == approx(survey["sight"]["reach_m"] / 2)
    assert survey["links"][0]["budget_bytes_per_s"] == 2880
    assert "take turns" in survey["notes"][-1]
    assert not any("assumed" in note for note in survey["notes"])


def test_what_is_assumed_or_unmeasured_is_said(measured, tmp_path):
    assert "has no card, so it is ASSUMED" in notes("--model", goose_model(tmp_path / "a.onnx", score=0.8))
    assert "not been measured on birds seen from straight above" in notes(*measured, "--pitch", -90)
    assert "threshold of 0.3, not 0.8" in notes(*measured, "--min-score", 0.8)
    assert "mixes up neighbours" in notes("--fps", 2)
    assert "too low to be safe" in notes("--height", 3)


def test_the_bundled_detector_is_not_trusted_from_straight_above():
    assert "0% of real birds seen from straight above: DO NOT RELY" in notes("--pitch", -90)
    assert "DO NOT RELY" not in notes("--pitch", -45)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--pitch", 45), "down is negative"),
        (("--pitch", 0), "down is negative"),
        (("--height", 30), "beyond the model's reach of 9.8 m"),
        (("--min-px", 1), "hardly ever confirm"),
        (("--picture", "plan.onnx"), "must end in"),
        (("--picture", "nowhere/plan.png"), "folder does not exist"),
        (("--mode", "720p"), "such as 640x480"),
        (("--input-size", "320x180"), "multiples of 32"),
        (("--animal-m", "nan"), "not a number"),
    ],
)
def test_what_cannot_be_planned_is_refused_with_its_cause(arguments, cause):
    with pytest.raises((GoosesightError, click.UsageError), match=cause):
        run(*arguments)


def test_a_camera_that_looks_sideways_is_one_line(tmp_path):
    (config := tmp_path / "field.toml").write_text("[camera]\nmount_rpy_deg = [0, -45, 90]\n")
    assert "only one side of the track" in refusal("plan", "--config", config)


def test_the_table_the_json_and_the_picture_are_written_together(measured, tmp_path):
    model = measured[1].rename(tmp_path / r"$\nope$.onnx")
    text = run("--model", model, "--json", tmp_path / "plan.json", "--picture", tmp_path / "plan.PNG").stdout
    assert json.loads((tmp_path / "plan.json").read_text())["lines"]["height_m"] == approx(6.355, abs=0.001)
    assert "6.4 m" in next(line for line in text.splitlines() if line.startswith("Height"))
    assert cv2.imread(str(tmp_path / "plan.PNG")).std() > 0
