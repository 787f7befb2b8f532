import os
from pathlib import Path

import pytest
from hypothesis import settings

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
