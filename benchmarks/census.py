"""How near the report's count of birds comes to the simulator's truth.

python benchmarks/census.py [--first-seed N] [--seeds N]
"""

import math
from dataclasses import replace

import click
import numpy as np

from goosesight.core.frame import Frame, no_pixels
from goosesight.core.pose import Mount, Pose
from goosesight.core.result import Step
from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import to_ns
from goosesight.pipeline.pipeline import Pipeline
from goosesight_tools.report.census import take_census
from goosesight_tools.report.route import Route
from goosesight_tools.report.tracks import Tracks
from goosesight_tools.sim.oracle import Oracle
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation

USUAL = Scenario(fps=10, people=0, dogs=0, flight="hover", stereo_limit_m=0, pose_noise=True)
NADIR = Mount((0, -90, 0))
SEEN_WITHIN_M = 30
TURN_S = 12.0
STRIP_S, SPEED_M_S = 10.0, 5.0


class Turning(Simulation):
    """Hovers beside the flock and turns right round, so that it is out of sight for 8 s in every 12."""

    def true_pose(self, t_s):
        pose, rate_rad_s = super().true_pose(t_s), math.tau / TURN_S
        turned = matrix_from_rpy(0, 0, rate_rad_s * t_s) @ pose.ned_from_body
        return replace(pose, ned_from_body=turned, turn_ned_rad_s=np.array([0, 0, rate_rad_s]))


class Survey(Simulation):
    """Three strips of 50 m at a height of 10 m, 11 m apart, with a swath of 16 m."""

    def true_pose(self, t_s):
        strip, along_s = divmod(t_s, STRIP_S)
        way = (-1) ** int(strip)
        # It slides to the next strip in the last two seconds of each.
        east_m = 11 * (strip - 1 + max(0, along_s - STRIP_S + 2) / 2)
        place_m = np.array([way * SPEED_M_S * (along_s - STRIP_S / 2), east_m, -10])
        return Pose(to_ns(t_s), np.eye(3), place_m, np.array([way * SPEED_M_S, 0, 0]), 10.0)


CASES = {
    "10 geese, always in view": (Simulation, replace(USUAL, flight="approach")),
    "10 grazing, looked at four times": (Turning, replace(USUAL, duration_s=38)),
    "10 walking at 0.6 m/s, looked at four times": (
        Turning,
        replace(USUAL, duration_s=38, goose_speed_m_s=0.6),
    ),
    "10, of which 5 fly off": (Simulation, replace(USUAL, takeoffs=True)),
    "20 geese 5 m apart, surveyed": (
        Survey,
        replace(USUAL, duration_s=30, geese=20, spacing_m=5, mount=NADIR),
    ),
    "50 geese 2.5 m apart, surveyed": (
        Survey,
        replace(USUAL, duration_s=30, geese=50, spacing_m=2.5, mount=NADIR),
    ),
}


def fly(simulation):
    """The tracks, the route, and how many geese ever came into view."""
    scenario, lens = simulation.scenario, simulation.lens
    pipeline, rng = Pipeline(scenario.mount), np.random.default_rng(scenario.seed)
    tracks, route, shown = Tracks(), Route(scenario.mount), set()
    for index in range(simulation.frame_count):
        t_s = simulation.exposure_s(index)
        truth = [one for one in simulation.truth(index) if one.box_xyxy_px and one.range_m < SEEN_WITHIN_M]
        frame, pose = (
            Frame(index, to_ns(t_s), no_pixels(lens.width, lens.height), lens),
            simulation.reported_pose(t_s),
        )
        result = pipeline.update(Step(frame, pose, (Oracle(false_per_frame=1).detect(truth, lens, rng),)))
        route.add(t_s, pose, lens)
        tracks.add(t_s, result.targets, pose)
        shown.update(goose.id for goose in truth)
    return tracks, route, len(shown)


def spread(counts):
    return f"{np.mean(counts):.1f} ({min(counts)} to {max(counts)})"


@click.command(help=__doc__)
@click.option("--first-seed", default=5000, help="Seeds below 1000 were used in development.")
@click.option("--seeds", default=6)
def main(first_seed, seeds):
    print("| Flight | In view | Counted | Tracks | Most at once |\n|---|---|---|---|---|")
    for name, (kind, scenario) in CASES.items():
        flights = [fly(kind(replace(scenario, seed=seed))) for seed in range(first_seed, first_seed + seeds)]
        counts = [
            (shown, take_census(tracks, route).count, len(tracks.by_id), tracks.most_at_once)
            for tracks, route, shown in flights
        ]
        print(f"| {name} | {' | '.join(map(spread, zip(*counts, strict=True)))} |", flush=True)


if __name__ == "__main__":
    main()
