"""How near `calibrate` comes on simulated flights, and how often its 95% intervals hold the truth.

python -m benchmarks.calibration [--first-seed N] [--seeds N] [--point-seeds N]
"""

from collections import defaultdict
from dataclasses import replace

import click
import cv2
import numpy as np

from goosesight.config import Config
from goosesight.core.pose import Mount
from goosesight.runtime import hardware
from goosesight.runtime.detectors import Detectors
from goosesight.sources.settings import CameraSettings
from goosesight_tools.calibrate.solve import TOLERANCE, solve
from goosesight_tools.calibrate.survey import PoseSampler, Undetermined, take_survey
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation
from tests.kit.calibration import errors, sampler, survey_of_points, weaving, with_marker

CONFIG = Config(camera=CameraSettings(mount_rpy_deg=(0, -45, 0))).with_detector(threads=1)
POSES = {"exact": False, "noisy": True}


def scenario(seed, **changes):
    rng = np.random.default_rng(seed)
    mount = Mount(tuple(CONFIG.camera.mount_rpy_deg + rng.uniform(-3, 3, 3)))
    usual = Scenario(seed, fps=15, slant_range_m=10, stereo_limit_m=0)
    return replace(usual, mount=mount, delay_ms=rng.uniform(-100, 100), **changes)


def look(simulation, frames, kinds, detect=lambda frame: ()):
    return take_survey(frames, PoseSampler(simulation.pose_history().at), kinds, detect)


def only(survey, kind):
    return replace(survey, spots={kind: survey.spots[kind]})


def rendered(seed, detect):
    """Each case's name, how to fly it, its scenario and its survey."""
    grazing = scenario(seed)
    simulation = weaving(grazing)
    frames = [simulation.frame(index) for index in range(simulation.frame_count)]
    survey = look(simulation, frames, ("ground", "detector"), detect)
    marked = (with_marker(simulation, frame, side_m=1.0) for frame in frames)
    yield "Weave, a 1 m marker", weaving, grazing, look(simulation, marked, ("marker",))
    yield "Weave, ground", weaving, grazing, only(survey, "ground")
    yield "Weave, detector, grazing geese", weaving, grazing, only(survey, "detector")
    for name, fly, flown, kinds in (
        ("Weave, detector, standing geese", weaving, scenario(seed, goose_speed_m_s=0), ("detector",)),
        ("`sim --flight approach`, ground", Simulation, grazing, ("ground",)),
        ("`sim --flight yaw`, ground", Simulation, scenario(seed, flight="yaw"), ("ground",)),
    ):
        simulation = fly(flown)
        frames = map(simulation.frame, range(simulation.frame_count))
        yield (
            name,
            fly,
            flown,
            look(simulation, frames, kinds, detect if "detector" in kinds else lambda _: ()),
        )


def unrendered(seed):
    points_m = np.random.default_rng(seed).uniform(-4, 4, (6, 3)) * (1, 1, 0.05)
    for name, fly, flown in (
        ("Weave, six points", weaving, scenario(seed, geese=0)),
        ("`sim --flight hover`, six points", Simulation, scenario(seed + 1000, geese=0, flight="hover")),
    ):
        yield name, fly, flown, survey_of_points(fly(flown), points_m)


def judge(cases, results):
    for name, fly, flown, survey in cases:
        for poses, noisy in POSES.items():
            trajectory = sampler(fly(replace(flown, pose_noise=noisy))).trajectory()
            try:
                answer = solve(replace(survey, trajectory=trajectory), CONFIG)
                results[name, poses].append((np.abs(errors(flown, answer.fit.rig)), answer.margins))
            except Undetermined:
                results[name, poses].append(None)


def row(results):
    if not (answered := [result for result in results if result]):
        return f"0 of {len(results)} | | | | |"
    wrong, margins = np.transpose(answered, (1, 0, 2))
    mount_deg, delay_ms = np.linalg.norm(wrong[:, :3], axis=1), wrong[:, 3]
    within = (mount_deg <= TOLERANCE[0]) & (delay_ms <= TOLERANCE[3])
    return (
        f"{len(answered)} of {len(results)} | {within.sum()} "
        f"| {np.median(mount_deg):.2f}, {mount_deg.max():.2f} "
        f"| {np.median(delay_ms):.1f}, {delay_ms.max():.1f} "
        f"| {(wrong <= margins).mean():.0%} |"
    )


@click.command(help=__doc__)
@click.option("--first-seed", default=5000, help="Seeds below 1000 were used in development.")
@click.option("--seeds", default=8, help="Rendered flights of each kind.")
@click.option("--point-seeds", default=50, help="Flights over points, with no pictures.")
def main(first_seed, seeds, point_seeds):
    cv2.setNumThreads(1)
    results = defaultdict(list)
    with Detectors(CONFIG.detector, (640, 480)) as detectors:
        for seed in range(first_seed, first_seed + seeds):
            judge(rendered(seed, detectors.detect), results)
    for seed in range(first_seed, first_seed + point_seeds):
        judge(unrendered(seed), results)
    print(f"{hardware.describe()}\n")
    print("| Flight and things | Poses | Answered | Within | Mount, deg | Delay, ms | Covered |")
    print("|---|---|---|---|---|---|---|")
    for (name, poses), outcomes in results.items():
        print(f"| {name} | {poses} | {row(outcomes)}")


if __name__ == "__main__":
    main()
