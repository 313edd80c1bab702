"""A program written against release f6b2918. It saved tests/fixtures/release-f6b2918.

`python program_f6b2918.py DATA OUT` trains on the dataset in DATA, and keeps the runs in OUT.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

import crec_lab


class Heads(crec_lab.Backbone):
    """A plain attribute selects the layer. Head 0 prefers the left box, and head 1 the right."""

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.heads, self.active = nn.Parameter(torch.tensor([-1.0, 1.0])), 1

    def forward(self, batch):
        return crec_lab.Output(self.heads[self.active] * batch.per_pair()[0].location[:, 0])


class HeadPerTask(crec_lab.Method):
    def begin_task(self, task):
        self.model.active = 1 - self.model.active
        return task


class PrefersLarge(crec_lab.Method):
    def score_bonus(self, output, batch):
        return 5 * batch.per_pair()[0].location[:, 4]


def mean_colours(image, boxes):
    crops = [image.crop((x, y, x + w, y + h)).resize((1, 1)) for x, y, w, h in boxes]
    return np.stack(crops).reshape(len(boxes), -1) / 255


def load(data, features="pixels"):
    expressions = Path(data, "said.csv")
    return crec_lab.load_benchmark(
        Path(data, "coco.json"), expressions=expressions, features=features, min_word_count=1
    )


def main(data, out):
    shared = {"folder": out, "progress": False, "width": 4, "batch_size": 8}
    offline, online = shared | {"epochs": 2}, shared | {"online": True, "windows": 3}
    crec_lab.compare(["experts", PrefersLarge], load(data), workers=1, **offline)
    crec_lab.run("experts", load(data), name="streamed", **online)
    crec_lab.run(HeadPerTask, load(data), backbone=Heads, **offline)
    crec_lab.run("lexicon", load(data, mean_colours), **offline)


if __name__ == "__main__":
    main(*sys.argv[1:])
