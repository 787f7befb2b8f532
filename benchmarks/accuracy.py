"""Position error against the simulator's truth, by range, beside the textbook method.

python benchmarks/accuracy.py [--first-seed N] [--seeds N] [--model F]
"""

import math
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.result import Target
from goosesight.core.units import NS_PER_S
from goosesight.detection.detector import Detector
from goosesight.detection.model import bundled_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.sim.oracle import Oracle
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scoring import horizontal_error_m, match
from goosesight_tools.sim.simulation import Simulation
from goosesight_tools.sim.trial import LATENCY_NS, TRANSIT_NS, fly

# One goose, so that a large error cannot be hidden by pairing the target with a neighbour.
ALONE = Scenario(geese=1, people=0, dogs=0, flight="yaw", pose_rate_hz=10, duration_s=1)
CASES = {
    "20 m, exact poses, no stereo": replace(ALONE, slant_range_m=20, stereo_limit_m=0, duration_s=4),
    **{f"{m} m, noisy poses": replace(ALONE, slant_range_m=m, pose_noise=True) for m in (5, 10, 20, 30)},
}
MATCH_M = 10.0


def textbook(simulation, step):
    """Depth at the centre pixel, or else the ground, with the newest pose that has arrived."""
    rate_hz, frame = simulation.scenario.pose_rate_hz, step.frame
    newest_s = math.floor((frame.exposure_ns + LATENCY_NS - TRANSIT_NS) / NS_PER_S * rate_hz) / rate_hz
    pose = simulation.reported_pose(newest_s)
    ned_from_camera, camera_m = pose.camera(simulation.scenario.mount)
    for u, v in geometry.centres(geometry.clip(step.detections[0].boxes, (0, 0, 639, 479))):
        ray = ned_from_camera @ frame.lens.rays(np.array([[u, v]]))[0]
        z_m = frame.depth.counts[int(v), int(u)] * frame.depth.scale_m if frame.depth else 0
        position_m = camera_m + ray * (z_m or pose.agl_m / ray[2])
        yield Target(0, "goose", "target", 1.0, "local_ned", tuple(position_m))


def score(scenario, seeds, detector):
    found = defaultdict(list)
    for seed in seeds:
        simulation = Simulation(replace(scenario, seed=seed))
        for moment in fly(simulation, detector):
            pairs = match(moment.result.targets, moment.truth, MATCH_M)
            found["tracked"].append(len(pairs))
            for target, goose in pairs:
                found["ours"].append(horizontal_error_m(target, goose))
                off_m = np.subtract(target.position_m, goose.position_ned_m)
                found["within"].append(np.abs(off_m) <= 2 * np.array(target.sigma_m))
            pairs = match(list(textbook(simulation, moment.step)), moment.truth, MATCH_M)
            found["textbook"] += [horizontal_error_m(*pair) for pair in pairs]
    return found


@click.command(help=__doc__)
@click.option("--first-seed", default=5000, help="Seeds below 1000 were used in development.")
@click.option("--seeds", default=100)
@click.option("--model", type=Path, is_flag=False, flag_value=bundled_model(), help="In place of the oracle.")
def main(first_seed, seeds, model):
    print("| Case | Tracked | Error p50, p95 (m) | Textbook p50, p95 (m) | Within two sigma: N, E, D, all |")
    print("|---|---|---|---|---|")
    with Detector(DetectorSettings(model=model)) if model else nullcontext() as network:
        detector = (lambda frame: network.detect(frame.bgr)) if network else Oracle()
        for name, scenario in CASES.items():
            found = score(scenario, range(first_seed, first_seed + seeds), detector)
            ours, theirs = (
                ", ".join(f"{m:.2f}" for m in np.percentile(found[who] or [np.nan], (50, 95)))
                for who in ("ours", "textbook")
            )
            within = np.array(found["within"] or [[False] * 3])
            within = ", ".join(f"{share:.0%}" for share in [*within.mean(axis=0), within.all(axis=1).mean()])
            print(f"| {name} | {np.mean(found['tracked']):.0%} | {ours} | {theirs} | {within} |", flush=True)


if __name__ == "__main__":
    main()
