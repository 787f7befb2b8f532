import multiprocessing

import pytest
import torch

from goosesight.core.errors import GoosesightError
from goosesight_tools.train.team import Team

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def test_every_member_steps_by_the_mean_gradient():
    weight, ends = torch.zeros(2, 3), torch.zeros(3, 2, 3).share_memory_()
    team = Team([weight], 3)

    def work(rank):
        for step in range(5):
            weight.grad = torch.arange(6.0).view(2, 3) * rank + step
            team.average_gradients()
            weight.add_(weight.grad)
        ends[rank] = weight

    with team.working(work):
        work(0)
    assert ends.tolist() == [[[10, 15, 20], [25, 30, 35]]] * 3


def test_a_member_that_fails_stops_the_rest():
    weight = torch.zeros(1)
    weight.grad, team = torch.ones(1), Team([weight], 2)
    with pytest.raises(GoosesightError, match="--resume"), team.working(lambda rank: 1 / 0):
        team.average_gradients()


def test_an_interruption_leaves_no_process_behind():
    weight = torch.zeros(1)
    weight.grad, team = torch.ones(1), Team([weight], 2)
    with pytest.raises(KeyboardInterrupt), team.working(lambda rank: team.average_gradients()):
        raise KeyboardInterrupt
    assert not multiprocessing.active_children()
