import csv
import json
import math
import re

import pytest
from pytest import approx

from goosesight.core.errors import GoosesightError
from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault
from goosesight.recording.part import Part
from goosesight_tools.report import command
from tests.kit.browser import chromium, picture_widths, visiting
from tests.kit.command import goosesight, refusal
from tests.kit.flights import Script, recording, status_text
from tests.kit.scenes import pose_of, target

EQUATOR = Geodetic(0, 30, 100)  # where a degree is 110,574 m northwards and 111,319 m eastwards


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """Ten seconds northwards at 1 m/s. A goose named <b> is seen twice, and a person named =1+1 once."""
    with recording(path := tmp_path_factory.mktemp("report") / "<i>.mcap") as script:
        script.traffic(0, status_text("mission: search, armed"))
        for t_s in range(11):
            goose = target(1 + t_s // 6, "<b>", position_m=(5, 3, 0), range_m=20 - t_s)
            person = target(3, "=1+1", role="keep_clear", position_m=(t_s, -4, 0), range_m=7.5 + abs(t_s - 8))
            targets = [person] * (t_s > 6) + [goose] * (t_s not in (4, 5))
            pose, faults = pose_of((t_s, 0, -10), origin=EQUATOR), Fault.SLOW * (t_s in (2, 3))
            script.diagnose(t_s, temp_c=50 + t_s)
            script.frame(t_s, targets, pose, Fault(faults), picture=True, latency_ms=30)
            if t_s == 7:
                script.traffic(7, status_text("mission: retreat, <b> at 8 m"))
    done = goosesight("report", path)
    assert done.returncode == 0, done.stderr
    assert "1 bird in 2 tracks over 0:10.0" in done.stderr
    return path


def report(path, *arguments):
    """The page's text, without its tags."""
    command.report.main([str(path), *map(str, arguments)], standalone_mode=False)
    return re.sub(r"<[^>]*>", "", path.with_suffix(".html").read_text())


def rows(path):
    with path.with_suffix(".csv").open(newline="") as file:
        return list(csv.DictReader(file))


def features(path):
    return json.loads(path.with_suffix(".geojson").read_text())["features"]


def test_the_page_tells_the_flight_offline_and_names_stay_text(browser, flown):
    with visiting(browser, flown.with_suffix(".html").as_uri()) as page:
        tiles = ["#birds", "#closest-target", "#closest-keep_clear", "#duration", "#healthy"]
        # The link said "slow" until 4.03 s, and a share is never rounded up.
        assert [page.inner_text(tile) for tile in tiles] == ["1", "10.0 m", "7.5 m", "0:10", "79%"]
        assert page.locator(".card strong").all_inner_texts() == ["<b> 1", "<b> 2", "=1+1 3"]
        assert (page.inner_text("h1"), page.locator("b, i").count()) == ("<i>.mcap", 0)
        assert picture_widths(page, ".card img") == [96] * 3
        assert page.locator("#faults .name").all_inner_texts() == ["slow"]
        assert page.locator("#transitions tr").all_inner_texts()[1] == "0:07.0\tretreat\t<b> at 8 m"
        assert page.locator("#mission .sum").all_inner_texts() == ["0:07.0, 1 time", "0:03.0, 1 time"]
        assert "median 30 ms" in page.inner_text("#latency")
        assert "most 60 °C" in page.inner_text("#temperature")


def test_the_map_has_north_up_and_a_true_scale_at_every_zoom(browser, flown):
    def centre(selector):
        box = page.locator(selector).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    with visiting(browser, flown.with_suffix(".html").as_uri()) as page:
        scales_px = []
        for _ in range(2):
            metre_px = page.locator("#scale").bounding_box()["width"] / float(page.inner_text("#scale")[:-2])
            (x, y), (start_x, start_y) = centre("#mark-2 .dot"), centre("#start")
            assert [(start_y - y) / metre_px, (x - start_x) / metre_px] == approx([5, 3], abs=0.05)
            scales_px.append(metre_px)
            page.click("#out")
        assert scales_px[0] == approx(2 * scales_px[1], rel=0.01)


def test_thousands_of_tracks_are_folded_and_the_map_leads_to_each(browser, tmp_path):
    with recording(path := tmp_path / "f.mcap") as script:
        for t_s in range(40):
            geese = [target(50 * t_s + i + 1, position_m=(30 * t_s, 30 * i, 0)) for i in range(50)]
            script.frame(t_s, geese, pose_of((30 * t_s, -50, -10)))
    report(path)
    with visiting(browser, path.with_suffix(".html").as_uri()) as page:
        assert (page.inner_text("#birds"), page.locator("details[open] .card").count()) == ("2000", 120)
        page.locator("#mark-1234 .dot").scroll_into_view_if_needed()
        box = page.locator("#mark-1234 .dot").bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert page.inner_text(".card:target strong") == "goose 1234"
        page.click(".card:target a")
        assert page.get_attribute(".chosen", "id") == "mark-1234"


def test_the_csv_and_the_geojson_place_each_track(flown):
    goose, again, person = rows(flown)
    assert [goose["label"], goose["bird"], again["bird"], person["bird"]] == ["<b>", "1", "1", ""]
    assert [person[name] for name in ("label", "east_m", "first_seen_utc")] == [
        *("'=1+1", "-4.0", "2027-01-15T08:00:07Z")
    ]
    place = approx([30 + 3 / 111_319, 5 / 110_574], abs=1e-7)
    assert [float(goose["lon_deg"]), float(goose["lat_deg"])] == place
    still, _, walking = features(flown)
    assert still["geometry"] == {"type": "Point", "coordinates": place}
    assert (walking["properties"]["label"], walking["geometry"]["type"]) == ("=1+1", "LineString")
    assert [lat * 110_574 for _, lat in walking["geometry"]["coordinates"]] == approx([7, 8, 9, 10], abs=0.01)


def test_no_class_name_becomes_a_formula(tmp_path):
    names = ["+1", "-1", "@A1", " =1", "\t1", "\r1"]
    with recording(path := tmp_path / "f.mcap") as script:
        script.frame(0, [target(id, name) for id, name in enumerate([*names, 'a,"\n=1', "雁"], 1)], pose_of())
    report(path)
    assert [row["label"] for row in rows(path)] == [*(f"'{name}" for name in names), 'a,"\n=1', "雁"]


def test_without_a_global_fix_there_is_a_map_but_no_latitude(tmp_path):
    with recording(path := tmp_path / "f.mcap") as script:
        script.frame(0, [target()], pose_of())
    assert "no global fix" in report(path)
    assert [(row["north_m"], row["lat_deg"]) for row in rows(path)] == [("11.0", "")]
    assert [feature["geometry"] for feature in features(path)] == [None]


def test_without_a_pose_the_count_is_the_most_at_once_and_what_is_absent_is_said(tmp_path):
    with recording(path := tmp_path / "f.mcap", mount=None) as script:
        for t_s, ids in enumerate([(1, 2), (3, 4, 5), (6,)]):
            script.frame(t_s, [target(id, reference="body_frd") for id in ids])
    text = report(path)
    for words in ("at least 3", "there is no map", "no thumbnails", "no_mount"):
        assert words in text
    assert re.findall(r"(\w+)not recorded", text) == ["Mission", "Latency", "Temperature"]
    assert {row["north_m"] for row in rows(path)} == {""}


def test_no_birds_is_zero_but_no_frames_is_unknown(tmp_path):
    with recording(empty := tmp_path / "empty.mcap") as script:
        script.frame(0, pose=pose_of())
    with recording(blind := tmp_path / "blind.mcap") as script:
        script.diagnose(0, Fault.NO_CAMERA)
    assert re.search(r"Birds\s+0\s", report(empty))
    assert re.search(r"Birds\s+unknown.*no_camera", report(blind), re.DOTALL)
    assert rows(empty) == features(empty) == []


@pytest.mark.parametrize("whole_bytes", [math.inf, 0], ids=["whole", "skimmed"])
def test_all_parts_are_read_and_a_gap_or_a_cut_is_told(tmp_path, monkeypatch, whole_bytes):
    monkeypatch.setattr(command, "WHOLE_BYTES", whole_bytes)
    for number, name in [(1, "f.mcap"), (3, "f.part3.mcap")]:
        with recording(last := tmp_path / name) as script:
            for index in range(60):
                script.frame(
                    10 * number + index / 30, [target(number + index // 55)], pose_of(), picture=True
                )
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 2])
    text = report(tmp_path / "f.mcap")
    assert "f.part2.mcap: is missing" in text
    assert "f.part3.mcap: ends early" in text
    assert ("5 frames a second" in text) == (not whole_bytes)
    assert {row["track"] for row in rows(tmp_path / "f.mcap")} >= {"1", "3"}
    assert "the report of f.mcap covers all" in report(last)


def test_the_stored_recording_of_format_1_gives_a_report(tmp_path, request):
    stored = request.path.parents[1] / "recording/format_1.mcap"
    command.report.main([str(stored), "--out", str(tmp_path)], standalone_mode=False)
    assert len(rows(tmp_path / stored.name)) == len(features(tmp_path / stored.name)) > 0


def test_nothing_is_overwritten_unasked_and_the_recording_never(tmp_path):
    with recording(path := tmp_path / "f.mcap") as script:
        script.frame(0)
    before, mine = path.read_bytes(), path.with_suffix(".csv")
    mine.write_text("my notes")
    (tmp_path / "soft.html").symlink_to(path)
    (tmp_path / "hard.html").hardlink_to(path)
    for arguments, cause in [
        ([], "f.csv: already exists"),
        (["--force", "--out", path], "must end in .html"),
        (["--force", "--out", tmp_path / "soft.html"], "also uses that file"),
        (["--force", "--out", tmp_path / "hard.html"], "is the recording"),
        (["--out", tmp_path / "no/f.html"], "folder does not exist"),
    ]:
        with pytest.raises(GoosesightError, match=cause):
            report(path, *arguments)
    assert (mine.read_text(), path.with_suffix(".html").exists()) == ("my notes", False)
    report(path, "--force")
    assert (mine.read_text()[:6], path.read_bytes()) == ("track,", before)


def test_another_kind_of_file_is_refused_in_one_line(tmp_path):
    (path := tmp_path / "f.mcap").write_text("t_s,north_m")
    assert "is not a goosesight recording" in refusal("report", path)
    assert list(tmp_path.iterdir()) == [path]


def test_the_verifier_that_flew_is_named(tmp_path):
    model = {"file": "d.onnx", "sha256": "a" * 64, "backend": "cpu", "verifier_sha256": "b" * 64}
    part = Part(path := tmp_path / "f.mcap", {"config": "{}", "models": json.dumps([model])}, 90)
    Script(part).frame(0)
    part.finish()
    assert "on cpu, with the verifier bbbbbbbbbbbb." in report(path)
