"""The share of a simulated field's geese that become targets, at `plan`'s height, spacing and speed.

python -m benchmarks.survey [--first-seed N] [--seeds N] [--mode WxH] [--pitch DEG] [--min-px N]
"""

import click
import cv2

from goosesight.config import Config
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight.sources.settings import CameraSettings
from goosesight_tools.plan.command import pixels
from goosesight_tools.plan.survey import Wishes, plan_survey
from tests.kit.rehearsal import Field, rehearse


@click.command(help=__doc__)
@click.option("--first-seed", default=5000, help="Seeds below 1000 were used in development.")
@click.option("--seeds", default=10)
@click.option("--mode", type=pixels, default="640x480")
@click.option("--pitch", default=-45.0)
@click.option("--min-px", type=float, help="In place of the ladder's.")
def main(first_seed, seeds, mode, pitch, min_px):
    cv2.setNumThreads(1)
    camera = CameraSettings(width=mode[0], height=mode[1], mount_rpy_deg=(0, pitch, 0))
    plan, field = plan_survey(Config(camera=camera), Wishes(min_px=min_px)), Field()
    print(
        f"{plan.lines.height_m:.1f} m up, {plan.lines.spacing_m:.1f} m apart, {plan.pace.speed_m_s:.1f} m/s"
    )
    tallies = []
    with Detector(DetectorSettings(threads=1), mode) as detector:
        for seed in range(first_seed, first_seed + seeds):
            tallies.append(tally := rehearse(plan, camera.mount, detector, field, seed))
            print(f"seed {seed}: {tally.found} of {field.geese}, {tally.false_targets} false", flush=True)
    found, false = sum(tally.found for tally in tallies), sum(tally.false_targets for tally in tallies)
    print(
        f"Found {found} of {seeds * field.geese} ({found / seeds / field.geese:.1%}); {false} false targets"
    )


if __name__ == "__main__":
    main()
