"""The `goosesight` command. Each subcommand is imported only when it is called."""

import importlib
import logging
import os
import signal
import sys
from typing import Any, NoReturn

import click

from goosesight.core.errors import GoosesightError

# Read by the libraries as they load. We report their failures ourselves, and our matrices are too small
# for a pool of threads.
ENVIRONMENT = {"OPENCV_LOG_LEVEL": "OFF", "OPENCV_FFMPEG_LOGLEVEL": "-8", "OPENBLAS_NUM_THREADS": "1"}
EXTRAS = {
    "torch": "train",
    "transformers": "train",
    "yaml": "tools",
    "matplotlib": "tools",
    "pycocotools": "tools",
    "jinja2": "tools",
    "sklearn": "tools",
}


class LazyGroup(click.Group):
    """`lazy` maps a name to "module:attribute" and to its line in the help."""

    def __init__(self, name: str, lazy: dict[str, tuple[str, str]], **settings: Any) -> None:
        super().__init__(name, **settings)
        self._lazy = lazy

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._lazy)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._lazy:
            return None
        module, _, attribute = self._lazy[cmd_name][0].partition(":")
        command: click.Command = getattr(importlib.import_module(module), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in self._lazy.items()])


model = LazyGroup(
    "model",
    {
        "inspect": ("goosesight.cli.inspect:inspect", "Print what is understood of an ONNX file."),
        "export": ("goosesight_tools.export:export", "Turn a Hugging Face detector into an ONNX file."),
        "train": ("goosesight_tools.train.command:train", "Train or fine-tune a detector."),
        "eval": ("goosesight_tools.evaluate.command:evaluate", "Judge a detector on labelled pictures."),
        "quantize": ("goosesight_tools.quantize.command:quantize", "Make and check an INT8 or FP16 model."),
        "build": ("goosesight_tools.build:build", "Build and check the TensorRT engine for this GPU."),
    },
    help="Work with detector models.",
)
goosesight = LazyGroup(
    "goosesight",
    {
        "demo": ("goosesight_tools.demo:demo", "Fly a simulated sortie with the bundled detector."),
        "run": ("goosesight.cli.run:run", "Run the live service."),
        "replay": ("goosesight.cli.replay:replay", "Run a recording through the service."),
        "listen": ("goosesight.cli.listen:listen", "Print the targets that arrive over MAVLink."),
        "mission": ("goosesight.cli.mission:mission", "Steer the aircraft to move geese on."),
        "bench": ("goosesight.cli.bench:bench", "Measure speed and memory."),
        "doctor": ("goosesight.cli.doctor:doctor", "Check that everything is fit to fly."),
        "sim": ("goosesight_tools.sim.command:sim", "Simulate a flight: to a folder, live, or a mission."),
        "plan": ("goosesight_tools.plan.command:plan", "Work out the height, spacing and speed of a survey."),
        "calibrate": ("goosesight_tools.calibrate.command:calibrate", "Fit the mount and the delay."),
        "report": ("goosesight_tools.report.command:report", "Write the report of a recorded flight."),
        "review": ("goosesight_tools.review.command:review", "Pick the hard cases of a flight."),
        "model": ("goosesight.cli:model", "Inspect, export, train, judge, quantize and build detectors."),
    },
    help="Finds geese from a drone: RGB-D frames in, 3D targets out over MAVLink.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
click.version_option(package_name="goosesight")(goosesight)


def main() -> NoReturn:
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    logging.basicConfig(format="goosesight: %(message)s")
    for package in ("goosesight", "goosesight_tools"):
        logging.getLogger(package).setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that files and devices are closed
    try:
        sys.exit(goosesight.main(prog_name="goosesight", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 1)
    except GoosesightError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error), 1)
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get((error.name or "").partition(".")[0])) is None:
            raise
        _fail(f'this command needs {error.name}; in the checkout, run pip install ".[{extra}]"', 1)


def _fail(message: str, exit_status: int) -> NoReturn:
    click.echo(f"goosesight: {' '.join(message.splitlines())}", err=True)
    sys.exit(exit_status)
