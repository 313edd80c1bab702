"""What release 950b083 promised. Its files in tests/fixtures/ are never made again."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def release():
    """`runs/` and `cache/` were saved by program.py under that release, from `data/`."""
    return Path(__file__).parent.parent / "fixtures/release-950b083"
