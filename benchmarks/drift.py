"""The drift flag on ordinary flights, real pictures and spoilt copies, and what it costs.

python benchmarks/drift.py DATA [--first-seed N] [--flights N]
"""

import math
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np

from goosesight.core.boxes import iou
from goosesight.core.drift import Drift
from goosesight.core.pose import Mount, Pose
from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import to_ns
from goosesight.detection.card import find_card
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.evaluate.scoring import MATCH_IOU
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.sensor import add_noise
from goosesight_tools.sim.simulation import Camera, Simulation
from goosesight_tools.sim.terrain import park
from goosesight_tools.sim.world import Light, World

RATE_HZ = 2.5  # the frames of a 30 Hz camera that the monitor looks at; the flag holds between them
BASE = Scenario(duration_s=8, fps=RATE_HZ, stereo_limit_m=0)
MODES = ((640, 480), (1280, 720), (848, 480), (424, 240))
PHOTOS = (
    "aerial_ground",
    "waterfowl_nadir/images",
    "extra/drone_ground/images",
    "extra/unlicensed_drone_ground/images",
    "extra/nc_visdrone/images",
    "extra/nc_auair/images",
)
CLIPS = ("rgbd/tum_fr1_rpy/rgb", "rgbd/d435_airplane/color")
NO_SCORES = np.zeros(0)


def faded(bgr, rng, left, grey=0):
    return cv2.convertScaleAbs(bgr, alpha=left, beta=grey * (1 - left))


def blurred(bgr, rng, sigma_px):
    return cv2.GaussianBlur(bgr, (0, 0), sigma_px)


def streaked(bgr, rng, length_px):
    line = np.zeros((length_px, length_px), np.float32)
    line[length_px // 2] = 1
    turn = cv2.getRotationMatrix2D((length_px // 2,) * 2, rng.uniform(0, 180), 1)
    line = cv2.warpAffine(line, turn, line.shape)
    return cv2.filter2D(bgr, -1, line / line.sum())


SPOILERS = {
    "Unspoilt": partial(faded, left=1),
    **{f"Darkened to {left:.0%}": partial(faded, left=left) for left in (0.6, 0.5, 0.4, 0.25)},
    **{f"Fog, {1 - left:.0%}": partial(faded, left=left, grey=210) for left in (0.7, 0.6, 0.5, 0.4, 0.25)},
    **{f"Blur, sigma {px} px": partial(blurred, sigma_px=px) for px in (1, 1.5, 2, 4)},
    "Blur, sigma 4 px, then noise": lambda bgr, rng: add_noise(blurred(bgr, rng, 4), rng),
    **{f"Streaks of {px} px": partial(streaked, length_px=px) for px in (5, 9, 15, 25)},
}


def scripted(seed, **changes):
    rng = np.random.default_rng(seed)
    (width, height), mount = MODES[seed % len(MODES)], Mount((0, rng.choice([-20, -45, -45, -90]), 0))
    scenario = replace(
        BASE, seed=seed, width=width, height=height, mount=mount, slant_range_m=rng.uniform(5, 30)
    )
    simulation = Simulation(replace(scenario, **changes))
    return (simulation.frame(index).bgr for index in range(simulation.frame_count))


def crossing(seed, shore_m):
    """At 2 m/s over ground with nothing on it, looking steeply down. The pond begins `shore_m` ahead."""
    rng, (width, height) = np.random.default_rng(seed), MODES[seed % len(MODES)]
    scenario = replace(BASE, width=width, height=height, mount=Mount((0, rng.choice([-60, -90]), 0)))
    camera, height_m = Camera(scenario, np.random.SeedSequence(seed)), rng.uniform(5, 15)
    world = World(park(rng, shore_m), Light.random(rng, spread=0))
    for index in range(round(BASE.duration_s * RATE_HZ)):
        place_m = np.array([2 * index / RATE_HZ, 0, -height_m])
        yield camera.frame(world, Pose(0, matrix_from_rpy(0, 0, 0), place_m, np.array([2, 0, 0])), index).bgr


FLIGHTS = {
    "approach": scripted,
    "hover": partial(scripted, flight="hover"),
    "yaw at 120 deg/s": partial(scripted, flight="yaw", yaw_rate_deg_s=120),
    "bare lawn": partial(crossing, shore_m=60),
    "water": partial(crossing, shore_m=-4),
}


def flags(normal, frames, detector=None):
    """What is flagged at each frame."""
    drift, found = Drift(normal), []
    for index, bgr in enumerate(frames):
        boxes = detector.detect(bgr) if detector else None
        drift.update(
            bgr, NO_SCORES if boxes is None else boxes.scores[~boxes.keep_clear], to_ns(index / RATE_HZ)
        )
        found.append(drift.off)
    return found


def held(normal, bgr):
    """The flags after hovering over one picture for 2 s."""
    return flags(normal, [bgr] * round(2 * RATE_HZ + 1))[-1]


def pictures(folder):
    return (cv2.imread(str(path)) for path in sorted(folder.iterdir()))


def video(path):
    capture = cv2.VideoCapture(str(path))
    while (read := capture.read())[0]:
        yield read[1]


def ordinary(normal, detector, seeds, data):
    def row(name, found):
        causes = dict(Counter(name for off in found for name in off)) or ""
        print(f"| {name} | {len(found)} | {sum(map(bool, found))} | {causes} |", flush=True)

    print("| Ordinary | Frames | Flagged | By |\n|---|---|---|---|")
    for name, flight in FLIGHTS.items():
        row(f"Simulated, {name}", [off for seed in seeds for off in flags(normal, flight(seed), detector)])
    row("flock_sky.mp4", flags(normal, video(data / "video/flock_sky.mp4"), detector))
    for clip in CLIPS:
        row(clip, flags(normal, pictures(data / clip), detector))
    for folder in PHOTOS:
        row(folder, [held(normal, bgr) for bgr in pictures(data / folder)])


def delay_s(normal, frames, onset):
    found = flags(normal, frames)[onset:]
    return next((index / RATE_HZ for index, off in enumerate(found) if off), math.inf)


def recall(detector, frames, truths):
    found = []
    for bgr, truth in zip(frames, truths, strict=True):
        boxes = detector.detect(bgr)
        geese = np.reshape(
            [one.box_xyxy_px for one in truth if one.label == "goose" and one.box_xyxy_px], (-1, 4)
        )
        found += (iou(geese, boxes.boxes[~boxes.keep_clear]).max(axis=1, initial=0) >= MATCH_IOU).tolist()
    return found


def spoilt(normal, detector, seeds, data):
    rows, onset = defaultdict(lambda: defaultdict(list)), round(3.2 * RATE_HZ)
    for seed in seeds:
        simulation = Simulation(replace(BASE, seed=seed, duration_s=6.4, flight="hover", slant_range_m=10))
        clean, truths = zip(
            *((simulation.frame(i).bgr, simulation.truth(i)) for i in range(2 * onset)), strict=True
        )
        for name, spoil in SPOILERS.items():
            frames = [spoil(bgr, np.random.default_rng(seed)) for bgr in clean]
            rows[name]["whole"].append(delay_s(normal, frames, 0))
            rows[name]["late"].append(delay_s(normal, [*clean[:onset], *frames[onset:]], onset))
            rows[name]["recall"] += recall(detector, frames[::6], truths[::6])
    for index, path in enumerate(sorted((data / PHOTOS[2]).iterdir())[1::4]):
        bgr = cv2.imread(str(path))
        for name, spoil in SPOILERS.items():
            rows[name]["real"].append(bool(held(normal, spoil(bgr, np.random.default_rng(index)))))
    print("\n| Spoilt | Recall | Flagged in 2 s: whole flight | From mid-flight | Slowest, s | Real photos |")
    print("|---|---|---|---|---|---|")
    for name, row in rows.items():
        whole, late = (sum(delay <= 2 for delay in row[when]) for when in ("whole", "late"))
        slowest = max((delay for delay in row["whole"] + row["late"] if delay <= 2), default=math.nan)
        cells = (
            f"{whole} of {len(seeds)} | {late} of {len(seeds)} | {slowest:.1f} | {np.mean(row['real']):.0%}"
        )
        print(f"| {name} | {np.mean(row['recall']):.2f} | {cells} |", flush=True)


def cost(normal, detector):
    """The detector runs between calls, as it does in flight, so the monitor meets cold caches."""
    for width, height in MODES[:2]:
        bgr, drift, spent_ns = (
            Simulation(replace(BASE, width=width, height=height)).frame(0).bgr,
            Drift(normal),
            [],
        )
        for index in range(300):
            scores, time_ns = detector.detect(bgr).scores, to_ns(index / 30)
            started_ns = time.thread_time_ns()
            drift.update(bgr, scores, time_ns)
            spent_ns.append(time.thread_time_ns() - started_ns)
        print(
            f"{width}x{height}: {np.mean(spent_ns) / 1e6:.3f} ms a frame, {max(spent_ns) / 1e6:.2f} at most"
        )


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.option("--first-seed", default=6000, help="Lower seeds were used in development.")
@click.option("--flights", default=20, help="Of each kind.")
def main(data, first_seed, flights):
    cv2.setNumThreads(1)
    with Detector(DetectorSettings(threads=1)) as detector:
        normal, seeds = find_card(detector.model).normal, range(first_seed, first_seed + flights)
        cost(normal, detector)
        ordinary(normal, detector, seeds, data)
        spoilt(normal, detector, seeds, data)


if __name__ == "__main__":
    main()
