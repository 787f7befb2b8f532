import json

import pytest
from pytest import approx

from goosesight.core.errors import GoosesightError
from goosesight.core.lens import Lens
from goosesight.sources.open import open_clip
from tests.kit.folders import INTRINSICS, write_clip, write_depth, write_image


def frames_of(path, intrinsics=None):
    return list(open_clip(path, intrinsics).frames)


def test_frames_come_in_natural_order_with_their_times(tmp_path):
    frames = frames_of(write_clip(tmp_path, 12, fps=10, depth_scale_m=0.002, coeffs=[0.1, 0.2, 0, 0]))
    assert [(frame.bgr[0, 0, 0], frame.exposure_ns) for frame in frames] == [
        (i, i * 10**8) for i in range(12)
    ]
    assert frames[0].lens == Lens(640, 480, 400, 400, 319.5, 239.5, (0.1, 0.2, 0, 0, 0))
    assert frames[0].depth.counts[0, 0] * frames[0].depth.scale_m == 12


def test_letter_case_and_stray_files_change_nothing(tmp_path):
    for number in (1, 2):
        write_image(tmp_path / f"RGB/Color_{number}.JPG", 100 * number)
        write_depth(tmp_path / f"Depth/depth_{number}.PNG", number)
    for stray in ("RGB/._Color_1.JPG", "RGB/Thumbs.db", "Depth/.DS_Store", "notes.txt"):
        (tmp_path / stray).write_bytes(b"junk")
    (tmp_path / "RGB/old.png").mkdir()
    (tmp_path / "Intrinsics.JSON").write_text(json.dumps(INTRINSICS, indent=1), "utf-8-sig", newline="\r\n")
    clip = open_clip(tmp_path)
    assert [(f.bgr[0, 0, 0], f.depth.counts[0, 0], f.lens.fx) for f in clip.frames] == [
        (100, 1, 400),
        (200, 2, 400),
    ]
    assert clip.skipped.count == 0


def test_a_missing_depth_image_does_not_shift_the_others(tmp_path):
    write_clip(tmp_path, 3, depth=False)
    write_depth(tmp_path / "depth/2.png", 2)
    assert [frame.depth and frame.depth.counts[0, 0] for frame in frames_of(tmp_path)] == [None, None, 2]


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_cut_off_image_is_named_counted_and_skipped(tmp_path, caplog, suffix):
    files = [write_image(tmp_path / f"{index}{suffix}", 9) for index in range(3)]
    files[1].write_bytes(files[1].read_bytes()[:900])
    clip = open_clip(tmp_path)
    assert ([frame.index for frame in clip.frames], clip.skipped.count) == ([0, 2], 1)
    assert f"1{suffix}: is cut off" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fx": 0}, "fx"),
        ({"width": 1280}, "is 640x480, but intrinsics.json is for 1280x480"),
        ({"depth_scale": 0.002}, "did you mean `depth_scale_m`"),
        ({"coeffs": [0.1] * 8}, "more than the five"),
    ],
)
def test_wrong_intrinsics_are_refused(tmp_path, change, message):
    with pytest.raises(GoosesightError, match=message):
        frames_of(write_clip(tmp_path, 1, **change))


def test_depth_of_another_size_is_refused(tmp_path):
    write_image(write_clip(tmp_path, 1) / "depth/0.png", 5, (240, 320), "uint16")
    with pytest.raises(GoosesightError, match="align depth to colour"):
        frames_of(tmp_path)


def test_tum_pairs_by_time_stamp(tmp_path):
    for name, counts in (("a", 5000), ("b", 10_000)):
        write_depth(tmp_path / f"depth/{name}.png", counts)
    write_image(tmp_path / "rgb/x.png", 0)
    (tmp_path / "rgb.txt").write_text("# colour\n100.00 rgb/x.png\n\n100.04 rgb/x.png\n100.50 rgb/x.png\n")
    (tmp_path / "depth.txt").write_text("99.99 depth/a.png\n100.03 depth/b.png\n")
    frames = frames_of(tmp_path)
    assert [f.depth and f.depth.counts[0, 0] * f.depth.scale_m for f in frames] == [1, 2, None]
    assert ([f.exposure_ns for f in frames], frames[0].lens.fx) == ([0, 40_000_000, 500_000_000], 517.3)
    (other := tmp_path / "other.json").write_text(json.dumps(INTRINSICS))
    frame = frames_of(tmp_path, other)[0]
    assert (frame.lens.fx, frame.depth.scale_m) == (400, 1 / 5000)


def test_the_real_open3d_clip_has_its_own_lens(shared):
    folder = shared / "data/rgbd/d435_airplane"
    fx, _, _, _, fy, _, cx, cy, _ = json.loads((folder / "camera_intrinsic.json").read_text())[
        "intrinsic_matrix"
    ]
    frames = frames_of(folder)
    assert (len(frames), frames[0].lens) == (15, Lens(640, 480, fx, fy, cx, cy))


def test_a_real_video_gives_every_frame_at_its_time(shared):
    clip = open_clip(shared / "data/video/flock_sky.mp4")
    times_s = [frame.exposure_ns / 1e9 for frame in clip.frames]
    assert times_s == approx([index / clip.fps for index in range(clip.frame_count)], abs=0.001)
