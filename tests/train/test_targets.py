import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from goosesight_tools.train.network import LARGE, SMALL
from goosesight_tools.train.targets import NO_CLASS, encode, loss


def targets_of(box, label=0, level=SMALL):
    return encode(np.array([box], float), np.array([label]), 2, 128, level)


@given(st.floats(0, 60), st.floats(0, 60), st.floats(5, 59), st.floats(5, 59))
def test_every_cell_that_learns_a_box_decodes_to_it(x, y, width, height):
    targets = targets_of([x, y, x + width, y + height])
    rows, columns = np.nonzero(targets.box_weight[0])
    across, down, log_width, log_height = targets.box[:, rows, columns]
    assert targets.positive[0].sum() == pytest.approx(1)
    assert targets.box_weight.sum() == pytest.approx(1)
    assert (columns + 0.5 + across) * 4 == pytest.approx(x + width / 2, abs=1e-3)
    assert (rows + 0.5 + down) * 4 == pytest.approx(y + height / 2, abs=1e-3)
    assert 16 * np.exp(log_width) == pytest.approx(width, abs=1e-3)
    assert 16 * np.exp(log_height) == pytest.approx(height, abs=1e-3)


@pytest.mark.parametrize(("side", "answers"), [(10, [1, 0]), (50, [1, 1]), (100, [0, 1])])
def test_size_decides_which_head_answers(side, answers):
    found = [targets_of([8, 8, 8 + side, 8 + side], level=level).positive.sum() for level in (SMALL, LARGE)]
    assert found == pytest.approx(answers)


def test_a_person_is_background_to_the_goose_class():
    targets = targets_of([40, 40, 56, 56], label=1)
    assert targets.negative[0].min() == 1
    assert not targets.positive[0].any()


@pytest.mark.parametrize(("box", "label"), [([0, 40, 16, 56], NO_CLASS), ([-15, 40, 5, 56], 0)])
def test_an_ignored_or_mostly_hidden_box_teaches_nothing(box, label):
    targets = targets_of(box, label)
    assert not targets.positive.any()
    assert targets.negative[0, 12, 0] == 0
    assert targets.negative[0, 20, 20] == 1


def test_the_right_answer_has_no_loss_and_a_false_alarm_has():
    targets = [torch.from_numpy(maps)[None] for maps in targets_of([40, 40, 56, 56])]
    logits = torch.where(targets[0] > 0, 20.0, -20.0)
    assert torch.stack(loss([(logits, targets[2])], [targets])).tolist() == pytest.approx([0, 0], abs=1e-6)
    logits[0, 0, 25, 25] = 0
    assert loss([(logits, targets[2])], [targets])[0].item() == pytest.approx(0.5**2 * np.log(2), abs=1e-5)
