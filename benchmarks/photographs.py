"""Prints the tables of docs/photographs.md.

ANNOTATIONS is refcoco.zip, and PHOTOS a part of RefCOCO with its images.
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import PIL.Image

import crec_lab
from benchmarks.timing import seconds
from crec_lab import course
from crec_lab.data.boxes import iou
from crec_lab.data.vocabulary import tokenize
from crec_lab.lab.data.attributes import COLOURS
from crec_lab.lab.data.photos import find_photo

SEEDS = (0, 1, 2)
METHODS = ("joint", "finetune", "dmm", "lexicon")
SEEN = ("colours", "hf:facebook/dinov2-small", "hf:google/vit-base-patch16-224")


def accuracy(annotations: str, photos: str) -> None:
    """Through `ground`, with nothing but the photograph and the words."""
    runs = crec_lab.compare(METHODS, crec_lab.load_benchmark(annotations), seeds=SEEDS)
    dataset, rows = crec_lab.load_dataset(photos, dataset="refcoco"), []
    examples = [example for example in dataset.examples if example.split == "test"]
    for example in examples:
        path, target = find_photo(dataset, dataset.images[example.image]), example.region
        for run in runs:
            box = crec_lab.ground(run, path, example.text).box
            right = box is not None and iou(box, dataset.objects.xywh[target]) > 0.5
            rows.append({"method": run.method, "seed": run.seed, "right": bool(right)})
    _print(f"{len(examples)} test expressions", pd.DataFrame(rows), "method")


def colours(_annotations: str, photos: str) -> None:
    """Joint training on PHOTOS, measured on val."""
    rows = []
    for features in ("labels", *(f"labels+{name}" for name in SEEN), *SEEN[1:]):
        benchmark = crec_lab.load_benchmark(photos, dataset="refcoco", features=features)
        for run in crec_lab.compare(["joint"], benchmark, seeds=SEEDS, split="val", workers=1):
            answers = course.answers(run.model(), benchmark, "val")
            plain = answers.text.map(lambda text: COLOURS.isdisjoint(tokenize(text)))
            scores = {"all": answers.correct.mean(), "colour": answers.correct[~plain].mean()}
            rows.append({"features": features, "seed": run.seed} | scores)
    title = f"{len(answers)} val expressions, {(~plain).sum()} with a colour word"
    _print(title, pd.DataFrame(rows), "features")


def speed(annotations: str, photos: str) -> None:
    """The median of nine JPEGs of 12 megapixels, once the detector is loaded."""
    run = crec_lab.run("joint", crec_lab.load_benchmark(annotations))
    dataset, times = crec_lab.load_dataset(photos, dataset="refcoco"), []
    with tempfile.TemporaryDirectory() as folder:
        for number, image in enumerate(dataset.images[:10]):
            photo = PIL.Image.open(find_photo(dataset, image)).convert("RGB").resize((4000, 3000))
            photo.paste(PIL.Image.effect_noise((16, 16), hash(folder) % 99))  # so that it is new
            photo.save(path := Path(folder, f"{number}.jpg"), quality=90)
            ask = partial(crec_lab.ground, run, path)
            times.append([seconds(partial(ask, words)) for words in ("left man", "the red cup")])
    new_photograph, new_words = map(statistics.median, zip(*times[1:], strict=True))
    print(f"A new photograph: {new_photograph:.2f} s. New words: {new_words:.3f} s.")


def _print(title: str, rows: pd.DataFrame, by: str) -> None:
    per_seed = 100 * rows.groupby([by, "seed"], sort=False).mean()
    print(title, per_seed.groupby(by, sort=False).agg(["mean", "std"]).round(1), sep="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, colours, speed)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.photographs", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("annotations", metavar="ANNOTATIONS")
    parser.add_argument("photos", metavar="PHOTOS")
    options = parser.parse_args()
    parts[options.part](options.annotations, options.photos)
