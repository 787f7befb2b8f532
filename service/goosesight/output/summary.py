"""A few lines on what a run saw."""

import statistics
from collections import Counter, defaultdict, deque

from goosesight.core.result import Result

RANGES_KEPT = 10_000  # for each class's median, so that a long run's memory is bounded


class Summary:
    def __init__(self) -> None:
        self.frames = 0
        self._health = Counter[str]()
        self._sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._ranges_m: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=RANGES_KEPT))
        self._tracks: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, result: Result) -> None:
        self.frames += 1
        self._health[result.health] += 1
        for seen in result.detections:
            self._sources[seen.label][seen.range_source] += 1
            if seen.range_m is not None:
                self._ranges_m[seen.label].append(seen.range_m)
        for target in result.targets:
            self._tracks[target.label].add(target.id)

    def lines(self) -> list[str]:
        classes = [self._class_line(label) for label in sorted(self._sources)]
        return [f"health: {_counts(self._health)}", *(classes or ["nothing was detected"])]

    def _class_line(self, label: str) -> str:
        sources, ranges_m = self._sources[label], self._ranges_m[label]
        tracks = counted(len(self._tracks[label]), "track")
        line = f"{label}: {counted(sources.total(), 'detection')} in {tracks}"
        if not ranges_m:
            return f"{line}, without range"
        return f"{line}, median range {statistics.median(ranges_m):.2f} m ({_counts(sources)})"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _counts(counter: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counter.most_common())
