import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goosesight.config import TABLES, Config, load_config
from goosesight.core.errors import ConfigError

DOCS = Path(__file__).parents[1] / "docs/config.md"
USUAL = '[camera]\nmount_rpy_deg = [0, -45, 0]\n\n[[detector]]\nmodel = "nets/a.onnx"\ntarget = ["bird"]\n'


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "field.toml"


@pytest.mark.parametrize("text", [USUAL, "\ufeff" + USUAL.replace("\n", "\r\n")])
def test_a_model_is_found_beside_the_file(file, text):
    file.write_text(text, newline="")
    config = load_config(file)
    assert (config.camera.mount.rpy_deg, config.detector[0].model) == (
        (0, -45, 0),
        file.parent / "nets/a.onnx",
    )


def test_an_empty_file_is_the_defaults_and_the_log_says_so(file, caplog):
    file.write_text("")
    assert load_config(file) == Config()
    assert "is empty" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[camera]\nmount_rpy = [0, 0, 0]", "unknown key 'camera.mount_rpy'; did you mean 'mount_rpy_deg'?"),
        ("[Camera]", "unknown key 'Camera'; did you mean 'camera'?"),
        ("min_score = 0.3", "unknown key 'min_score'; it belongs in the table detector"),
        ("[[mavlink.link]]\nurl = '/dev/x'\nzzz = 1", "unknown key 'mavlink.link.zzz'; the keys are url"),
        ("[camera]\nmount_rpy_deg = [0, -45]", "camera.mount_rpy_deg: expected array of length 3"),
        ("[camera]\nmount_rpy_deg = [0, nan, 0]", "camera.mount_rpy_deg[1]: expected"),
        ("[detector]\nmin_score = 0.3", "head each detector's table with [[detector]]"),
        ("[[detector]]\ntarget = 'bird'", 'such as ["bird"]'),
        ("[[detector]]\nmin_score = 30", "detector[0].min_score: expected float <= 1"),
        ("[[detector]]\nmodel = 3", "detector[0].model: expected a path in quotes"),
        ("[[detector]]\nmean = [nan, 0, 0]", "detector[0].mean[0]: expected"),
        ("[[mavlink.link]]\nurl = '14550'", "is not a MAVLink URL"),
        ("[camera\n", "is not valid TOML"),
    ],
)
def test_a_mistake_is_named(file, text, message):
    file.write_text(text)
    with pytest.raises(ConfigError) as refusal:
        load_config(file)
    assert str(refusal.value).startswith(f"{file}: ")
    assert message in str(refusal.value)


KEYS = [(table, key) for table, settings in TABLES.items() for key in settings.__struct_fields__]
values = st.recursive(
    st.booleans() | st.integers(-9, 700) | st.floats(-9, 9) | st.text("ab/~"), st.lists, max_leaves=4
)


@given(st.sampled_from(KEYS), values)
def test_any_value_is_taken_or_refused_by_its_table(file, place, value):
    table, key = place
    header = f"[[{table}]]" if table in ("detector", "mavlink.link") else f"[{table}]" * bool(table)
    file.write_text(f"{header}\n{key} = {msgspec.json.encode(value).decode()}")
    try:
        outcome = (load_config(file) and table) or key
    except ConfigError as error:
        outcome = str(error)
    assert (table or key) in outcome


def test_the_manual_names_every_key_and_its_examples_load(file):
    manual = DOCS.read_text()
    assert [key for table, key in KEYS if table and key != "link" and f"`{key}`" not in manual] == []
    for example in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        file.write_text(example)
        assert load_config(file) != Config()
