"""Health, faults, latency and the board's figures through the flight."""

import contextlib
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from goosesight.core.health import Fault
from goosesight.core.units import Array
from goosesight.recording.reader import Diagnosis

HOLD_S = 1.5  # how long a sample speaks for, if no other follows
FRAMES, DIAGNOSTICS = "frames", "diagnostics"


@dataclass(frozen=True)
class Span:
    name: str
    start_s: float
    end_s: float


class Timeline:
    """A fault is up while any witness says so: the frames, and what went out between them on the links."""

    def __init__(self) -> None:
        self.figures: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)  # times and values
        self._faults: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)  # by witness

    def add_faults(self, witness: str, t_s: float, faults: int) -> None:
        self._faults[witness].append((t_s, faults))

    def add_diagnosis(self, t_s: float, diagnosis: Diagnosis) -> None:
        named = (Fault.__members__.get(name.upper(), 0) for name in diagnosis.summary.split()[1:])
        self.add_faults(DIAGNOSTICS, t_s, sum(named))
        for name, text in diagnosis.figures.items():
            with contextlib.suppress(ValueError):
                if math.isfinite(value := float(text)):
                    self.figures[name].append((t_s, value))

    def health(self, end_s: float) -> list[Span]:
        """Where there is no span, nothing was recorded."""
        edges_s, faults, known = self._merged(end_s)
        kinds, kind_of = np.unique(faults, return_inverse=True)
        health = np.array([Fault(kind).health for kind in kinds.tolist()], str)[kind_of]
        names = ("ok", "degraded", "blind")
        return [span for name in names for span in _spans(name, edges_s, known & (health == name))]

    def faults(self, end_s: float) -> dict[Fault, list[Span]]:
        """Those that were ever up. A bit that this version has no name for is given its number."""
        edges_s, faults, _ = self._merged(end_s)
        ever = int(np.bitwise_or.reduce(faults))
        raised = {bit: Fault(1 << bit) for bit in range(ever.bit_length()) if ever >> bit & 1}
        return {
            fault: _spans((fault.names or [f"bit {bit}"])[0], edges_s, (faults & int(fault)) > 0)
            for bit, fault in raised.items()
        }

    def _merged(self, end_s: float) -> tuple[Array, Array, Array]:
        """N + 1 edges; the faults between each two, and whether any witness spoke for that time."""
        witnesses = dict(self._faults)
        if witnesses.keys() - {FRAMES, DIAGNOSTICS}:
            witnesses.pop(DIAGNOSTICS, None)  # a link says the same, and more often
        samples = [np.array(sorted(rows)).T for rows in witnesses.values()]
        times_s = [edge for t_s, _ in samples for edge in (t_s, t_s + HOLD_S)]
        edges_s = np.unique(np.concatenate([[0, end_s], *times_s]).clip(0, end_s))
        faults, known = np.zeros(len(edges_s) - 1, np.int64), np.zeros(len(edges_s) - 1, bool)
        for t_s, said in samples:
            latest = np.searchsorted(t_s, edges_s[:-1], "right") - 1
            speaks = (latest >= 0) & (edges_s[:-1] < t_s[latest] + HOLD_S)
            faults |= said[latest].astype(np.int64) * speaks
            known |= speaks
        return edges_s, faults, known


def _spans(name: str, edges_s: Array, holds: Array) -> list[Span]:
    changes_s = edges_s[np.flatnonzero(np.diff(holds, prepend=False, append=False))]
    return [Span(name, start_s, end_s) for start_s, end_s in changes_s.reshape(-1, 2).tolist()]
