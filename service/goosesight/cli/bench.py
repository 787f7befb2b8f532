"""`goosesight bench`."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import msgspec

from goosesight.cli import options
from goosesight.config import Config, load_config
from goosesight.core.errors import GoosesightError
from goosesight.runtime.bench import acceptance, bench_camera, bench_clip
from goosesight.runtime.outputs import open_lines
from goosesight.sources.open import open_clip


@click.command()
@click.argument("source", type=options.PATH, required=False)
@options.configured
@options.intrinsics
@click.option("--camera", is_flag=True, help="Use the live camera, and count latency from the exposure.")
@click.option("--duration", type=options.Number(0, 86_400), default=10.0, show_default=True, help="Seconds.")
@click.option("--json", type=options.PATH, help="Write the figures as JSON; - is standard output.")
def bench(
    config: Config,
    source: Path | None,
    intrinsics: Path | None,
    camera: bool,
    duration: float,
    json: Path | None,
) -> None:
    """Time each stage on SOURCE, played round and round, or on a simulated flight."""
    if camera and source:
        raise click.UsageError("give SOURCE or --camera, not both")
    if camera:
        figures = bench_camera(config, duration)
    elif source:
        figures = bench_clip(config, lambda: open_clip(source, intrinsics), source, duration)
    else:
        figures = _bench_simulation(config, duration)
    figures["checks"] = acceptance(figures, config)
    click.echo(_table(figures), err=json == options.STANDARD_OUTPUT)
    if json:
        with open_lines(json) as file:
            file.write(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    if failed := [claim for claim, holds in figures["checks"].items() if not holds]:
        raise GoosesightError(
            f"this Jetson is not fit to fly; it is not so that {', nor that '.join(failed)}"
        )


def _bench_simulation(config: Config, duration_s: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, size = Path(scratch), (f"--width={config.camera.width}", f"--height={config.camera.height}")
        # In a process of its own, so that the simulator's memory is not counted as ours.
        command = [
            sys.executable,
            "-m",
            "goosesight",
            "sim",
            scratch,
            "--flight=hover",
            "--duration=2",
            *size,
        ]
        if (made := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise GoosesightError(
                f"the flight could not be simulated: {made.stderr.strip().splitlines()[-1:]}"
            )
        mounted = msgspec.structs.replace(config, camera=load_config(folder / "config.toml").camera)
        return bench_clip(mounted, lambda: open_clip(folder), "simulated flight", duration_s)


def _table(figures: dict[str, Any]) -> str:
    rows = figures["stages_ms"] | {"frame to wire": figures["frame_to_wire_ms"]}
    width, height = figures["picture_size"]
    lines = [
        *(f"{name:14s}{figures[name]}" for name in ("hardware", "backend", "model")),
        f"{'source':14s}{figures['source']}, {width}x{height}, {figures['frames']} frames, "
        f"{figures['detections_per_frame']:.1f} detections a frame",
        "",
        f"{'ms':14s}{'p50':>8s}{'p95':>8s}{'p99':>8s}",
        *(f"{name:14s}" + "".join(f"{ms:8.2f}" for ms in row.values()) for name, row in rows.items()),
        "",
        *(f"{name:14s}{figures[name]:8.2f}" for name in ("fps", "host_ms_p50", "peak_rss_mb")),
    ]
    for name, value in (figures["jetson"] or {}).items():
        shown = "not exposed" if value is None else f"{value:.2f}" if isinstance(value, float) else value
        lines.append(f"{name:24s}{shown}")
    verdicts = [f"{'pass' if holds else 'FAIL'}  {claim}" for claim, holds in figures["checks"].items()]
    return "\n".join([*lines, "", *(verdicts or ["This is not a Jetson, so nothing is judged."])])
