"""The bundled detector's time against another model's, on a simulated video of ten geese at 640x480.

    python benchmarks/detector_speed.py ../shared/models/yolox_nano_v8_480x640.onnx

Times whole `Detector.detect` calls on the CPU: preprocessing, network and decoding.
"""

import time
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np

from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation

FRAMES = 120
TURN_FRAMES = 20  # the models take turns, so that both meet the same load on the machine
PASSES = 3
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def mean_ms(models, video, threads):
    spent_s = np.zeros(len(models))
    with ExitStack() as stack:
        detectors = [
            stack.enter_context(Detector(DetectorSettings(model=model, backend="cpu", threads=threads)))
            for model in models
        ]
        for start in [*range(0, FRAMES, TURN_FRAMES)] * PASSES:
            for index, detector in enumerate(detectors):
                detector.detect(video[start])  # warms the caches
                began_s = time.perf_counter()
                for bgr in video[start : start + TURN_FRAMES]:
                    detector.detect(bgr)
                spent_s[index] += time.perf_counter() - began_s
    return 1000 * spent_s / (FRAMES * PASSES)


@click.command(help=__doc__)
@click.argument("peer", type=FILE)
@click.option("--model", type=FILE, help="Default: the bundled detector.")
def main(peer, model):
    simulation = Simulation(Scenario(geese=10))
    video = [simulation.frame(3 * index).bgr for index in range(FRAMES)]
    click.echo("threads  ours, ms  peer, ms  ratio")
    for threads in (1, 2):
        ours, theirs = mean_ms([model, peer], video, threads)
        click.echo(f"{threads:7}  {ours:8.2f}  {theirs:8.2f}  {ours / theirs:5.3f}")


if __name__ == "__main__":
    main()
