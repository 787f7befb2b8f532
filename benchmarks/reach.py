"""How far geese become targets within a second: 640x480 whole, and 1280x720 in tiles.

python benchmarks/reach.py ../shared/data
"""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

from goosesight.config import Config
from goosesight.core import boxes as geometry
from goosesight.core.frame import Frame
from goosesight.core.units import to_ns
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import Source
from goosesight_tools.datasets.recipe import read_recipe
from goosesight_tools.datasets.sources import load_sets
from goosesight_tools.evaluate.ladder import BODY_M, Ladder
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.sensor import add_noise, d455_lens
from goosesight_tools.sim.simulation import Simulation

MODES = {"640x480": ((640, 480), False), "1280x720 in tiles": ((1280, 720), True)}
FRAMES, SEEDS, RANGES_M = 30, range(9100, 9105), (30, 45, 55, 65, 75, 85, 95, 105)
SPANS_PX = (64, 24, 12, 8, 6, 4)  # at 640x480
RECIPE = Path(__file__).parents[1] / "models/recipes/detector.toml"


def watch(
    frames: list[Frame], truths: list[np.ndarray], config: Config, poses: Callable | None
) -> np.ndarray:
    """The geese, those that became targets, the false targets, and the CPU milliseconds a frame."""
    source = Source((frame for frame in frames), frames[0].bgr.shape[1::-1], "fast", poses=poses)
    with Loop(config.with_links(), source) as loop:
        started_s = time.process_time()
        results = [loop.step(frame).result for frame in frames]
        cpu_ms = (time.process_time() - started_s) / len(frames) * 1000
    found, true, every = np.zeros(len(truths[0]), bool), set(), set()
    for result, truth in zip(results, truths, strict=True):
        for seen in (one for one in result.detections if one.target_id and one.role == "target"):
            overlaps = geometry.iou(np.array([seen.box_xyxy_px]), truth)[0]
            every.add(seen.target_id)
            if overlaps.max(initial=0) > 0.1:
                found[overlaps.argmax()] = True
                true.add(seen.target_id)
    return np.array([len(found), found.sum(), len(every - true), cpu_ms])


def simulated(range_m: float, size: tuple[int, int], tiles: bool) -> Iterator[np.ndarray]:
    for seed in SEEDS:
        scenario = Scenario(
            seed, 1, 30, *size, people=0, dogs=0, spacing_m=3, flight="hover", slant_range_m=range_m
        )
        flight = Simulation(replace(scenario, stereo_limit_m=0))
        frames = [flight.frame(index) for index in range(FRAMES)]
        truths = [
            np.array([one.box_xyxy_px or (0, 0, 0, 0) for one in flight.truth(n)]) for n in range(FRAMES)
        ]
        config = scenario.applied_to(Config()).with_detector(tiles=tiles, threads=1)
        yield watch(frames, truths, config, flight.pose_history().at)


def real(ladder: Ladder, span_px: float, size: tuple[int, int], tiles: bool) -> Iterator[np.ndarray]:
    """A rung's picture on a plain ground of the mode's size, as a drifting camera would film it."""
    lens, rng = d455_lens(*size), np.random.default_rng(0)
    for picture in ladder.rung(round(span_px * lens.fx / d455_lens(640, 480).fx), passes=1):
        bgr, boxes = picture.load()
        corner, frames, truths = rng.uniform(0, 1, 2) * (np.subtract(size, (640, 480))), [], []
        for index in range(FRAMES):
            x, y = corner + 0.3 * (index - FRAMES / 2)
            moved = cv2.warpAffine(
                bgr, np.array([[1, 0, x], [0, 1, y]]), size, borderValue=bgr.mean(axis=(0, 1))
            )
            frames.append(Frame(index, to_ns(index / 30), add_noise(moved, rng), lens))
            truths.append(boxes[picture.rows("goose")] + (x, y, x, y))
        yield watch(frames, truths, Config().with_detector(tiles=tiles, threads=1), None)


def compare(title: str, steps: dict[float, Callable], wanted_shares: tuple[float, ...]) -> None:
    print(f"{title}\nrange m  " + "".join(f"{name + ': share, false, ms':>38s}" for name in MODES))
    shares, costs_ms = {name: [] for name in MODES}, {name: [] for name in MODES}
    for range_m, step in steps.items():
        row = f"{range_m:7.1f}  "
        for name, mode in MODES.items():
            geese, found, false, cpu_ms = np.array(list(step(*mode))).T
            shares[name].append(found.sum() / geese.sum())
            costs_ms[name].append(np.median(cpu_ms))
            row += f"{shares[name][-1]:24.2f}{false.mean():7.1f}{costs_ms[name][-1]:7.1f}"
        print(row, flush=True)
    for wanted in wanted_shares:
        # Where the share first falls below what is wanted; the last range, if it never does.
        whole_m, tiled_m = (
            np.interp(-wanted, -np.minimum.accumulate(shares[name]), list(steps), left=np.nan)
            for name in MODES
        )
        print(f"{wanted:.0%} in a second: {whole_m:.1f} m and {tiled_m:.1f} m, {tiled_m / whole_m:.2f} times")
    print(f"CPU time: {np.divide(*map(np.mean, reversed(costs_ms.values()))):.2f} times")


@click.command(help=__doc__)
@click.argument("data", type=Path)
def main(data: Path) -> None:
    logging.disable()
    cv2.setNumThreads(1)
    compare("The simulator", {range_m: partial(simulated, range_m) for range_m in RANGES_M}, (0.8,))
    sources = [source for source in read_recipe(RECIPE).data if source.kind in ("photos", "ground")]
    sets = [group.part("test") for group in load_sets(sources, data, ("test",))]
    photos, ground = (
        [p for one in sets if one.source.kind == kind for p in one.pictures] for kind in ("photos", "ground")
    )
    ladder = Ladder(photos, [picture for picture in ground if "goose" not in picture.labels], "goose")
    steps = {
        BODY_M * d455_lens(640, 480).fx / span_px: partial(real, ladder, span_px) for span_px in SPANS_PX
    }
    compare("Real photos, shrunk and pasted", steps, (0.8, 0.5))


if __name__ == "__main__":
    main()
