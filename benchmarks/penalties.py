"""Prints the tables of "Why penalties fail" in docs/results.md. Each row learns task 2 anew."""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from itertools import chain, islice, repeat

import pandas as pd
import torch
from torch import Tensor, nn

import crec_lab
from crec_lab import buffer, regularizers
from crec_lab.regularizers import flat_parameters

STRENGTH, STEPS, SAMPLE = 10, 120, 300


def learn(
    start: crec_lab.Backbone,
    benchmark: crec_lab.Benchmark,
    ids: list[int],
    stiffness: Tensor,
    freeze_statistics: bool = False,
) -> crec_lab.Backbone:
    model, anchor = deepcopy(start).train(), flat_parameters(start).detach()
    for layer in model.modules():
        if freeze_statistics and isinstance(layer, nn.BatchNorm1d):
            layer.eval()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.006)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    epochs = repeat(crec_lab.Loader(benchmark, model).batches(ids))
    for batch in islice(chain.from_iterable(epochs), STEPS):
        penalty = regularizers.penalty(flat_parameters(model), anchor, stiffness)
        optimizer.zero_grad()
        (model.loss(batch).mean() + penalty).backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def importance_of_all_pairs(model: crec_lab.Backbone, batches: list[crec_lab.Batch]) -> Tensor:
    """MAS's importance, as a mean over the right pair and both wrong pairs of each example."""
    signals = [lambda output, _, pair=pair: output.score[pair] for pair in range(3)]
    each = [regularizers.mean_over_examples(model, batches, s, torch.abs) for s in signals]
    return torch.stack(each).mean(dim=0)


def rows_of(benchmark: crec_lab.Benchmark, seed: int) -> Iterator[dict[str, object]]:
    start = crec_lab.run("finetune", benchmark, seed=seed).model(1)
    loader, (first, second, *_) = crec_lab.Loader(benchmark, start), benchmark.tasks
    torch.manual_seed(seed)
    sample = list(loader.batches(buffer.sample(first.ids["train"], SAMPLE)))
    mas = STRENGTH * regularizers.mas_importance(start, sample)
    all_pairs = STRENGTH * importance_of_all_pairs(start, sample)

    dataset, ids = benchmark.dataset, second.ids["train"]
    person = dataset.examples[first.ids["train"][0]].category
    crowded = set(dataset.objects.image[dataset.objects.category == person].tolist())
    with_people = [id for id in ids if dataset.examples[id].image in crowded]
    without = [id for id in ids if dataset.examples[id].image not in crowded]
    count = min(len(with_people), len(without))  # so that only the people differ
    with_people, without = with_people[:count], without[:count]
    models = {
        "after task 1": start,
        "no penalty": learn(start, benchmark, with_people, 0 * mas),
        "MAS": learn(start, benchmark, with_people, mas),
        "MAS, ten times as strong": learn(start, benchmark, with_people, 10 * mas),
        "MAS on the wrong pairs too": learn(start, benchmark, with_people, all_pairs),
        "MAS, frozen statistics": learn(start, benchmark, with_people, mas, True),
        "no penalty, no people": learn(start, benchmark, without, 0 * mas),
        "MAS, no people": learn(start, benchmark, without, mas),
        "MAS, no people, frozen statistics": learn(start, benchmark, without, mas, True),
    }

    targets = loader.load(first.ids["test"][:SAMPLE]).positives()
    before = start(targets).score.mean()
    slope = torch.autograd.grad(before, list(start.parameters()), materialize_grads=True)
    for name, model in models.items():
        accuracy = crec_lab.evaluate(model, benchmark, "test")
        moved = flat_parameters(model) - flat_parameters(start)
        yield {
            "condition": name,
            "task 1": accuracy[0],
            "task 2": accuracy[1],
            "predicted ΔS": (nn.utils.parameters_to_vector(slope) @ moved).item(),
            "measured ΔS": (model(targets).score.mean() - before).item(),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.penalties", description=__doc__)
    parser.add_argument("--data", help="RefCOCO (default: the built-in scenes)")
    parser.add_argument("--seeds", type=int, default=5, help="how many (default: 5)")
    options = parser.parse_args()
    torch.set_num_threads(1)
    loaded = crec_lab.load_benchmark(options.data)
    table = pd.DataFrame(row for seed in range(options.seeds) for row in rows_of(loaded, seed))
    print(table.groupby("condition", sort=False).agg(["mean", "std"]).round(2).to_string())
