"""Records the experiment of notebook 9, and prints the table of "Why penalties fail"."""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from itertools import chain, islice, repeat

import pandas as pd
import torch
from torch import Tensor, nn

import crec_lab
from crec_lab import buffer, regularizers
from crec_lab.lab.support.places import bundled
from crec_lab.regularizers import flat_parameters

STRENGTHS, STEPS, SAMPLE, SEEDS = (0, 1, 10, 100), 120, 300, range(5)
STUDENTS_T = 2.78  # for five seeds
CONDITION = ["data", "people", "strength", "statistics"]


def learn(
    start: crec_lab.Backbone,
    benchmark: crec_lab.Benchmark,
    ids: list[int],
    stiffness: Tensor,
    statistics: str,
) -> crec_lab.Backbone:
    model, anchor = deepcopy(start).train(), flat_parameters(start).detach()
    for layer in model.modules():
        if statistics == "frozen" and isinstance(layer, nn.BatchNorm1d):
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


def with_random_signs(start: crec_lab.Backbone, moved: crec_lab.Backbone) -> crec_lab.Backbone:
    """Each parameter moves as far as it did in training, so the penalty is the same."""
    anchor, model = flat_parameters(start).detach(), deepcopy(start)
    change = flat_parameters(moved).detach() - anchor
    signs = torch.randn_like(change).sign()
    nn.utils.vector_to_parameters(anchor + signs * change, model.parameters())
    return model


def versions_of_task_2(benchmark: crec_lab.Benchmark) -> dict[str, list[int]]:
    """Equally many examples from images with people, and from images without."""
    dataset, (first, second, *_) = benchmark.dataset, benchmark.tasks
    person = dataset.examples[first.ids["train"][0]].category
    crowded = set(dataset.objects.image[dataset.objects.category == person].tolist())
    with_people = [id for id in second.ids["train"] if dataset.examples[id].image in crowded]
    without = [id for id in second.ids["train"] if dataset.examples[id].image not in crowded]
    count = min(len(with_people), len(without))
    return {"with people": with_people[:count], "without people": without[:count]}


def rows_of(benchmark: crec_lab.Benchmark, seed: int) -> Iterator[dict[str, object]]:
    start = crec_lab.run("first-task", benchmark, seed=seed).model(1)
    torch.manual_seed(seed)
    sample = buffer.sample(benchmark.tasks[0].ids["train"], SAMPLE)
    omega = regularizers.mas_importance(start, crec_lab.Loader(benchmark, start).batches(sample))
    before = crec_lab.evaluate(start, benchmark, "test")[0]
    for people, ids in versions_of_task_2(benchmark).items():
        for strength, statistics in [*((s, "free") for s in STRENGTHS), (10, "frozen")]:
            model = learn(start, benchmark, ids, strength * omega, statistics)
            first, second, *_ = crec_lab.evaluate(model, benchmark, "test")
            row = {"seed": seed, "people": people, "strength": strength, "statistics": statistics}
            row |= {"change on task 1": first - before, "task 2": second}
            if statistics == "frozen":
                control = crec_lab.evaluate(with_random_signs(start, model), benchmark, "test")
                row["with random signs"] = control[0] - before
            yield row


def with_interval(values: pd.Series) -> str:
    return "" if values.isna().all() else f"{values.mean():.1f} ± {STUDENTS_T * values.sem():.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.penalties", description=__doc__)
    parser.add_argument("data", help="the whole of RefCOCO")
    data = {"The scenes, with pixels": None, "CRefCOCO, with labels": parser.parse_args().data}
    torch.set_num_threads(1)
    rows = []
    for name, path in data.items():
        loaded = crec_lab.load_benchmark(path)
        rows += [{"data": name} | row for seed in SEEDS for row in rows_of(loaded, seed)]
    table = pd.DataFrame(rows).round(2)
    table.to_csv(bundled("data") / "measured" / "penalties.csv", index=False)
    by_condition = table.drop(columns="seed").groupby(CONDITION, sort=False)
    print(by_condition.agg(with_interval).reset_index().to_markdown(index=False))
