"""A program written against release ce77c95, from its manual alone. Never adapt it to a change.

`python program_ce77c95.py DATA OUT` trains the lab's methods and its own on the dataset in DATA,
and keeps the runs in OUT.
"""

import sys
from collections import Counter, deque
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import crec_lab
from crec_lab import course


class Adapted(crec_lab.ER, crec_lab.EWC):
    """A penalty, a replay rule, a new default and a layer of its own."""

    capacity = 5

    def extend_model(self, model):
        if not isinstance(model, crec_lab.Backbone):
            raise crec_lab.InputError("This is no backbone.")
        self.adapter = nn.Linear(model.settings.width, model.settings.width)
        model.subject.match.phrase.append(self.adapter)

    def end_task(self, task):
        super().end_task(task)
        self.held = course.by_module(self.model, self.importance)["subject"].sum()
        self.model.location.requires_grad_(False)


@dataclass
class Distilled(crec_lab.Method):
    pull: float = 0.5

    def __post_init__(self):
        super().__post_init__()
        self.teachers, self.sizes, self.kinds = [], deque(maxlen=1), Counter()

    def mean_over_batch(self, losses, batch):
        everyone, loss = self.load(batch.ids.tolist(), all_candidates=True), losses.mean()
        for teacher in self.teachers:
            new, mask = everyone.by_example(self.model(everyone).score)
            loss = loss + F.mse_loss(new[mask], teacher(everyone).score)
        return loss + self.model.loss(self.load(batch.ids.tolist(), seed=7)).mean()

    def end_task(self, task):
        self.teachers.append(deepcopy(self.model).eval().requires_grad_(False))
        self.sizes.append(len(task.ids))
        self.kinds.update(self.examples[id].category for id in task.ids)

    def score_bonus(self, output, batch):
        return self.pull * batch.per_pair()[0].location[:, 4]


class OwnRegression(crec_lab.Lexicon):
    def add(self, a, b, x, y):
        return a + x.T @ x, b + x.T @ y

    def regress(self, a, b):
        return torch.linalg.solve(a + 2 * self.ridge * torch.eye(len(a)), b)


class BagOfWords(crec_lab.Backbone):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.words = nn.Embedding(len(shapes.vocabulary), settings.width, padding_idx=0)
        self.subject = nn.Linear(shapes.low_channels + 5, settings.width)

    def forward(self, batch):
        regions, tokens = batch.per_pair()
        seen = self.subject(torch.cat([regions.low.mean(dim=1), regions.location], 1))
        return crec_lab.Output(F.cosine_similarity(seen, self.words(tokens).sum(dim=1)))


class Halved(nn.Module):
    def __init__(self, match):
        super().__init__()
        self.match = match

    def forward(self, visual, phrase):
        return self.match(visual, phrase) / 2


class Wrapped(crec_lab.MAttNet):
    """The plain model, with wrapped layers and a part of the displayed `forward`."""

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.subject.fuse = nn.Sequential(self.subject.fuse, nn.Tanh())
        self.location.match = Halved(self.location.match)

    def forward(self, batch):
        output, (regions, tokens) = super().forward(batch), batch.per_pair()
        phrases, _, _ = self.language(tokens)
        return output._replace(score=output.score + self.location(regions, phrases[:, 0]).score)


def mean_colours(image, boxes):
    crops = [image.crop((x, y, x + w, y + h)).resize((1, 1)) for x, y, w, h in boxes]
    return np.stack(crops).reshape(len(boxes), -1) / 255


def load(data, features="pixels"):
    expressions = Path(data, "said.csv")
    return crec_lab.load_benchmark(
        Path(data, "coco.json"), expressions=expressions, features=features, min_word_count=1
    )


def main(data, out):
    benchmark = load(data)
    shared = {"folder": out, "progress": False, "width": 4, "epochs": 2, "batch_size": 8}
    named = ["lwf", "si", "agem", "der++", "lexicon", "dmm", "dmm++"]
    crec_lab.compare(named, benchmark, workers=1, capacity=6, replay_size=4, **shared)
    crec_lab.compare([Adapted, Distilled(pull=2), OwnRegression], benchmark, workers=1, **shared)
    for name, backbone in {
        "bag": BagOfWords,
        "wrapped": Wrapped,
        "erasing": "cm-att-erase",
    }.items():
        crec_lab.run("mas", benchmark, name=name, backbone=backbone, **shared)
    watched = {"optimizer": torch.optim.RMSprop, "on_step": lambda step, task, loss: None}
    crec_lab.run("finetune", benchmark, checkpoint="best", reuse=False, **watched, **shared)
    crec_lab.run("joint", load(data, mean_colours), name="colours", optimizer="sgd", **shared)


if __name__ == "__main__":
    main(*sys.argv[1:])
