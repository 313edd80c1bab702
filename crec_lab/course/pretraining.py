"""Data for pretraining a small model, and the vectors of a large pretrained one."""

import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crec_lab.errors import InputError, require_integer
from crec_lab.lab.analysis.photograph import ImageLike, given_candidates, read_photograph
from crec_lab.lab.datasets.scenes.layout import draw, lay_out
from crec_lab.lab.features.hub import model_digest
from crec_lab.lab.features.pixels import PixelExtractor
from crec_lab.lab.features.vision_language import default_vision_model, loaded_once


def captioned_objects(scenes: int, seed: int = 0) -> tuple[Tensor, list[str]]:
    """Draws so many new `scenes` from a `seed`. None of them is among the benchmark's.

    Returns their objects' pixel features (objects, 192), and for each a caption such as "red dog".
    """
    require_integer("scenes", scenes, 1)
    rng, extractor, rows, captions = random.Random(f"captions {seed}"), PixelExtractor(2), [], []
    for _ in range(scenes):
        things = lay_out(rng)
        maps = extractor(draw(things, rng), np.array([thing.box for thing in things]))
        rows.append(np.concatenate(maps, axis=2).reshape(len(things), -1))
        captions += [f"{thing.colour} {thing.noun}" for thing in things]
    return torch.tensor(np.concatenate(rows)).float(), captions


def owl_vit_features() -> str:
    """Returns the `features` of `load_benchmark` for OWL-ViT, or for a prepared folder's copy."""
    return f"hf:{default_vision_model()}"


def owl_vit_vectors(
    texts: Sequence[str], image: ImageLike, boxes: Iterable[Any]
) -> tuple[Tensor, Tensor] | None:
    """Runs OWL-ViT's two towers, if its weights are on this computer. It downloads nothing.

    Args:
        texts: a list of expressions.
        image: a photograph's path, or its pixels.
        boxes: each is (x, y, width, height, a name), in pixels.

    Returns:
        The vectors (texts, 512) and (boxes, 512), or None after printing how to get the weights.
    """
    photograph = read_photograph(image)
    xywh = np.array([box[:4] for box in given_candidates(boxes, photograph)])
    if isinstance(texts, str) or not len(texts) or not len(xywh):
        raise InputError('Give a list of texts, such as ["a flag"], and at least one box.')
    if not model_digest(default_vision_model()):
        print("OWL-ViT is not on this computer. `crec-lab doctor --vision` gets it (613 MB).")
        return None
    model = loaded_once(default_vision_model())
    regions, _ = model(photograph.pixels, xywh)
    return torch.tensor(model.text_vectors(texts)).float(), torch.tensor(regions[:, 0])
