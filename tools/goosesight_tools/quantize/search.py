"""Finds the fewest layers to leave in float for a converted model to see as the float one does."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import onnx
from tqdm import tqdm

from goosesight.core.errors import GoosesightError
from goosesight.detection.detector import Detector
from goosesight.detection.model import Model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.evaluate.scoring import Outcome
from goosesight_tools.quantize import comparison
from goosesight_tools.quantize.comparison import Limits, Row
from goosesight_tools.quantize.converters import Converter
from goosesight_tools.quantize.samples import Samples

log = logging.getLogger(__name__)

FLOAT_SHARES = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5)  # beyond half, FP16 would be the better choice
# A model that barely passes on these pictures may fail on others, and a few float layers cost little. So up
# to this share of them, the search goes on until the loss is well inside the limits.
CHEAP_SHARE, WELL_INSIDE = 0.3, 0.4
RANKING_PICTURES = 6


@dataclass(frozen=True)
class Candidate:
    graph: onnx.ModelProto
    exempt: list[str]  # most sensitive first
    rows: list[Row]


class Search:
    """Layers are ranked on the calibration pictures, and candidates are judged on the others."""

    def __init__(self, model: Model, settings: DetectorSettings, samples: Samples) -> None:
        self._model, self._samples = model, samples
        self._settings = msgspec.structs.replace(comparison.seeing_everything(model, settings), backend="cpu")
        self._reference = self._look(model.graph, samples.check)
        if (found := self._rows(self._reference)[0].detections) < comparison.MIN_BOXES:
            raise GoosesightError(
                f"{model.path}: finds only {found} clear objects in the {len(samples.check)} pictures "
                "kept for checking, which proves nothing; give pictures of what it is to detect"
            )

    def best(self, convert: Converter, limits: Limits) -> Candidate:
        """The first that is well inside the limits, else the best inside them, else the last tried."""
        passing = None
        for exempt, cheap in self._exemptions(convert):
            if passing and not cheap:
                break
            graph = convert(exempt)
            candidate = Candidate(
                graph, exempt, self._rows(self._look(graph.SerializeToString(), self._samples.check))
            )
            if (fault := comparison.first_fault(candidate.rows, limits.scaled(WELL_INSIDE))) is None:
                return candidate
            log.info("with %d of %d convolutions in float it %s", len(exempt), len(convert.layers), fault)
            if comparison.first_fault(candidate.rows, limits) is None:
                passing = min(passing or candidate, candidate, key=lambda one: one.rows[0].changed)
        return passing or candidate

    def _exemptions(self, convert: Converter) -> Iterator[tuple[list[str], bool]]:
        yield [], True
        ranked = self._most_sensitive_first(convert)
        for count in sorted({int(share * len(ranked)) for share in FLOAT_SHARES} - {0}):
            yield ranked[:count], count <= CHEAP_SHARE * len(ranked)

    def _most_sensitive_first(self, convert: Converter) -> list[str]:
        """By the harm that converting each layer alone does, on the pictures with most to find."""
        low_score = self._model.min_score / 2
        seen = self._look(self._model.graph, self._samples.calibration)
        richest = sorted(seen, key=lambda outcome: -(outcome.scores >= low_score).sum())[:RANKING_PICTURES]
        pictures, harm = [outcome.picture for outcome in richest], {}
        for layer in tqdm(convert.layers, "ranking layers", unit="layer", disable=None, leave=False):
            alone = convert(set(convert.layers) - {layer}).SerializeToString()
            harm[layer] = comparison.drift(richest, self._look(alone, pictures), low_score)
        return sorted(harm, key=lambda layer: -harm[layer])

    def _rows(self, outcomes: Sequence[Outcome]) -> list[Row]:
        return comparison.compare(self._reference, outcomes, self._model)

    def _look(self, graph: bytes, pictures: Sequence[Picture]) -> list[Outcome]:
        """Through a file and the service's own detector, so that what is judged is what would fly."""
        with tempfile.TemporaryDirectory() as scratch:
            (path := Path(scratch) / self._model.path.name).write_bytes(graph)
            with Detector(msgspec.structs.replace(self._settings, model=path)) as detector:
                return comparison.look(detector, pictures)
