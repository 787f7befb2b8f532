import numpy as np

from goosesight_tools.sim.pictures import FIRST_TRAINING_SEED, labelled_picture


def test_same_seed_gives_the_same_picture():
    first, again = (labelled_picture(FIRST_TRAINING_SEED, 160, 120) for _ in range(2))
    assert (first[0] == again[0]).all()
    assert np.array_equal(first[1], again[1])


def test_pictures_vary_and_every_box_lies_inside_its_picture():
    pictures = [labelled_picture(FIRST_TRAINING_SEED + seed, 320, 200) for seed in range(24)]
    for bgr, boxes, labels in pictures:
        assert (bgr.shape, bgr.dtype, boxes.shape) == ((200, 320, 3), np.uint8, (len(labels), 4))
        assert ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:]) & (boxes[:, 2:] <= (320, 200))).all()
    assert {label for _, _, labels in pictures for label in labels} == {"goose", "person", "dog"}
    assert any(not labels for _, _, labels in pictures)
    widths_px = np.concatenate([boxes[:, 2] - boxes[:, 0] for _, boxes, _ in pictures])
    assert widths_px.min() < 3
    assert widths_px.max() > 25
    assert np.ptp([bgr.mean() for bgr, _, _ in pictures]) > 60
