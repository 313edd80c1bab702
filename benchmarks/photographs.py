"""Prints the tables of docs/photographs.md.

ANNOTATIONS is a whole dataset, such as refcoco.zip, and PHOTOS a part of it with its images.
"""

import argparse
import statistics
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
import PIL.Image

import crec_lab
from benchmarks.timing import seconds
from crec_lab.data.boxes import iou
from crec_lab.lab.datasets.photos import find_photo

SEEDS = (0, 1, 2)
METHODS = ("joint", "finetune", "dmm")


def accuracy(annotations: str, photos: str) -> None:
    """Through `ground`, with nothing but the photograph and the words."""
    runs = crec_lab.compare(
        METHODS, crec_lab.load_benchmark(annotations), seeds=SEEDS, strength=3.0
    )
    dataset, rows = crec_lab.load_dataset(photos), []
    examples = [example for example in dataset.examples if example.split == "test"]
    for example in sorted(examples, key=lambda example: example.image):
        path, target = find_photo(dataset, dataset.images[example.image]), example.region
        for run, vision in product(runs, (False, True)):
            box = crec_lab.ground(run, path, example.text, vision=vision).box
            right = box is not None and iou(box, dataset.objects.xywh[target]) > 0.5
            rows.append((run.method, run.seed, vision, 100.0 * right))
    answers = pd.DataFrame(rows, columns=["method", "seed", "vision", "right"])
    table = answers.pivot_table("right", ["method", "seed"], "vision", sort=False)
    table["gain"] = table[True] - table[False]
    print(f"{len(examples)} test expressions")
    print(table.groupby("method", sort=False).agg(["mean", "std"]).round(1))


def speed(annotations: str, photos: str) -> None:
    """The median of nine JPEGs of 12 megapixels, once the models are loaded."""
    run = crec_lab.run("joint", crec_lab.load_benchmark(annotations))
    dataset = crec_lab.load_dataset(photos)
    for vision in (False, True):
        times = []
        with tempfile.TemporaryDirectory() as folder:
            for number, image in enumerate(dataset.images[:10]):
                photo = PIL.Image.open(find_photo(dataset, image)).convert("RGB")
                photo = photo.resize((4000, 3000))
                photo.paste(PIL.Image.effect_noise((16, 16), hash(folder) % 99))  # so it is new
                photo.save(path := Path(folder, f"{number}.jpg"), quality=90)
                ask = partial(crec_lab.ground, run, path, vision=vision)
                texts = f"left man {number}", f"the red cup {number}"
                times.append([seconds(partial(ask, text)) for text in texts])
        new_photograph, new_words = map(statistics.median, zip(*times[1:], strict=True))
        print(f"{vision=}. A new photograph: {new_photograph:.2f} s. New words: {new_words:.3f} s.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.photographs", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("annotations", metavar="ANNOTATIONS")
    parser.add_argument("photos", metavar="PHOTOS")
    options = parser.parse_args()
    parts[options.part](options.annotations, options.photos)
