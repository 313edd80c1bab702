"""What a user waits for: whole commands, and epochs as the data grows."""

import itertools
import json
import math
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from unittest.mock import patch

import psutil

import crec_lab
from benchmarks.timing import report, take_turns
from crec_lab.batching.loader import Loader
from crec_lab.config import Settings
from crec_lab.data.scenes import generate_scenes
from crec_lab.data.subset import write_subset
from crec_lab.data.tasks import COCO_SUPERCATEGORIES
from crec_lab.runs.job import new_model


def cost_of(arguments: Sequence[str], code: str = "") -> tuple[float, int]:
    """Seconds and peak bytes over all processes, from an empty cache, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "crec_lab", *arguments],
            cwd=folder,
            env=os.environ | {"CREC_LAB_CACHE": folder} | ({"PYTHONPATH": code} if code else {}),
            stdout=DEVNULL,
            stderr=DEVNULL,
        )
        while process.poll() is None:
            with suppress(psutil.Error):  # a process ended between two calls
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(True)])
                )
            time.sleep(0.01 if time.perf_counter() - start < 2 else 0.3)
        elapsed = time.perf_counter() - start
    if process.returncode:
        raise RuntimeError(f"crec-lab {' '.join(arguments)} failed")
    return elapsed, peak


def command(what: str, target: str, *arguments: str) -> None:
    elapsed, peak = cost_of(arguments)
    report(
        what,
        f"{elapsed:.2g} s" if elapsed < 9 else f"{elapsed:.0f} s",
        target,
        f"peak {peak / 1e9:.2f} GB",
    )


def scaling() -> None:
    def epoch_over(scenes: int, folder: Path) -> Callable[[], None]:
        generate_scenes(folder, 0, {"train": scenes, "val": 50, "test": 50})
        benchmark = crec_lab.load_benchmark(
            folder, features="pixels", tasks=[sorted(COCO_SUPERCATEGORIES)]
        )
        settings = Settings(batch_size=80)
        model, loader = new_model(benchmark, settings, seed=0), Loader(benchmark, settings)

        def epoch() -> None:
            for ids in loader.shuffled(benchmark.tasks[0].ids["train"], settings.batch_size):
                model.loss(loader.training_batch(ids)).mean().backward()

        return epoch

    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, CREC_LAB_CACHE=folder):
        small, large = (epoch_over(scenes, Path(folder, str(scenes))) for scenes in (200, 2000))
        ten_small, one_large = take_turns([lambda: [small() for _ in range(10)], large], 3)
    report(
        "An epoch on ten times the scenes", f"{10 * one_large / ten_small:.1f}× the time", "≤ 11×"
    )


def official_size(data: str) -> None:
    """Pads a copy of RefCOCO to the official one's masks and 142,210 expressions, and loads it."""
    dataset = crec_lab.load_dataset(data)
    with tempfile.TemporaryDirectory() as folder:
        write_subset(dataset, list(range(len(dataset.images))), home := Path(folder), "unc")
        instances = json.loads((home / "instances.json").read_text())
        for item in instances["annotations"]:
            item["segmentation"] = [[round(100 + 1.37 * n, 2) for n in range(64)]]
        (home / "instances.json").write_text(json.dumps(instances))
        refs, ids = pickle.loads((home / "refs(unc).p").read_bytes()), itertools.count()
        for ref in refs:
            texts = [s["sent"] for s in ref["sentences"]] * math.ceil(
                142_210 / len(dataset.examples)
            )
            ref["sentences"] = [
                {"sent_id": next(ids), "sent": f"{t} ", "raw": t.title(), "tokens": t.split()}
                for t in texts
            ]
        (home / "refs(unc).p").write_bytes(pickle.dumps(refs, protocol=0))
        size = sum(file.stat().st_size for file in home.iterdir()) / 1e6
        command(
            f"`crec-lab splits` on {size:.0f} MB of annotations",
            "≤ 15 s, 2 GB",
            "splits",
            "--data",
            folder,
        )
