import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.core.errors import GoosesightError
from goosesight.sources.intrinsics import read_calibration
from goosesight.sources.poses_csv import read_poses
from tests.kit.folders import POSES_HEADER

CLEAN = f"{POSES_HEADER}\n0.0,1.5,2,-10,1,0,0,0,10\n0.5,2.5,2,-10,1,0,0,0,9\n"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("poses") / "poses.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper().replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Flight 7\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
        "\n".join(CLEAN.splitlines()[index] for index in (0, 2, 1)),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_pose(file, text):
    file.write_text(text, newline="")
    pose = read_poses(file).at(250_000_000)
    assert (*pose.position_ned_m, pose.agl_m) == approx((2, 2, -10, 9.5))


def test_a_blank_height_is_unknown_and_not_zero(file):
    file.write_text(f"{POSES_HEADER}\n0,1,2,-10,1,0,0,0,\n")
    assert read_poses(file).at(0).agl_m is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header"),
        (POSES_HEADER, "no poses"),
        (CLEAN.replace("east_m", "x"), "no column east_m"),
        (CLEAN.replace("2.5", "abc"), "line 3: north_m is 'abc'"),
        (CLEAN.replace("0.5,", "#DIV/0!,"), "line 3: t_s is '#DIV/0!'"),
        (CLEAN[:-12], "line 3: q"),
        (CLEAN.replace("1,0,0,0,9", "0,0,0,0,9"), "line 3: .* not a unit quaternion"),
    ],
)
def test_a_bad_file_is_refused_with_the_line(file, text, message):
    file.write_text(text)
    with pytest.raises(GoosesightError, match=message):
        read_poses(file)


@given(st.lists(st.tuples(*[st.floats(-1e4, 1e4)] * 3), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_written_positions_are_read_back(file, positions, separator):
    rows = [
        POSES_HEADER.split(","),
        *([index / 10, *ned, 1, 0, 0, 0, 5] for index, ned in enumerate(positions)),
    ]
    file.write_text("\n".join(separator.join(map(str, row)) for row in rows))
    history = read_poses(file)
    assert [tuple(history.at(index * 10**8).position_ned_m) for index in range(len(positions))] == positions


@given(st.sampled_from([read_poses, read_calibration]), st.integers(0, 90), st.binary(max_size=12))
def test_damage_gives_a_result_or_one_line(file, read, at, junk):
    clean = (
        CLEAN if read is read_poses else '{"width": 64, "height": 48, "fx": 50, "fy": 50, "cx": 32, "cy": 24}'
    )
    file.write_bytes(clean.encode()[:at] + junk + clean.encode()[at + 2 :])
    try:
        outcome = read(file) and f"{file}: read"
    except GoosesightError as error:
        outcome = str(error)
    assert outcome.startswith(f"{file}: ")
    assert "\n" not in outcome
