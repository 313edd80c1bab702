"""What remembering costs: a whole run's time against finetuning's, and the state that is kept."""

from tempfile import TemporaryDirectory

import torch

import crec_lab
from benchmarks.timing import report

METHODS = ("finetune", "er", "dmm", "dmm++")


def count_numbers(state: object) -> int:
    if isinstance(state, dict):  # `assessed` is kept for the buffer explorer alone
        return sum(count_numbers(value) for name, value in state.items() if name != "assessed")
    return state.numel() if isinstance(state, torch.Tensor) else 0


def method_costs(benchmark: crec_lab.Benchmark) -> None:
    with TemporaryDirectory() as folder:
        crec_lab.run("joint", benchmark, folder=folder, width=2, epochs=1, progress=False)  # warms
        runs = crec_lab.compare(METHODS, benchmark, folder=folder, workers=1, progress=False)
        parameters = sum(parameter.numel() for parameter in runs[0].model().parameters())
        for run in runs:
            kept = count_numbers(run.checkpoint()["method"])
            detail = f"{run.seconds:.0f} s; keeps {kept:,} numbers beside {parameters:,} parameters"
            report(f"A run of {run.method}", f"{run.seconds / runs[0].seconds:.1f}×", "", detail)
