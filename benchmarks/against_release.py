"""Whole commands, today and at release 950b083, with that release's recipe on both sides."""

import io
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import report
from benchmarks.whole_commands import cost_of

ROOT, RELEASE, ROUNDS = Path(__file__).parents[1], "950b083", 3
RECIPE = "epochs=4 width=32 learning_rate=0.006 importance_samples=300 capacity=120 replay_size=40"


@contextmanager
def release_code() -> Iterator[str]:
    """A folder with the released library."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "crec_lab"], cwd=ROOT)
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        subprocess.run(
            [sys.executable, "-m", "compileall", "-q", folder, ROOT / "crec_lab"], check=True
        )
        yield folder


def against_release(data: str | None) -> None:
    with release_code() as folder:
        scenes = ["compare", "--methods", "joint,finetune,mas,ewc,gdumb,dmm"]
        pinned = _pinned(scenes, "batch_size=80 memory_epochs=50")
        _contest(
            folder,
            ("Six methods on the scenes", "≥ 2×", pinned),
            ("The same with today's longer recipe", "≥ 1×", scenes),
        )
        if data:
            pinned = _pinned(["compare", "--data", data, "--methods", "dmm"], "batch_size=180")
            _contest(folder, ("DMM on CRefCOCO", "≥ 1.6×", pinned))


def _pinned(command: list[str], more: str) -> list[str]:
    return [*command, *(f"--set={pin}" for pin in f"{RECIPE} {more}".split())]


def _contest(release: str, *entries: tuple[str, str, list[str]]) -> None:
    """Each entry is a title, a target and a command. The release runs the first command."""
    turns = [(entries[0][2], release), *((command, str(ROOT)) for *_, command in entries)]
    rounds = [[cost_of(*turn) for turn in turns] for _ in range(ROUNDS)]
    (slow, large), *today = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*rounds, strict=True)
    )
    for (what, target, _), (quick, small) in zip(entries, today, strict=True):
        memory = f"peak {small / 1e9:.2f} against {large / 1e9:.2f} GB"
        detail = f"{quick:.0f} against {slow:.0f} s; {memory}"
        report(f"{what}, against the release", f"{slow / quick:.2f}×", target, detail)
