"""The same work, today and at release ce77c95."""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.timing import report
from crec_lab.lab.datasets.scenes import generate_scenes

ROOT, RELEASE, ROUNDS = Path(__file__).parents[1], "ce77c95", 3


@contextmanager
def release_code() -> Iterator[Path]:
    """A folder with the released package."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "crec_lab"], cwd=ROOT)
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        compile_both = [sys.executable, "-m", "compileall", "-q", folder, ROOT / "crec_lab"]
        subprocess.run(compile_both, check=True)
        yield Path(folder)


def cost_of(arguments: Sequence[str], code: Path) -> tuple[float, int]:
    """Seconds and peak bytes over all processes, from an empty cache, in an empty folder."""
    with TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "crec_lab", *arguments],
            cwd=folder,
            env=os.environ | {"CREC_LAB_CACHE": folder, "PYTHONPATH": str(code)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while process.poll() is None:
            with suppress(psutil.Error):  # a process ended between two calls
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.3)
        elapsed = time.perf_counter() - start
    if process.returncode:
        raise RuntimeError(f"crec-lab {' '.join(arguments)} failed")
    return elapsed, peak


def compare(what: str, *arguments: str, repeats: int = ROUNDS) -> None:
    with release_code() as release:
        rounds = [
            [*cost_of(["compare", *arguments], ROOT), *cost_of(["compare", *arguments], release)]
            for _ in range(repeats)
        ]
    now, memory, then, memory_then = map(statistics.median, zip(*rounds, strict=True))
    report(f"{what}: time", f"{now / then:.2f}×", f"{now:.0f} against {then:.0f} s")
    sizes = f"{memory / 1e9:.2f} against {memory_then / 1e9:.2f} GB"
    report(f"{what}: peak memory", f"{memory / memory_then:.2f}×", sizes)


def paper_sizes(device: str) -> None:
    with release_code() as release, TemporaryDirectory() as folder:
        generate_scenes(Path(folder, "scenes"), 0, {"train": 70, "val": 2, "test": 2})

        def step(code: Path, backbone: str) -> float:
            command = [sys.executable, ROOT / "benchmarks/paper_step.py", backbone, device]
            places = {"CREC_LAB_CACHE": f"{folder}/{code.name}", "PYTHONPATH": str(code)}
            return float(subprocess.check_output(command, cwd=folder, env=os.environ | places))

        for backbone in ("mattnet", "cm-att-erase"):
            # On a CPU they run side by side, a core each, so that a slow moment hits both.
            with ThreadPoolExecutor(2 if device == "cpu" else 1) as pool:
                both = (ROOT, release), (backbone, backbone)
                rounds = [list(pool.map(step, *both)) for _ in range(ROUNDS)]
            ratios = [now / then for now, then in rounds]
            what = f"A step of {backbone} at the paper's sizes"
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            report(what, f"{statistics.median(ratios):.2f}×", spread)
