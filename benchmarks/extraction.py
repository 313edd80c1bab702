"""Prints the figures on OWL-ViT's extraction in docs/development.md.

PHOTOS is a part of RefCOCO with its images.
"""

import argparse
import os
import resource
import tempfile
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
import transformers

import crec_lab
from benchmarks.timing import report, seconds, take_turns
from crec_lab.data.boxes import Boxes
from crec_lab.extras.aligned import MATCH_WEIGHT
from crec_lab.lab.datasets.photos import open_photo
from crec_lab.lab.features.feature_options import FeatureOptions
from crec_lab.lab.features.on_demand import OnDemand
from crec_lab.lab.features.store import stored_features
from crec_lab.lab.features.text_store import TextStore
from crec_lab.lab.features.vision_language import OWL_VIT, loaded_once, vision_language_model

IMAGES, TEXTS, ROUNDS = 12, 2048, 3
ALL_IMAGES, ALL_TEXTS = 19_994, 142_210  # of RefCOCO


def speed(photos: str) -> None:
    """Both read their images from the files. The lab also pools and writes its vectors."""
    dataset, ours = crec_lab.load_dataset(photos), OnDemand(FeatureOptions(f"hf:{OWL_VIT}"))
    end = dataset.objects.of_image(IMAGES - 1).stop
    boxes = Boxes(*(getattr(dataset.objects, name)[:end] for name in ("image", "category", "xywh")))
    extract = partial(in_an_empty_cache, stored_features, dataset, boxes, ours)
    extract()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # before the second model
    processor = transformers.AutoProcessor.from_pretrained(OWL_VIT)
    model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(OWL_VIT)

    @torch.inference_mode()
    def at_their_defaults() -> None:
        for image in dataset.images[:IMAGES]:
            model(**processor(open_photo(dataset, image), ["an object"], return_tensors="pt"))

    lab, theirs = (time / IMAGES for time in take_turns([extract, at_their_defaults], ROUNDS))
    report("Images a second", f"{theirs / lab:.1f} times", f"{1 / lab:.1f} and {1 / theirs:.1f}")
    some = dataset.texts()[:TEXTS]
    text = seconds(partial(in_an_empty_cache, TextStore, some, ours)) / len(some)
    minutes = f"{ALL_IMAGES * lab / 60:.0f} + {ALL_TEXTS * text / 60:.0f} minutes"
    report("All of RefCOCO's images and expressions, at these rates", minutes)
    report("Peak memory", f"{peak:.1f} GB")


def in_an_empty_cache(work, *arguments) -> None:
    with tempfile.TemporaryDirectory() as os.environ["CREC_LAB_CACHE"]:
        work(*arguments)


@torch.inference_mode()
def accuracy(photos: str) -> None:
    """On val: the cosine alone, and added to joint training on label features."""
    benchmark, ours = crec_lab.load_benchmark(photos), loaded_once(OWL_VIT)
    dataset, full = benchmark.dataset, vision_language_model(OWL_VIT, 768, "cpu")
    runs = crec_lab.compare(["joint"], benchmark, seeds=(0, 1, 2), split="val")
    tables = [crec_lab.answers_table(run) for run in runs]
    examples = [dataset.examples[id] for id in tables[0].id]
    words = ours.text_vectors(tables[0].expression.tolist()).astype(np.float32)
    targets = dataset.objects.place_in_image(np.array([example.region for example in examples]))
    ways = {
        "768 pixels, float32": lambda *given: F.normalize(full.region_vectors(*given)).numpy(),
        "the lab's extraction": lambda *given: ours(*given)[1][:, 0],
    }
    for name, way in ways.items():

        @cache
        def vectors(image: int, way=way) -> np.ndarray:
            xywh = dataset.objects.xywh[dataset.objects.of_image(image)]
            return way(open_photo(dataset, dataset.images[image]), xywh)

        match = [MATCH_WEIGHT * vectors(e.image) @ t for e, t in zip(examples, words, strict=True)]
        alone = np.mean([*map(np.argmax, match)] == targets)
        summed = [[*map(np.argmax, map(np.add, match, table.scores))] for table in tables]
        report(name, f"{100 * alone:.1f}", f"{100 * np.mean(summed == targets):.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("photos", metavar="PHOTOS")
    options = parser.parse_args()
    parts[options.part](options.photos)
