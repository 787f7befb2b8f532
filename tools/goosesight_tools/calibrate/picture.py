"""The misses before and after, drawn without pyplot, so that no display is needed."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from goosesight.core.units import Array
from goosesight.sources.settings import CameraSettings
from goosesight_tools.calibrate.outcome import Outcome
from goosesight_tools.calibrate.sightings import Rig, Sightings
from goosesight_tools.calibrate.solve import USUAL_MOUNT_DEG, Answer, configured_rig
from goosesight_tools.calibrate.trajectory import Trajectory

COLOURS = {"Before": "tab:orange", "After": "tab:blue"}


def write_picture(
    path: Path, answer: Answer, outcome: Outcome, trajectory: Trajectory, camera: CameraSettings
) -> None:
    rigs = {"Before": configured_rig(camera), "After": answer.fit.rig}
    misses = {name: _misses_deg(trajectory, answer.seen, rig) for name, rig in rigs.items()}
    settings = {
        "Before": f"{list(camera.mount_rpy_deg or USUAL_MOUNT_DEG)}, {camera.delay_ms} ms"
        + ("" if camera.mount else " (a guess)"),
        "After": f"{list(outcome.mount_rpy_deg)}, {outcome.delay_ms} ms",
    }
    reach_deg = 1.5 * max(np.percentile(np.abs(one), 95) for one in misses.values())
    figure = Figure((9, 7), layout="constrained")
    figure.suptitle(f"Scatter of the sightings of each still thing ({answer.kind})")
    panels = figure.subplot_mosaic([["Before", "After"], ["time", "time"]], height_ratios=(2, 1))
    for name, colour in COLOURS.items():
        _cloud(panels[name], misses[name], colour, reach_deg)
        panels[name].set_title(f"{name}: {settings[name]}", fontsize=10)
        panels["time"].plot(*_medians(answer.seen.stamps_s, misses[name]), color=colour, label=name)
    panels["time"].set(xlabel="time, s", ylabel="median miss, deg", ylim=(0, None))
    panels["time"].legend(ncols=2)
    figure.savefig(path, dpi=100, format="png")


def _cloud(axes: Axes, misses_deg: Array, colour: str, reach_deg: float) -> None:
    axes.scatter(misses_deg[:, 0], misses_deg[:, 1], 4, colour, alpha=0.5)
    axes.set(xlabel="right, deg", ylabel="down, deg", aspect=1)
    axes.set(xlim=(-reach_deg, reach_deg), ylim=(reach_deg, -reach_deg))
    axes.grid(alpha=0.3)


def _medians(stamps_s: Array, misses_deg: Array) -> tuple[Array, list[float]]:
    frames_s, sizes_deg = np.unique(stamps_s), np.hypot(*misses_deg.T)
    return frames_s, [float(np.median(sizes_deg[stamps_s == stamp_s])) for stamp_s in frames_s]


def _misses_deg(trajectory: Trajectory, seen: Sightings, rig: Rig) -> Array:
    """(N, 2), along the camera's right and down."""
    ned_from_camera = rig.cameras(trajectory, seen.stamps_s)[0]
    misses_deg: Array = np.degrees(np.einsum("nij,ni->nj", ned_from_camera, rig.misses(trajectory, seen)))
    return misses_deg[:, :2]
