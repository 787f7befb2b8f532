"""The command line of `goosesight plan`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from goosesight.cli import options
from goosesight.cli.options import Number
from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.detection.model import INPUT_STEP_PX
from goosesight.runtime.outputs import open_lines
from goosesight_tools.plan.survey import Wishes, plan_survey
from goosesight_tools.plan.text import as_text

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")

Command = Callable[..., None]


def pixels(text: str) -> tuple[int, int]:
    """WIDTHxHEIGHT, or one number for a square."""
    if sides := re.fullmatch(r"(\d{2,4})(?:[x,](\d{2,4}))?", text.strip(), re.IGNORECASE | re.ASCII):
        width, height = int(sides[1]), int(sides[2] or sides[1])
        if min(width, height) >= 32 and max(width, height) <= 4096:
            return width, height
    raise click.BadParameter(f"{text!r} is not a size; give sides of 32 to 4096 px, such as 640x480")


def input_pixels(text: str) -> tuple[int, int]:
    if any(side % INPUT_STEP_PX for side in pixels(text)):
        raise click.BadParameter(f"a network's sides are multiples of {INPUT_STEP_PX}, such as 320x256")
    return pixels(text)


def wish(flag: str, field: str, kind: Number | click.IntRange, help: str) -> Callable[[Command], Command]:
    """An option that sets a field of `Wishes`, and has its default."""
    return click.option(flag, field, type=kind, default=getattr(Wishes, field), show_default=True, help=help)


@click.command()
@options.configured
@click.option("--mode", type=pixels, metavar="WxH", help="The camera's, in place of the config's.")
@click.option(
    "--fps", type=click.IntRange(1, 300), help="Frames worked on in a second. Default: the config's."
)
@click.option("--pitch", type=Number(-180, 180), help="The mount's, in degrees; -90 looks straight down.")
@click.option("--shutter-ms", type=Number(0.1, 1000), help="Default: camera.max_shutter_ms, or 4.")
@click.option(
    "--input-size", type=input_pixels, metavar="WxH", help="Shrink the picture to this for the model."
)
@wish("--mrad-per-px", "mrad_per_px", Number(0.01, 20), "For another lens than a D455's.")
@wish("--animal-m", "animal_m", Number(0.01, 10), "The size of the animal's body.")
@wish("--recall", "recall", Number(0.05, 1), "The least share that one look must find.")
@wish("--min-px", "min_px", Number(1, 1000), "The least size, in place of the ladder's at that recall.")
@wish("--height", "height_m", Number(0.5, 1000), "Metres above the ground. Default: the highest useful.")
@wish("--overlap", "overlap", Number(0.05, 0.9), "The share of a swath that the next line covers again.")
@wish("--max-speed", "max_speed_m_s", Number(0.1, 100), "The aircraft's, in m/s.")
@wish("--geese", "animals", click.IntRange(0, 1000), "In view at once, for the links' load.")
@click.option("--picture", type=options.PATH, help="Draw the plan: .png, .jpg, .svg or .pdf.")
@click.option(
    "--json", type=options.PATH, is_flag=False, flag_value="-", help="Write it as JSON; - is standard output."
)
def plan(
    config: Config,
    mode: tuple[int, int] | None,
    fps: int | None,
    pitch: float | None,
    shutter_ms: float | None,
    input_size: tuple[int, int] | None,
    picture: Path | None,
    json: Path | None,
    **wishes: Any,
) -> None:
    """Work out the height, line spacing and speed of a survey."""
    if picture:
        _check_picture(picture)
    config = _with_camera(config, mode, fps, pitch, shutter_ms).with_detector(input_size=input_size)
    survey = plan_survey(config, Wishes(**wishes))
    if picture:
        from goosesight_tools.plan.picture import write_picture  # only this needs matplotlib

        write_picture(survey, picture)
    click.echo(as_text(survey), err=json == options.STANDARD_OUTPUT)
    if json:
        with open_lines(json) as file:
            file.write(msgspec.json.format(msgspec.json.encode(survey)) + b"\n")


def _check_picture(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise GoosesightError(f"{path}: a picture's name must end in one of {', '.join(PICTURE_SUFFIXES)}")
    options.check_outputs([path], [])


def _with_camera(
    config: Config,
    mode: tuple[int, int] | None,
    fps: int | None,
    pitch: float | None,
    shutter_ms: float | None,
) -> Config:
    camera = config.camera
    roll, _, yaw = camera.mount_rpy_deg or (0.0, 0.0, 0.0)
    width, height = mode or (camera.width, camera.height)
    camera = msgspec.structs.replace(
        camera,
        width=width,
        height=height,
        fps=fps or camera.fps,
        mount_rpy_deg=camera.mount_rpy_deg if pitch is None else (roll, pitch, yaw),
        max_shutter_ms=shutter_ms or camera.max_shutter_ms,
    )
    return msgspec.structs.replace(config, camera=camera)
