"""Flies a sortie through the service's own loop, and leaves its video, map and verdict."""

from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from goosesight.output.overlay import annotate
from goosesight.output.video import VideoFile
from goosesight.recording.shelf import Shelf
from goosesight.runtime.loop import Loop
from goosesight.runtime.outputs import Outputs
from goosesight_tools.sim.chart import Chart
from goosesight_tools.sim.referee import Verdict
from goosesight_tools.sim.sortie import Sortie

MAP_PX = 900


def fly_sortie(
    sortie: Sortie,
    video: Path | None = None,
    chart: Path | None = None,
    jsonl: Path | None = None,
    record: Path | None = None,
) -> Verdict:
    """The video has the camera's view beside the map."""
    film = VideoFile(video, sortie.scenario.fps) if video else None
    shelf = Shelf(sortie.config.recorder, record) if record else None
    inset, outputs = Chart(sortie, sortie.scenario.height), Outputs(jsonl, None, sortie.scenario.fps)
    with Loop(sortie.config, sortie.source(), shelf) as loop, logging_redirect_tqdm(), ExitStack() as opened:
        film = film and opened.enter_context(film)
        for outcome in tqdm(outputs.follow(loop), unit="frame", leave=False, disable=None):
            if film:
                plan, height_m = sortie.mission.plan, -sortie.copter.position_ned_m[2]
                caption = f"{sortie.copter.time_s:.0f} s, {height_m:.0f} m up: {plan.state}, {plan.reason}"
                film.write(np.hstack([annotate(outcome.frame, outcome.result), inset.picture(caption)]))
    verdict = sortie.referee.verdict()
    if chart:
        caption = f"Simulated sortie {sortie.scenario.seed}: {summary(verdict)[0]}"
        chart.write_bytes(cv2.imencode(".png", Chart(sortie, MAP_PX).picture(caption))[1].tobytes())
    return verdict


def summary(verdict: Verdict) -> list[str]:
    distances = {"goose": verdict.closest_goose_m, "person or dog": verdict.closest_person_m}
    return [
        f"{verdict.geese_moved_on} of {verdict.geese_total} geese moved on in {verdict.duration_s:.0f} s",
        *(
            f"closest to a {name}: {apart_m:.1f} m"
            for name, apart_m in distances.items()
            if apart_m is not None
        ),
        f"keep-clear breaches: {verdict.keep_clear_breaches}; fence breaches: {verdict.fence_breaches}",
    ]
