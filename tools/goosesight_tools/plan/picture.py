"""A plan as one picture: size against range, and the survey from the side and from above."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from goosesight_tools.plan.survey import Lines, Pace, Plan, Sight
from goosesight_tools.plan.text import heading

SEARCHED, TRACK, LIMIT = "tab:green", "tab:blue", "tab:red"


def write_picture(plan: Plan, path: Path) -> None:
    figure = Figure((11, 7), layout="constrained")
    figure.suptitle(heading(plan), parse_math=False)
    axes = figure.subplot_mosaic([["size", "above"], ["side", "above"]])
    _size(axes["size"], plan.sight)
    _from_the_side(axes["side"], plan.lines)
    _from_above(axes["above"], plan.lines, plan.pace)
    figure.savefig(path, dpi=100)


def _size(axes: Axes, sight: Sight) -> None:
    ranges_m = sight.reach_m * np.linspace(0.25, 2.5, 100)
    axes.plot(ranges_m, sight.min_px * sight.reach_m / ranges_m, color=TRACK)
    axes.axvspan(0, sight.reach_m, color=SEARCHED, alpha=0.2, linewidth=0)
    axes.plot(sight.reach_m, sight.min_px, "o", color=LIMIT)
    label = f"{sight.min_px:.1f} px at {sight.reach_m:.1f} m: recall {sight.recall:.2f}"
    axes.annotate(label, (sight.reach_m, sight.min_px), (8, 8), textcoords="offset points")
    axes.set(title="Pixels on target", xlabel="range, m", ylabel="px at the network's input")
    axes.set(xlim=(0, ranges_m[-1]), ylim=(0, None))
    axes.grid(alpha=0.3)


def _from_the_side(axes: Axes, lines: Lines) -> None:
    ahead_m = [ahead for ahead, _ in lines.patch_m]
    near_m, far_m = min(ahead_m), max(ahead_m)
    axes.fill([0, near_m, far_m], [lines.height_m, 0, 0], color=SEARCHED, alpha=0.3, linewidth=0)
    axes.axhline(0, color="grey")
    axes.plot([0, 0], [0, lines.height_m], ":", color=TRACK)
    axes.plot(0, lines.height_m, ">", color=TRACK, markersize=10)
    axes.set(title=f"From the side: {lines.height_m:.1f} m up", xlabel="ahead, m", ylabel="height, m")
    axes.set_aspect("equal", "datalim")
    axes.margins(0.1)


def _from_above(axes: Axes, lines: Lines, pace: Pace) -> None:
    """Three lines, each with its strip, and with the patch that one frame searches."""
    ahead_m, right_m = np.array(lines.patch_m).T
    end_m, half_m = 1.3 * max(np.abs(ahead_m).max(), lines.swath_m), lines.swath_m / 2
    lines_m, ways = lines.spacing_m * np.arange(3), (1, -1, 1)
    for line_m, way in zip(lines_m, ways, strict=True):
        axes.fill_betweenx([-end_m, end_m], line_m - half_m, line_m + half_m, color="grey", alpha=0.15, lw=0)
        axes.fill(line_m + way * right_m, way * ahead_m, color=SEARCHED, alpha=0.5, linewidth=0)
        axes.plot(line_m, 0, "^" if way > 0 else "v", color=TRACK, markersize=10)
    axes.plot(lines_m.repeat(2), np.outer(ways, (-end_m, end_m)).ravel(), color=TRACK)
    axes.set_title(
        f"From above: lines {lines.spacing_m:.1f} m apart, swath {lines.swath_m:.1f} m\n"
        f"{pace.speed_m_s:.1f} m/s, {pace.hectares_per_min:.2f} ha a minute"
    )
    axes.set(xlabel="across, m (green: searched in one frame)", ylabel="along, m")
    axes.set_aspect("equal", "datalim")
