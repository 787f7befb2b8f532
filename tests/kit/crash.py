"""The live loop, recording until it is killed."""

import itertools
import os
import stat

import numpy as np

from goosesight.config import Config
from goosesight.core.frame import Depth, Frame
from goosesight.core.health import Fault
from goosesight.core.units import to_ns
from goosesight.recording.settings import RecorderSettings
from goosesight.recording.shelf import Shelf
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import Source
from tests.kit.scenes import lens_of


def record_until_killed(model, path, progress):
    """`progress` tells the parent the last frame done, and how much of the file is safely on disk."""
    fsync = os.fsync

    def noting(descriptor):
        facts = os.fstat(descriptor)
        fsync(descriptor)
        if stat.S_ISREG(facts.st_mode):
            progress[1] = facts.st_size

    os.fsync = noting
    bgr, depth = np.full((120, 160, 3), 120, np.uint8), Depth(np.full((120, 160), 6000, np.uint16))
    frames = (
        Frame(index, to_ns(index / 30), bgr, lens_of(160, 120, 100), depth) for index in itertools.count()
    )
    source = Source(frames, (160, 120), "realtime", faults=lambda: Fault.NONE)
    config = Config().with_detector(model=model, threads=1).with_links()
    with Loop(config, source, Shelf(RecorderSettings(min_free_gb=0), path)) as loop:
        for outcome in loop:
            progress[0] = outcome.frame.index
