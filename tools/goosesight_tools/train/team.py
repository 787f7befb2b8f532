"""Data parallelism on a CPU: forked copies of the trainer that average their gradients at every step.

Threads gain little on so small a network, and cannot share the composing of pictures at all.
"""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import BrokenBarrierError

import torch
from torch import Tensor

from goosesight.core.errors import GoosesightError

PATIENCE_S = 900  # for one step of another process, after which it is taken for dead


class Team:
    """Every member takes the same optimizer step from the same mean, so their weights never part."""

    def __init__(self, parameters: Sequence[Tensor], size: int) -> None:
        self.size, self._parameters = size, parameters
        self._rank = self._turn = 0
        if size > 1:
            self._context = multiprocessing.get_context("fork")
            self._barrier = self._context.Barrier(size, timeout=PATIENCE_S)
            # Two tables in turn, so that nobody writes to one that another still reads.
            self._tables = torch.zeros(2, size, sum(p.numel() for p in parameters))
            self._tables.share_memory_()  # type: ignore[no-untyped-call]

    @contextmanager
    def working(self, work: Callable[[int], object]) -> Iterator[None]:
        """Ranks from 1 up run `work(rank)`, from this process's state, while the caller is rank 0."""
        others = [
            self._context.Process(target=self._serve, args=(work, rank)) for rank in range(1, self.size)
        ]
        try:
            for process in others:
                process.start()
            yield
        except BrokenBarrierError:
            raise GoosesightError("a training process died; check the free memory, then --resume") from None
        except BaseException:
            for process in others:
                if process.pid:
                    process.kill()
            raise
        finally:
            for process in others:
                if process.pid:
                    process.join()

    def _serve(self, work: Callable[[int], object], rank: int) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # rank 0 decides when to stop
        self._rank = rank
        try:
            with suppress(BrokenBarrierError):
                work(rank)
        except BaseException:
            self._barrier.abort()
            raise

    def average_gradients(self) -> None:
        if self.size == 1:
            return
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        table, self._turn = self._tables[self._turn], 1 - self._turn
        torch.cat([gradient.flatten() for gradient in gradients], out=table[self._rank])
        self._barrier.wait()
        means = torch.split(table.mean(dim=0), [gradient.numel() for gradient in gradients])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view(gradient.shape))
