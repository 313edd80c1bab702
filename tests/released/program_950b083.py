"""A program written against release 950b083, from its manual alone. Never adapt it to a change.

`python program.py DATA OUT` trains the lab's methods and its own on the dataset in DATA, and
keeps the runs in OUT.
"""

import random
import sys
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn.utils import parameters_to_vector

import crec_lab
from crec_lab import course


@dataclass
class EveryHook(crec_lab.Method):
    per_task: int = 4

    def __post_init__(self):
        self.buffer, self.calls, self.weights = [], set(), {}

    def begin_task(self, task):
        self.calls.add("begin_task")
        return crec_lab.Task(task.name, task.ids[1:], task.epochs + 1)

    def make_batch(self, ids):
        self.calls.add("make_batch")
        return self.load(ids, self.buffer)

    def loss(self, batch):
        self.calls.add("loss")
        output = self.model(batch)
        right, *wrong = output.score.chunk(3)
        ranking = sum((self.model.margin + other - right).relu() for other in wrong)
        assert len(right) == len(batch.ids)
        return (ranking + self.model.attribute_loss(output, batch)).mean()

    def step(self, batch, update):
        self.calls.add("step")
        loss = self.loss(batch)
        loss.backward()
        for name in self.model.parameter_groups()["location"]:
            self.model.get_parameter(name).grad *= 0.5
        update()
        return loss

    def end_task(self, task):
        self.calls.add("end_task")
        seen = [id for batch in self.batches(task.ids) for id in batch.ids.tolist()]
        self.buffer += sorted(seen, key=lambda id: self.examples[id].text)[: self.per_task]
        self.weights = deepcopy(self.model.state_dict())


@dataclass
class PlausibleNames(crec_lab.Replay):
    """Its options, helpers and attributes have names that a later library might want."""

    optimizer: str = "mine"
    reuse: int = 1
    callback: str = "none"

    def __post_init__(self):
        super().__post_init__()
        self.anchor, self.candidates, self.modules, self.tasks = None, [], ["subject"], 0

    def penalty(self, power):
        return (parameters_to_vector(self.model.parameters()) - self.anchor).pow(power).sum()

    def score(self, id):
        return len(self.examples[id].text)

    def make_batch(self, ids):
        return self.load(ids, random.sample(self.buffer, min(self.replay_size, len(self.buffer))))

    def loss(self, batch):
        return super().loss(batch) + (0 if self.anchor is None else self.penalty(2))

    def end_task(self, task):
        self.anchor = parameters_to_vector(self.model.parameters()).detach()
        self.candidates, self.tasks = sorted(task.ids, key=self.score), self.tasks + 1
        self.buffer = self.buffer + self.candidates[: self.reuse]


class OwnScore(crec_lab.MEM):
    def score(self, assessed):
        return assessed["id"] % 5 + assessed["loss"] * assessed["subject_weight"]


class OwnImportance(crec_lab.MAS):
    def estimate(self, batches):
        return torch.cat(course.gradients(self.model, batches, of="score")).square().mean(dim=0)


class OwnLoss(crec_lab.DMM):
    def loss(self, batch):
        losses, replayed = self.model.loss(batch), min(self.replay_size, len(self.buffer))
        if not replayed:
            return losses.mean()
        moved = parameters_to_vector(self.model.parameters()) - self.anchor
        held = self.strength * (self.stiffness * moved.square()).sum()
        return losses[:-replayed].mean() + losses[-replayed:].mean() + held


def load(data):
    return crec_lab.load_benchmark(
        Path(data, "coco.json"),
        expressions=Path(data, "said.csv"),
        features="pixels",
        min_word_count=1,
    )


def main(data, out):
    benchmark = load(data)
    shared = {"folder": out, "progress": False, "width": 4, "epochs": 2, "batch_size": 8}
    named = ["joint", "finetune", "mas", "ewc", "gdumb", "er", "n-em", "dmm", "dmm++"]
    own = [EveryHook(per_task=3), OwnScore, OwnImportance, OwnLoss]
    options = {"capacity": 6, "replay_size": 4, "memory_epochs": 2}
    crec_lab.compare([*named, *own], benchmark, workers=1, **options, **shared)
    crec_lab.run(PlausibleNames, benchmark, optimizer="yours", reuse=3, callback="x", **shared)
    crec_lab.run("dmm", benchmark, name="erasing", backbone="cm-att-erase", capacity=6, **shared)


if __name__ == "__main__":
    main(*sys.argv[1:])
