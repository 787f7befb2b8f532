"""How well simulated geese are followed, and what ranging and tracking cost.

python benchmarks/tracking.py [--first-seed N] [--seeds N]
"""

import math
import time
from dataclasses import replace

import click
import numpy as np

from goosesight.core.stereo import clearance_m
from goosesight.pipeline.pipeline import Pipeline
from goosesight.runtime import hardware
from goosesight_tools.sim.oracle import Oracle
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scoring import idf1, match
from goosesight_tools.sim.simulation import Simulation
from goosesight_tools.sim.trial import fly

FAR = Scenario(people=0, dogs=0, flight="hover", slant_range_m=20, stereo_limit_m=0, pose_rate_hz=10)
SETTLE_FRAMES = 30
SAME_GOOSE_M = 0.5  # half the spacing


def flights(scenario, seeds, oracle=None):
    return (list(fly(Simulation(replace(scenario, seed=seed)), oracle or Oracle())) for seed in seeds)


def walking(scenario, seeds):
    errors, ids = [], []
    for moments in flights(replace(scenario, geese=1, goose_speed_m_s=0.6), seeds):
        ids.append(len({target.id for moment in moments for target in moment.result.targets}))
        settled = [target for moment in moments[SETTLE_FRAMES:] for target in moment.result.targets]
        errors += [abs(math.hypot(*target.velocity_m_s[:2]) - 0.6) for target in settled]
    p50, p95 = np.percentile(errors, (50, 95))
    return (
        f"speed error {p50:.2f} m/s at p50, {p95:.2f} at p95; one id in {ids.count(1)} of {len(ids)} flights"
    )


def flock(scenario, seeds):
    scores = [
        idf1([(moment.result.targets, moment.truth) for moment in moments], SAME_GOOSE_M)
        for moments in flights(replace(scenario, geese=20, spacing_m=1.0), seeds)
    ]
    return f"IDF1 {np.mean(scores):.3f} on average, {min(scores):.3f} at worst"


def blips(scenario, seeds):
    false = 0
    for moments in flights(replace(scenario, geese=0, duration_s=60), seeds, Oracle(false_per_frame=1)):
        false += len({target.id for moment in moments for target in moment.result.targets})
    return f"{false} false targets in {len(seeds)} minutes"


def takeoffs(scenario, seeds):
    flying = flagged = 0
    for moments in flights(replace(scenario, geese=6, takeoffs=True), seeds):
        for moment in moments:
            aloft = [goose for goose in moment.truth if goose.position_ned_m[2] < -2 and goose.box_xyxy_px]
            flying += len(aloft)
            flagged += sum(target.airborne for target, _ in match(moment.result.targets, aloft, 10))
    return f"{flagged / max(flying, 1):.0%} of {flying} sightings above 2 m are flagged airborne"


def cost(geese, slant_range_m, seed):
    """The whole of `Pipeline.update` on frames with depth, and its clearance apart."""
    scenario = Scenario(seed, 2, geese=geese, people=0, dogs=0, flight="hover", slant_range_m=slant_range_m)
    moments = list(fly(Simulation(replace(scenario, spacing_m=1.0)), Oracle(missed_share=0)))
    whole_ms, clearance_ms = [], []
    for _ in range(10):
        pipeline = Pipeline(scenario.mount)
        for step in (moment.step for moment in moments):
            started = time.perf_counter()
            pipeline.update(step)
            updated = time.perf_counter()
            clearance_m(step.frame)
            whole_ms.append(1000 * (updated - started))
            clearance_ms.append(1000 * (time.perf_counter() - updated))
    return (
        f"{np.median(whole_ms):.2f} ms at p50 with {len(moments[-1].result.targets)} targets, "
        f"of which the clearance is {np.median(clearance_ms):.2f}"
    )


@click.command(help=__doc__)
@click.option("--first-seed", default=5000, help="Seeds below 1000 were used in development.")
@click.option("--seeds", default=10)
def main(first_seed, seeds):
    seeds, turning = range(first_seed, first_seed + seeds), replace(FAR, flight="yaw")
    print(f"{hardware.describe()}\n\n| Case | Result |\n|---|---|")
    for name, measure in {
        "10 geese": lambda: cost(10, 12, first_seed),
        "200 geese": lambda: cost(200, 20, first_seed),
        "One goose at 0.6 m/s": lambda: walking(FAR, seeds),
        "The same, yawing": lambda: walking(turning, seeds),
        "The same, hovering with noisy poses": lambda: walking(replace(FAR, pose_noise=True), seeds),
        "20 geese, 1 m apart": lambda: flock(FAR, seeds),
        "The same flock, yawing": lambda: flock(turning, seeds),
        "One false box a frame": lambda: blips(FAR, seeds),
        "Geese taking off": lambda: takeoffs(FAR, seeds),
    }.items():
        print(f"| {name} | {measure()} |", flush=True)


if __name__ == "__main__":
    main()
