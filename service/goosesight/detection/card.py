"""A model's card: what `model eval` measured of it, in a small JSON file beside it."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from goosesight.core.drift import Normal, Share
from goosesight.core.errors import ConfigError
from goosesight.detection.model import Model, bundled_model
from goosesight.detection.onnx_schema import schema
from goosesight.detection.preprocess import Letterbox
from goosesight.detection.settings import Fraction, Positive

log = logging.getLogger(__name__)

SUFFIX = ".card.json"
MAX_BYTES = 100_000
MEND = "delete it, and write another with `goosesight model eval --card`"


class Rung(msgspec.Struct, frozen=True):
    span_px: Positive  # the longer side of the largest target, after any shrinking to the network's input
    ap: Share
    recall: Share


class Card(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]  # of the model that was measured
    min_score: Fraction  # the threshold of every recall
    ladder: tuple[Rung, ...] = ()
    overhead_recall: Share | None = None  # on real targets seen from straight above
    normal: Normal


def card_path(model_path: Path) -> Path:
    return model_path.with_suffix(SUFFIX)


def find_card(model: Model) -> Card | None:
    """Its own or, for a copy or a quantized form, that of the original: beside it, or the bundled one."""
    own, lineage = card_path(model.path), _lineage(model)
    if own.exists():
        if (card := read_card(own)).sha256 in lineage:
            return card
        log.warning("%s: is the card of another model, so it is not used; %s", own, MEND)
    for path in [*sorted(own.parent.glob(f"*{SUFFIX}")), card_path(bundled_model())]:
        with suppress(ConfigError):  # a neighbour's broken card is no concern of this model
            if (card := read_card(path)).sha256 in lineage:
                return card
    return None


def read_card(path: Path) -> Card:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise ValueError("it is not a file of at most 100 kB")
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Card)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: is not a model card ({error}); {MEND}") from error


def network_zoom(model: Model, width: int, height: int) -> float:
    """What is left of a camera pixel at the network's input. Enlarging adds no detail, so at most 1."""
    if model.fixed_size is None:
        return 1.0
    left, top, right, bottom = Letterbox.fit(
        (0, 0, width, height), *model.fixed_size, model.recipe.padding
    ).window
    return min((right - left) / width, (bottom - top) / height, 1.0)


def _lineage(model: Model) -> set[str]:
    """Its hash, and the one that `model quantize` noted in it."""
    metadata = schema.ModelProto.FromString(model.graph).metadata_props
    return {model.sha256, *(entry.value for entry in metadata if entry.key == "quantized_from")}
