"""Options that several commands share."""

import functools
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import click
import cv2

from goosesight.config import load_config
from goosesight.core.errors import GoosesightError
from goosesight.detection.settings import BackendName
from goosesight.mavlink.urls import parse_url

PATH = click.Path(path_type=Path)
STANDARD_OUTPUT = Path("-")


def url(text: str) -> str:
    try:
        parse_url(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    return text


class Number(click.FloatRange):
    """A range that NaN is outside of."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if math.isnan(number := float(super().convert(value, param, ctx))):
            self.fail(f"{value} is not a number", param, ctx)
        return number


jsonl = click.option("--jsonl", type=PATH, help="Write one JSON line a frame; - is standard output.")
video = click.option("--video", type=PATH, help="Write an annotated video: .mp4, .mov, .mkv or .avi.")
mavlink = click.option("--mavlink", type=url, multiple=True, help="Send targets there; may be repeated.")
record = click.option("--record", type=PATH, help="Record everything to this new .mcap file.")
intrinsics = click.option("--intrinsics", type=PATH, help="An intrinsics.json for a source that has none.")


def configured(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config and the options that outrank it, and passes the outcome as `config`."""

    @click.option("--config", "config_path", type=PATH, help="A TOML file; see docs/config.md.")
    @click.option("--model", type=PATH, help="An ONNX file in place of the first detector's.")
    @click.option("--target", metavar="CLASS", multiple=True, help="A class to seek; may be repeated.")
    @click.option("--min-score", type=Number(0, 1, min_open=True), help="The detector's threshold.")
    @click.option("--backend", type=click.Choice(get_args(BackendName)), help="What runs the network.")
    @functools.wraps(command)
    def with_config(
        config_path: Path | None,
        model: Path | None,
        target: tuple[str, ...],
        min_score: float | None,
        backend: str | None,
        **others: Any,
    ) -> None:
        cv2.setNumThreads(1)  # its pool would fight the network's for the cores
        config = load_config(config_path).with_detector(
            model=model, target=target or None, min_score=min_score, backend=backend
        )
        given = {name: value for name, value in others.items() if isinstance(value, Path)}
        outputs = [given.pop(name) for name in ("jsonl", "video", "json", "record", "chart") if name in given]
        for text in (others[name] for name in ("jsonl", "json") if others.get(name)):
            if text.suffix.lower() in (".mcap", ".bag", ".db3", ".onnx", ".tlog"):
                raise GoosesightError(f"{text}: that is a recording's or a model's name; write to another")
        check_outputs(
            outputs,
            [
                config_path,
                *(file for one in config.detector for file in (one.model, one.verifier)),
                *given.values(),
            ],
        )
        command(config=config, **others)

    return with_config


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuses, before any work, an output with nowhere to go or that would overwrite a file of the run."""
    taken = [path.resolve() for path in inputs if path]
    for output in outputs:
        if output == STANDARD_OUTPUT:
            continue
        if (place := output.resolve()) in taken:
            raise GoosesightError(f"{output}: this run also uses that file; write to another")
        if output.is_dir() or not output.parent.is_dir():
            raise GoosesightError(
                f"{output}: {'is a folder' if output.is_dir() else 'its folder does not exist'}"
            )
        if place.is_file() and place.suffix.lower() not in (".jsonl", ".mp4", ".mov", ".mkv", ".avi"):
            for folder in set(taken).intersection(place.parents):
                raise GoosesightError(f"{output}: is part of the recording {folder.name}; write to another")
        taken.append(place)
