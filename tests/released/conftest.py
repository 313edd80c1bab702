"""What each release promised. Its files in tests/fixtures/ are never made again."""

import io
import shutil
import subprocess
import tarfile
from importlib import import_module
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = ("950b083", "ce77c95")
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


@pytest.fixture(scope="module")
def released_code(release, tmp_path_factory):
    """A folder with the release's package, from git."""
    command = ["git", "archive", release, "crec_lab"]
    archive = subprocess.run(command, cwd=FIXTURES.parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy has no git history with commit {release}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder := tmp_path_factory.mktemp(release), filter="data")
    return folder
