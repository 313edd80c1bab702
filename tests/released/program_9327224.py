"""A program written against release 9327224. It saved tests/fixtures/release-9327224.

`python program_9327224.py DATA OUT` trains on the dataset in DATA, and keeps the runs in OUT.
The folder `owl` holds a small OWL-ViT with random weights.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import crec_lab


@dataclass
class KeepsTheFirst(crec_lab.Replay):
    per_task: int = 2

    def end_task(self, task):
        self.buffer += task.ids[: self.per_task]

    def score_bonus(self, output, batch):
        return batch.per_pair()[0].location[:, 4]


class NeverMoves(crec_lab.Method):
    def step(self, batch, update):
        return self.loss(batch)


def mean_colours(image, boxes):
    crops = [image.crop((x, y, x + w, y + h)).resize((1, 1)) for x, y, w, h in boxes]
    return np.stack(crops).reshape(len(boxes), -1) / 255


def load(data, features="pixels", **options):
    files = {"data": Path(data, "coco.json"), "expressions": Path(data, "said.csv")}
    return crec_lab.load_benchmark(**files, features=features, min_word_count=1, **options)


def main(data, out):
    shared = {"folder": out, "progress": False, "width": 4, "batch_size": 8, "epochs": 2}
    methods = ["experts", crec_lab.ER(capacity=5), KeepsTheFirst(per_task=3), NeverMoves]
    crec_lab.compare(methods, load(data), workers=1, **shared)
    crec_lab.run("finetune", load(data, mean_colours), **shared)
    crec_lab.run("joint", load(data, "hf:owl", image_size=32), backbone="aligned", **shared)


if __name__ == "__main__":
    main(*sys.argv[1:])
