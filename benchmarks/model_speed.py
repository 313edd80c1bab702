"""Training, evaluation and importance, against the plain MAttNet. Both sides assemble batches."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Adam
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import report, take_turns
from crec_lab.batching.batch import Batch
from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.config import Settings
from crec_lab.evaluation import predict
from crec_lab.features.maps import Features
from crec_lab.models.mattnet import MAttNet
from crec_lab.regularizers import mas_importance
from crec_lab.runs.job import new_model, shapes_of
from crec_lab.runs.optimizers import named_optimizer

BATCH = 135
SIZES = {"paper": (512, 1024, 2048, 49), "small": (64, 128, 256, 4)}  # width, channels, cells


class Contest:
    """The data's own expressions, boxes and batches, with random numbers as features."""

    def __init__(self, benchmark: Benchmark, size: str, device: str) -> None:
        width, low, high, cells = SIZES[size]
        self.size, self.settings = size, Settings(width=width, word_dropout=0.5, device=device)
        self.settings = replace(self.settings, margin=0.1, same_category_chance=0.3)
        regions, images = len(benchmark.objects.boxes), len(benchmark.dataset.images)
        shapes = (
            (regions, cells, low),
            (regions, cells, high),
            (regions, high),
            (images, cells, low),
        )
        table = benchmark.objects._replace(features=Features(*map(_random_rows, shapes)))
        self.benchmark = replace(benchmark, objects=table, candidates=table)
        self.loader = Loader(self.benchmark, self.settings)
        self.fast = new_model(self.benchmark, self.settings, seed=0).to(device)
        self.plain = MAttNet(shapes_of(self.benchmark), self.settings).to(device)
        self.plain.load_state_dict(self.fast.state_dict())

    def ids(self, split: str) -> list[int]:
        return sorted(id for task in self.benchmark.tasks for id in task.ids[split])

    def training(self, split: str, rounds: int, target: str, bfloat16: bool = False) -> None:
        """Train has 1.2 expressions a ref in partial copies of RefCOCO; val has the usual 2.8."""
        ids = self.loader.shuffled(self.ids(split), BATCH)[0]

        def plain_loss(batch: Batch) -> Tensor:
            return self.plain.loss(batch).mean()

        def fast_loss(batch: Batch) -> Tensor:
            with torch.autocast(self.settings.device, torch.bfloat16, bfloat16):
                return self.fast.loss(batch).mean()

        plain = self._stepper(self.plain, plain_loss, ids, fused=False)
        fast = self._stepper(self.fast, fast_loss, ids, fused=True)
        slow, quick, assembly = take_turns(
            [plain, fast, lambda: self.loader.training_batch(ids)], rounds
        )
        with FlopCounterMode(display=False) as flops:
            fast()
        per_ref = len(ids) / len(set(self.benchmark.targets[ids]))
        precision = "bfloat16" if bfloat16 else "float32"
        what = f"Training, {self.size} sizes, {precision}, {per_ref:.1f} expressions a ref"
        what += ", one thread" * (torch.get_num_threads() == 1)
        gflops = f"; {flops.get_total_flops() / quick / 1e9:.0f} GFLOP/s"
        _compare(what, len(ids), slow, quick, target, gflops)
        report("Batch assembly in that step", f"{assembly / quick:.0%}", "≤ 15%")

    def evaluation(self, count: int, rounds: int) -> None:
        ids = self.ids("test")[:count]

        @torch.no_grad()
        def plain() -> None:
            self.plain.eval()
            for id in ids:
                self.plain(self.loader.candidate_batch([id])[0]).score.argmax().item()

        times = take_turns([plain, lambda: predict(self.fast, self.loader, ids)], rounds)
        _compare(f"Evaluation, {self.size} sizes", count, times[0], times[1], "≥ 5×")

    def importance(self, rounds: int) -> None:
        ids, found = self.loader.shuffled(self.ids("train"), BATCH)[0], {}

        def plain() -> None:
            parameters = list(self.plain.eval().parameters())
            totals = [torch.zeros_like(parameter) for parameter in parameters]
            with torch.backends.cudnn.flags(enabled=False):
                for id in ids:
                    score = self.plain(self.loader.training_batch([id]).positives()).score
                    gradients = torch.autograd.grad(score, parameters, materialize_grads=True)
                    for total, gradient in zip(totals, gradients, strict=True):
                        total += gradient.abs()
            found["plain"] = torch.cat([total.flatten() for total in totals]) / len(ids)

        def fast() -> None:
            found["fast"] = mas_importance(self.fast, [self.loader.training_batch(ids)])

        self.plain.load_state_dict(self.fast.state_dict())
        slow, quick = take_turns([plain, fast], rounds)
        error = (found["fast"] - found["plain"]).norm() / found["plain"].norm()
        what = f"Per-sample importance, {self.size} sizes"
        _compare(what, len(ids), slow, quick, "≥ 4×", f"; relative difference {error:.0e}")

    def _stepper(
        self, model: torch.nn.Module, loss: Callable[[Batch], Tensor], ids: list[int], fused: bool
    ) -> Callable[[], None]:
        parameters = list(model.train().parameters())
        optimizer = (named_optimizer(self.settings) if fused else Adam)(parameters, lr=4e-4)

        def step() -> None:
            optimizer.zero_grad()
            loss(self.loader.training_batch(ids)).backward()
            torch.nn.utils.clip_grad_value_(parameters, 0.1, foreach=fused)
            optimizer.step()

        return step


def matrix_product(device: str) -> None:
    a = torch.randn(2048, 2048, device=device)
    [time] = take_turns([lambda: a @ a], 5)
    report("A plain 2048 × 2048 matrix product", f"{2 * 2048**3 / time / 1e9:.0f} GFLOP/s")


def _compare(what: str, count: int, slow: float, quick: float, target: str, more: str = "") -> None:
    speeds = f"{count / quick:,.0f} against {count / slow:,.0f} expressions/s"
    report(what, f"{slow / quick:.1f}×", target, speeds + more)


def _random_rows(shape: tuple[int, ...]) -> Any:
    """Overlapping windows on one buffer: full RefCOCO at the paper's sizes would take 59 GB."""
    row, stride = int(np.prod(shape[1:])), 256
    values = torch.rand(shape[0] * stride + row, dtype=torch.float16).numpy()
    return np.lib.stride_tricks.sliding_window_view(values, row)[::stride][: shape[0]].reshape(
        shape
    )
