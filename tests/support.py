"""What several test files need."""

import json
import linecache
import pickle
import sys
from collections import deque
from contextlib import suppress
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import pytest
import torch

import crec_lab
from crec_lab.lab import recipes
from crec_lab.lab.runs import recorder

QUICK = {"width": 8, "epochs": 2, "batch_size": 40}
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="links need special rights there")


def tiny_annotations():
    """Two images: two people and a dog, and one dog alone."""
    boxes = [(11, 1, 1, [0, 0, 10, 20]), (12, 1, 1, [60, 0, 20, 20]), (13, 1, 18, [30, 10, 10, 10])]
    boxes += [(21, 2, 18, [5, 5, 50, 30])]
    instances = {
        "images": [
            {"id": id, "file_name": f"{id}.png", "width": 100, "height": 50} for id in (1, 2)
        ],
        "annotations": [
            {"id": id, "image_id": image, "category_id": category, "bbox": box}
            for id, image, category, box in boxes
        ],
        "categories": [
            {"id": 1, "name": "person", "supercategory": "person"},
            {"id": 18, "name": "dog", "supercategory": "animal"},
        ],
    }
    said = [
        (11, 1, "train", ["left man", "tall man in red"]),
        (12, 1, "testA", ["Right guy!"]),
        (13, 1, "testB", ["dog"]),
        (21, 2, "val", ["brown dog by the café"]),
    ]
    refs = [
        {
            "ref_id": ref,
            "ann_id": target,
            "image_id": image,
            "split": split,
            "sentences": [{"sent_id": 10 * ref + n, "sent": text} for n, text in enumerate(texts)],
        }
        for ref, (target, image, split, texts) in enumerate(said)
    ]
    return instances, refs


def pets(count=14, first=0):
    """Images of 96x64, each with a left and a right object: dogs and cats in turn."""
    return {
        "images": [
            {"id": n, "file_name": f"pet {first + n}.png", "width": 96, "height": 64}
            for n in range(count)
        ],
        "annotations": [
            {"id": 2 * n + side, "image_id": n, "category_id": 1 + n % 2, "bbox": box}
            for n in range(count)
            for side, box in enumerate([[4 + n, 10, 20, 30], [60, 8 + n, 30, 20]])
        ],
        "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}],
    }


def write_pets(folder, instances=None, words=("left one", "right one"), encoding="utf-8"):
    """Gives the arguments of load_benchmark."""
    instances = instances or pets()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pets.json").write_text(json.dumps(instances))
    lines = [f"{item['id']},{words[item['id'] % 2]}" for item in instances["annotations"]]
    (folder / "said.csv").write_text("\n".join(["annotation_id,expression", *lines]), encoding)
    return {"data": folder / "pets.json", "expressions": folder / "said.csv", "min_word_count": 1}


def write_refer(folder, instances, refs, split_by="unc"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "instances.json").write_text(json.dumps(instances))
    (folder / f"refs({split_by}).p").write_bytes(pickle.dumps(refs))
    return folder


def in_a_cell(source, **names):
    """Runs the source as IPython does, which keeps its text. Gives the names that it defined."""
    file = f"<cell {uuid4()}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names := {"__name__": "__main__"} | names)
    return names


def change_the_scenes_recipe(monkeypatch, **settings):
    changed = {"when": {"scenes": True}, "settings": settings}
    monkeypatch.setattr(recipes, "RECIPES", [*recipes.RECIPES, changed])


def as_on_the_scenes(kind, **options):
    """The method, with a value for each option that is TUNED."""
    return kind(**recipes.tuned_options(kind, {}) | options)


def assert_identical(first, second):
    """Nested containers, bit for bit."""
    assert type(first) is type(second)
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        for key in first:
            assert_identical(first[key], second[key])
    elif isinstance(first, list | tuple | deque):
        for a, b in zip(first, second, strict=True):
            assert_identical(a, b)
    elif isinstance(first, torch.Tensor) and first.is_sparse:
        assert_identical(first.to_dense(), second.to_dense())
    elif isinstance(first, torch.Tensor | np.ndarray):
        np.testing.assert_array_equal(first, second, strict=True)
    else:
        assert first == second


def assert_same_run(first, second):
    assert_identical([first.stages, first.history], [second.stages, second.history])
    for stage in range(len(first.stages)):
        assert_identical(first.checkpoint(stage), second.checkpoint(stage))


def assert_survives_interruptions(method, benchmark, folder, every=5, **options):
    """Ctrl+C after every few steps gives the bits of an unbroken run."""
    steps, resumed = [], None

    def interrupt_now_and_then(*step):
        steps.append(step)
        if len(steps) % every == 0:
            raise KeyboardInterrupt

    with patch.object(recorder, "SECONDS_BETWEEN_SAVES", 0):
        while not resumed and len(steps) < 200:
            with suppress(KeyboardInterrupt):
                resumed = crec_lab.run(
                    method,
                    benchmark,
                    folder=folder / "a",
                    on_step=interrupt_now_and_then,
                    reuse=True,
                    **options,
                )
    assert len(steps) > sum(stage["steps"] for stage in resumed.stages)
    assert_same_run(resumed, crec_lab.run(method, benchmark, folder=folder / "b", **options))
    return resumed
