"""Whole commands, today and at release 950b083, with that release's recipe on both sides."""

import io
import statistics
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import report
from benchmarks.whole_commands import cost_of

ROOT, RELEASE, ROUNDS = Path(__file__).parents[1], "950b083", 3
RECIPE = "epochs=4 width=32 learning_rate=0.006 importance_samples=300 capacity=120 replay_size=40"


def against_release(data: str | None) -> None:
    archive = subprocess.check_output(["git", "archive", RELEASE, "crec_lab"], cwd=ROOT)
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        subprocess.run(
            [sys.executable, "-m", "compileall", "-q", folder, ROOT / "crec_lab"], check=True
        )
        scenes = ["--methods", "joint,finetune,mas,ewc,gdumb,dmm"]
        _contest(
            "Six methods on the scenes", "≥ 2×", folder, scenes, "batch_size=80 memory_epochs=50"
        )
        if data:
            real = ["--data", data, "--methods", "dmm"]
            _contest("DMM on CRefCOCO", "≥ 1.6×", folder, real, "batch_size=180")


def _contest(what: str, target: str, release: str, arguments: list[str], recipe: str) -> None:
    command = ["compare", *arguments, *(f"--set={pin}" for pin in f"{RECIPE} {recipe}".split())]
    rounds = [[cost_of(command, code) for code in (release, str(ROOT))] for _ in range(ROUNDS)]
    (slow, large), (quick, small) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*rounds, strict=True)
    )
    detail = (
        f"{quick:.0f} against {slow:.0f} s; peak {small / 1e9:.2f} against {large / 1e9:.2f} GB"
    )
    report(f"{what}, against the release", f"{slow / quick:.2f}×", target, detail)
