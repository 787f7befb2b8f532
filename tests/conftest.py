import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.kit.cuda import Gpu

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and models that lies beside the checkout."""
    if not SHARED.is_dir():
        reason = "needs the real recordings and models in ../shared"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return SHARED


@pytest.fixture(autouse=True)
def own_state_folder(monkeypatch, tmp_path_factory):
    """No test records into the home of whoever runs it."""
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """Puts the strict double in place of pycuda and TensorRT."""
    gpu = Gpu()
    for name, module in gpu.modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    yield gpu
    gpu.check_released()


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` must run on a Jetson that lacks what the other tests import."""
    if config.option.markexpr == "gpu" and collection_path.is_file() and collection_path.parent.name != "gpu":
        return True
    return None


def pytest_configure(config):
    if config.option.markexpr == "gpu":
        config.option.reportchars = "pPfEs"  # say what passed, and on what
