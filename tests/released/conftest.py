"""What each release saved. Its files in tests/fixtures/ are never made again."""

import shutil
from importlib import import_module
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = ("950b083", "ce77c95", "f6b2918", "9327224")
DATA = FIXTURES / "release-950b083/data"


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def program(release):
    return import_module(f"tests.released.program_{release}")


@pytest.fixture
def home(release, tmp_path, monkeypatch):
    """`runs/` and `cache/` as the release's program saved them, from `data/` beside them."""
    shutil.copytree(FIXTURES / f"release-{release}", tmp_path, dirs_exist_ok=True)
    shutil.copytree(DATA, tmp_path / "data", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path / "cache"))
    return tmp_path
