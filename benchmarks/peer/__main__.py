"""goosesight beside Ultralytics `track`, in interleaved rounds: python -m benchmarks.peer ../shared"""

import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from benchmarks.peer import inputs, sides
from benchmarks.peer.live import live
from goosesight.runtime import hardware
from goosesight_tools.evaluate.plots import new_plot

MIN_SCORE = 0.4  # at which YOLOX-nano finds about the ten geese
Cases = dict[str, Callable[[], dict]]
# What is compared: the figure, our case, the other's, and the most that ours may be of it.
GOALS = {
    "time outside the network": ("host_ms", "bench", "peer, from memory", 0.25),
    "peak memory": ("peak_mb", "replay, PNG folder", "peer, PNG folder", 0.25),
    "time to the first result": ("first_result_s", "replay, PNG folder", "peer, PNG folder", 0.25),
    "a frame of video, of the bare network": ("frame_ms", "replay, video", "bare network", 1.2),
    "a PNG frame, of the bare network": ("frame_ms", "replay, PNG folder", "bare network", 1.2),
    "bundled: a frame of video": ("frame_ms", "bundled, video", "peer 640x640, video", 1 / 3),
    "bundled: a PNG frame": ("frame_ms", "bundled, PNG folder", "peer 640x640, PNG folder", 1 / 3),
}


def cases(models: Path, folder: Path, python: Path) -> Cases:
    same, square = models / "yolox_nano_v8_480x640.onnx", models / "yolox_nano_v8_640x640.onnx"
    small, large = inputs.flight(folder, 640, 480), inputs.flight(folder, 1280, 720)
    kinds, peer = inputs.other_kinds(small), partial(sides.peer, python, folder, min_score=MIN_SCORE)
    mounted = ["--config", small / "config.toml"]
    ours = [*mounted, "--min-score", MIN_SCORE, "--model"]
    found: Cases = {
        "bare network": partial(sides.bare_network, same),
        "peer, from memory": partial(peer, same, small, mode="memory"),
        "bench": partial(sides.bench, small, *ours, same),
    }
    for kind, source in kinds.items():
        found[f"replay, {kind}"] = partial(sides.replay, source, *ours, same)
    for kind in ("PNG folder", "video"):
        found[f"peer, {kind}"] = partial(peer, same, kinds[kind], mode="source")
        found[f"peer 640x640, {kind}"] = partial(peer, square, kinds[kind], mode="source")
        found[f"bundled, {kind}"] = partial(sides.replay, kinds[kind], *mounted)
    for count in (0, 200):
        model = inputs.with_targets(same, count, folder)
        found[f"peer, {count} targets"] = partial(peer, model, small, mode="memory")
        found[f"bench, {count} targets"] = partial(sides.bench, small, *ours, model)
    found["peer, 1280x720"] = partial(peer, same, large, mode="memory")
    found["bench, 1280x720"] = partial(sides.bench, large, *ours, same)
    return found


def peer_python(folder: Path) -> Path:
    """Ultralytics is under the AGPL, and lives in a venv of its own."""
    if not (ready := folder / "venv" / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        subprocess.run(
            [folder / "venv/bin/pip", "install", "-q", "ultralytics", "onnxruntime", "onnx", "lap"],
            check=True,
        )
        ready.touch()
    return folder / "venv/bin/python"


def show(name: str, figures: dict) -> None:
    print(
        f"{name:34s}",
        *(f"{key} {value:.4g} " for key, value in figures.items() if value == value),
        flush=True,
    )


def plot(ratios: dict[str, float], path: Path) -> None:
    figure, axes = new_plot("goosesight as a share of the other; the tick is the goal", "ratio", "")
    axes.bar_label(axes.barh(list(ratios), list(ratios.values())), fmt="%.2f", label_type="center", color="w")
    axes.plot([goal[-1] for goal in GOALS.values()], list(GOALS), "k|", markersize=24)
    axes.invert_yaxis()
    figure.savefig(path, dpi=110, bbox_inches="tight")


@click.command(help=__doc__)
@click.argument("shared", type=Path)
@click.option(
    "--folder",
    type=Path,
    default=Path.home() / ".cache/goosesight-benchmark",
    help="For inputs and the plot.",
)
@click.option(
    "--peer-python", "python", type=Path, help="A Python that has Ultralytics. Default: make a venv."
)
@click.option("--rounds", default=3)
@click.option(
    "--live-seconds", default=300, help="Of the run with recording on; the other live runs take 20."
)
def main(shared: Path, folder: Path, python: Path | None, rounds: int, live_seconds: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    each = cases(shared.resolve() / "models", folder, python or peer_python(folder))
    runs = [{name: run() for name, run in each.items()} for _ in range(rounds)]
    print(f"{hardware.describe()}; the median of {rounds} rounds")
    for name, first in runs[0].items():
        show(name, {key: statistics.median(run[name][key] for run in runs) for key in first})
    ratios = {}
    for goal, (key, ours, other, most) in GOALS.items():
        ratios[goal] = statistics.median(run[ours][key] / run[other][key] for run in runs)
        print(f"{goal:40s}{ratios[goal]:5.2f}, against {most:.2f}: {'met' if ratios[goal] <= most else 'NO'}")
    plot(ratios, folder / "peer.png")
    small, large = inputs.flight(folder, 640, 480), inputs.flight(folder, 1280, 720)
    show("live, recording", live(small, live_seconds, recording=True))
    show("live", live(small, 20, recording=False))
    show("live, 1280x720 in tiles", live(large, 20, recording=False, tiles=True))


if __name__ == "__main__":
    main()
