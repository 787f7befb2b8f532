"""`goosesight demo`: a simulated flight through the real pipeline and a real MAVLink socket."""

import socket
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from goosesight.cli import options
from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.mavlink import Report, TargetReceiver
from goosesight.runtime.loop import Loop
from goosesight.runtime.outputs import Outputs
from goosesight.runtime.source import Source
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scoring import Match, horizontal_error_m, match
from goosesight_tools.sim.simulation import Sighting, Simulation

MATCH_M = 1.5  # a target farther than this from every animal is false
RECEIVE_S = 2.0
RANGE_BANDS_M = ((20, 35), (15, 20), (10, 15), (0, 10))


@click.command()
@options.configured
@click.option(
    "--video", type=options.PATH, default="demo.mp4", show_default=True, help="The annotated video."
)
@click.option("--seed", type=click.IntRange(0, 2**63), default=5, show_default=True, help="Another scene.")
@click.option("--duration", type=options.Number(0.1, 600), default=10.0, show_default=True, help="Seconds.")
def demo(config: Config, video: Path, seed: int, duration: float) -> None:
    """Approach a simulated flock from 25 m to 8 m, and compare what arrives over MAVLink with the truth."""
    simulation = Simulation(Scenario(seed=seed, duration_s=duration))
    reports = _fly(simulation, config, Outputs(None, video, simulation.scenario.fps))
    truths = [simulation.truth(index) for index in range(simulation.frame_count)]
    matches = [match(report.targets, truth, MATCH_M) for report, truth in zip(reports, truths, strict=True)]
    click.echo("\nThe last frame's targets, as received over MAVLink (simulated flight, exact poses):\n")
    click.echo("\n".join(_target_rows(reports[-1], matches[-1])))
    click.echo("\nGeese over the whole flight:\n")
    click.echo("\n".join(_range_rows(truths, [pair for pairs in matches for pair in pairs])))
    false = sum(len(report.targets) for report in reports) - sum(map(len, matches))
    click.echo(f"\nFalse targets: {false / len(reports):.2f} a frame. The annotated video is {video}")


def _fly(simulation: Simulation, config: Config, outputs: Outputs) -> list[Report]:
    frames = (simulation.frame(index) for index in range(simulation.frame_count))
    size = (simulation.lens.width, simulation.lens.height)
    source = Source(frames, size, "fast", poses=simulation.pose_history().at)
    address, links = f"127.0.0.1:{_free_port()}", config.mavlink
    config = simulation.scenario.applied_to(config).with_links(f"udpout:{address}")
    reports = []
    with (
        TargetReceiver(f"udpin:{address}", links.system, payload_type=links.payload_type) as receiver,
        Loop(config, source) as loop,
        logging_redirect_tqdm(),
    ):
        for _ in tqdm(
            outputs.follow(loop), total=simulation.frame_count, unit="frame", leave=False, disable=None
        ):
            if (report := receiver.receive(RECEIVE_S)) is None:
                raise GoosesightError(f"nothing arrived at {address}; does a firewall block the loopback?")
            reports.append(report)
    return reports


def _free_port() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _target_rows(report: Report, matches: list[Match]) -> list[str]:
    errors = {target.id: f"{horizontal_error_m(target, animal):.2f}" for target, animal in matches}
    rows = ["  id  class   role        north m  east m  range m  by      error m"]
    for target in report.targets:
        if target.position_m:
            north, east, _ = target.position_m
            rows.append(
                f"{target.id:4d}  {target.label:6s}  {target.role:10s}  {north:7.2f} {east:7.2f}  "
                f"{target.range_m:7.1f}  {target.range_source:6s}  {errors.get(target.id, 'false'):>7s}"
            )
    return rows


def _range_rows(truths: list[list[Sighting]], matches: list[Match]) -> list[str]:
    rows = ["  range m  tracked  error p50 m  error p95 m"]
    for near_m, far_m in RANGE_BANDS_M:

        def counts(animal: Sighting, near_m: float = near_m, far_m: float = far_m) -> bool:
            return animal.label == "goose" and bool(animal.box_xyxy_px) and near_m <= animal.range_m < far_m

        errors_m = [horizontal_error_m(*pair) for pair in matches if counts(pair[1])]
        if in_view := sum(counts(animal) for truth in truths for animal in truth):
            figures = [f"{m:.2f}" for m in np.percentile(errors_m, (50, 95))] if errors_m else ["-", "-"]
            share = len(errors_m) / in_view
            rows.append(f"{near_m:3d} to {far_m:2d}  {share:7.0%}  {figures[0]:>11}  {figures[1]:>11}")
    return rows
