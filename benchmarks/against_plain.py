"""The default backbone beside the plain MAttNet, which has the same layers and no shortcuts."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.timing import report
from crec_lab.lab.datasets.scenes import generate_scenes

ROUNDS = 3
PLAIN = ("--backbone", "mattnet-plain")


def cost_of(arguments: Sequence[str]) -> tuple[float, int]:
    """Seconds and peak bytes over all processes, from an empty cache, in an empty folder."""
    with TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "crec_lab", *arguments],
            cwd=folder,
            env=os.environ | {"CREC_LAB_CACHE": folder},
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
    command = ["compare", *arguments]
    rounds = [[*cost_of(command), *cost_of([*command, *PLAIN])] for _ in range(repeats)]
    taken, memory, plain_time, plain_memory = map(statistics.median, zip(*rounds, strict=True))
    report(f"{what}: time", f"{taken / plain_time:.2f}×", f"{taken:.0f} against {plain_time:.0f} s")
    sizes = f"{memory / 1e9:.2f} against {plain_memory / 1e9:.2f} GB"
    report(f"{what}: peak memory", f"{memory / plain_memory:.2f}×", sizes)


def paper_sizes(device: str) -> None:
    with TemporaryDirectory() as folder:
        generate_scenes(Path(folder, "scenes"), 0, {"train": 70, "val": 2, "test": 2})

        def step(backbone: str) -> float:
            command = [sys.executable, Path(__file__).with_name("paper_step.py"), backbone, device]
            variables = os.environ | {"CREC_LAB_CACHE": f"{folder}/cache"}
            return float(subprocess.check_output(command, cwd=folder, env=variables))

        backbones = ("mattnet-plain", "mattnet", "cm-att-erase")
        rounds = [{backbone: step(backbone) for backbone in backbones} for _ in range(ROUNDS)]
    for backbone in backbones[1:]:
        ratios = [times[backbone] / times["mattnet-plain"] for times in rounds]
        what = f"A step of {backbone} at the paper's sizes"
        report(what, f"{statistics.median(ratios):.2f}×", f"{min(ratios):.2f} to {max(ratios):.2f}")
