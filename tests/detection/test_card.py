import hashlib
import json
import shutil

import onnx
import pytest

from goosesight.core.errors import ConfigError
from goosesight.detection.card import card_path, find_card, network_zoom
from goosesight.detection.model import bundled_model, read_model
from goosesight.detection.settings import Description
from tests.kit.models import goose_model


@pytest.fixture
def carded(tmp_path):
    path = goose_model(tmp_path / "site.v2.onnx")
    card = {
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "min_score": 0.5,
        "normal": {"min_score": 0.5},
    }
    (tmp_path / "site.v2.card.json").write_text(json.dumps(card, indent=2))
    return path


def test_the_bundled_card_is_of_the_bundled_model_and_serves_its_int8_form_and_its_copies(tmp_path):
    card = find_card(read_model())
    assert card.sha256 == hashlib.sha256(bundled_model().read_bytes()).hexdigest()
    assert card.min_score == read_model().min_score
    assert find_card(read_model(bundled_model(int8=True))) == card
    assert find_card(read_model(shutil.copy(bundled_model(), tmp_path / "mine.onnx"))) == card


def test_a_quantized_model_finds_its_originals_card_among_stray_files(carded, tmp_path):
    graph = onnx.load(carded)
    graph.metadata_props.add(key="quantized_from", value=read_model(carded).sha256)
    onnx.save(graph, tmp_path / "small.onnx")
    (tmp_path / "._site.v2.card.json").write_bytes(b"\0\5\26\7\xff")
    assert find_card(read_model(tmp_path / "small.onnx")).min_score == 0.5


def test_another_model_has_no_card(carded, tmp_path):
    assert find_card(read_model(goose_model(tmp_path / "other.onnx", score=0.8))) is None


def test_a_card_left_from_an_earlier_model_is_not_used(carded, caplog):
    assert find_card(read_model(goose_model(carded, score=0.8))) is None
    assert "site.v2.card.json: is the card of another model" in caplog.text


def test_a_card_saved_on_windows_reads_the_same(carded):
    path, before = card_path(carded), find_card(read_model(carded))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert find_card(read_model(carded)) == before


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: b"",
        lambda text: text[:40],
        lambda text: text.decode().encode("utf-16"),
        lambda text: text.replace(b"0.5", b"50"),
        lambda text: text.replace(b"{", b'{"format": 2,', 1),
        lambda text: text + b" " * 100_000,
    ],
)
def test_a_broken_card_is_named_with_its_mend(carded, spoil):
    card_path(carded).write_bytes(spoil(card_path(carded).read_bytes()))
    with pytest.raises(ConfigError, match=r"site\.v2\.card\.json: is not a model card .*model eval --card"):
        find_card(read_model(carded))


@pytest.mark.parametrize(
    ("input_size", "padding", "zoom"),
    [(None, None, 1), ((320, 320), None, 0.25), ((2560, 2560), None, 1), ((320, 480), "stretch", 0.25)],
)
def test_only_a_fixed_input_shrinks_a_720p_picture(input_size, padding, zoom):
    assert (
        network_zoom(read_model(None, Description(input_size=input_size, padding=padding)), 1280, 720) == zoom
    )
