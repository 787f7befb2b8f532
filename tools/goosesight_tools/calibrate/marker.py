"""ArUco markers: one to print, and the corners of any in a picture."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from cv2 import aruco

from goosesight.core.errors import GoosesightError
from goosesight.core.lens import HALF_PIXEL
from goosesight.core.units import Array
from goosesight_tools.calibrate.sightings import Spots

# The dictionaries of 50, 100 and 250 markers are the first entries of those of 1000.
DICTIONARIES = (
    aruco.DICT_4X4_1000,
    aruco.DICT_5X5_1000,
    aruco.DICT_6X6_1000,
    aruco.DICT_7X7_1000,
    aruco.DICT_ARUCO_ORIGINAL,
    aruco.DICT_APRILTAG_36h11,
    aruco.DICT_APRILTAG_36h10,
    aruco.DICT_APRILTAG_25h9,
    aruco.DICT_APRILTAG_16h5,
    aruco.DICT_ARUCO_MIP_36h12,
)
MAX_MARKERS = 12  # a frame
CELLS, CELL_PX = 6, 250  # across our marker's black square
SIZE_ADVICE = (
    "Print it with its white margin, and lay it flat. Make the black square a twelfth as wide as the "
    "longest range: 0.25 m for 3 m, 0.8 m for 10 m. At 1280x720, 0.6 times that will do."
)


def write_marker(path: Path) -> None:
    """The coarsest pattern, which reads from furthest away."""
    if path.suffix.lower() != ".png":
        raise GoosesightError(f"{path}: the marker is a PNG picture; end its name with .png")
    if path.exists():
        raise GoosesightError(f"{path}: it exists; remove it or name another")
    pattern = aruco.generateImageMarker(aruco.getPredefinedDictionary(aruco.DICT_4X4_50), 0, CELLS * CELL_PX)
    path.write_bytes(cv2.imencode(".png", np.pad(pattern, CELL_PX, constant_values=255))[1].tobytes())


class MarkerFinder:
    """Each frame is searched with the dictionary that has found most, and with one other in turn."""

    def __init__(self) -> None:
        settings = aruco.DetectorParameters()
        settings.cornerRefinementMethod = aruco.CORNER_REFINE_SUBPIX
        self._detectors = [
            aruco.ArucoDetector(aruco.getPredefinedDictionary(name), settings) for name in DICTIONARIES
        ]
        self._frames: list[tuple[float, dict[int, tuple[Array, Array]]]] = []
        self._finds: Counter[int] = Counter()

    def add(self, stamp_s: float, grey: Array) -> None:
        turn = len(self._frames) % len(DICTIONARIES)
        found = {index: self._corners(index, grey) for index in {turn, self._best}}
        self._finds[turn] += len(found[turn][1])  # only in its turn, or the leader could not be caught
        self._frames.append((stamp_s, found))

    @property
    def frames(self) -> list[Spots]:
        """Each corner has a name of its own."""
        return [Spots(stamp_s, *found[self._best]) for stamp_s, found in self._frames if self._best in found]

    @property
    def _best(self) -> int:
        return max(range(len(DICTIONARIES)), key=lambda index: self._finds[index])

    def _corners(self, dictionary: int, grey: Array) -> tuple[Array, Array]:
        corners, ids, _ = self._detectors[dictionary].detectMarkers(grey)
        if not len(corners):
            return np.zeros((0, 2)), np.zeros(0, int)
        kept = np.argsort(np.ravel(ids))[:MAX_MARKERS]
        names = 4 * np.ravel(ids)[kept, None] + np.arange(4)
        return np.reshape(corners, (-1, 4, 2))[kept].reshape(-1, 2) + HALF_PIXEL, names.ravel()
