"""Prints the tables of docs/modules.md, each a mean over three seeds."""

import argparse

import pandas as pd
import torch

import crec_lab
from crec_lab.models.backbone import MODULES
from crec_lab.regularizers import by_name, module_shares

SEEDS = (0, 1, 2)


def transplants(benchmark: crec_lab.Benchmark, backbone: str, figure: str | None) -> None:
    runs = crec_lab.compare(["finetune"], benchmark, seeds=SEEDS, backbone=backbone)
    tables = [crec_lab.transplants(run) for run in runs]
    old_tasks = pd.concat([table.iloc[:, :-1].mean(axis=1) for table in tables], axis=1)
    print("Finetuning's mean accuracy on the old tasks, by what is put back")
    print(old_tasks.agg(["mean", "std"], axis=1).round(1))
    if figure:
        crec_lab.plot_transplants(sum(tables) / len(tables)).savefig(figure)


def weights(benchmark: crec_lab.Benchmark, backbone: str) -> None:
    runs = crec_lab.compare(["dmm"], benchmark, seeds=SEEDS, backbone=backbone)
    print("DMM's modules after the last task")
    print((sum(describe_modules(run, benchmark) for run in runs) / len(runs)).round(2))


def describe_modules(run: crec_lab.Run, benchmark: crec_lab.Benchmark) -> pd.DataFrame:
    model, importance = run.model().eval(), run.checkpoint()["method"]["importance"]
    ids = [id for task in benchmark.tasks for id in task.ids["train"][:20]]
    batch = crec_lab.Loader(benchmark, model).load(ids).positives()
    gradients = list(model.example_gradients(batch, lambda output, _: output.score))
    pieces, shares, rows = by_name(model, importance), module_shares(model, importance), {}
    for module in MODULES:
        names = model.parameter_groups()[module]
        omega = torch.cat([pieces[name].flatten() for name in names])
        slopes = torch.cat([g[name].flatten() for g in gradients for name in names if name in g])
        rows[module] = {
            "parameters": len(omega),
            "with a gradient": slopes.count_nonzero().item() / (len(ids) * len(omega)),
            "W": shares[module].item(),
            "W by sums": omega.sum().item(),
        }
    table = pd.DataFrame(rows).T
    table["W by sums"] /= table["W by sums"].sum()
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.modules", description=__doc__)
    parser.add_argument("--data", help="RefCOCO (default: the built-in scenes)")
    parser.add_argument("--dataset")
    parser.add_argument("--features")
    parser.add_argument("--backbone", default="mattnet")
    parser.add_argument("--figure", help="where to draw the transplants")
    options = vars(parser.parse_args())
    backbone, figure = options.pop("backbone"), options.pop("figure")
    benchmark = crec_lab.load_benchmark(**options)
    transplants(benchmark, backbone, figure)
    weights(benchmark, backbone)
