"""Opens what earlier releases saved. docs/development.md lists the formats."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from crec_lab.benchmark import Benchmark
from crec_lab.data.dataset import Category, Dataset
from crec_lab.data.vocabulary import Vocabulary
from crec_lab.errors import InputError
from crec_lab.lab.datasets.photos import find_photo, turned_images
from crec_lab.lab.datasets.sources import load_dataset
from crec_lab.lab.support.digests import digest
from crec_lab.lab.support.places import cache_folder
from crec_lab.lab.support.records import prepared

Record = dict[str, Any]
# What an older record lacks, with the value that it had then, or an empty one if that is unknown.
LATER_FIELDS: dict[str, Record] = {
    "settings": {"optimizer": "adam", "min_steps": 0, "max_steps": None}
    | {"online": False, "blur": 0.05, "windows": 20},
    "data": {"content": "", "fingerprint_without_features": "", "categories": [], "extractor": {}}
    | {"fingerprint_without_order": ""},
    "code": {"own": "", "method": "", "changes_the_model": False, "files": {}, "values": {}},
}
# Before format 5, the caveats about training stood among those of the data.
CAVEAT_WORDS = {
    "the loss exploded": "exploded",
    "no weight moved": "stood_still",
    "has one task": "one_task",
    "takes a window's": "looked_ahead",
    "looks ahead": "looked_ahead",
}


def upgrade_run(record: Record, folder: Path) -> Record:
    """The content of a run.json of any format, with all of today's fields."""
    if "trained_at" in record:
        return record
    record = record | {part: later | record.get(part, {}) for part, later in LATER_FIELDS.items()}
    record["data"]["vocabulary"].setdefault("any_script", False)
    unknown = [math.nan] * len(record["sizes"])
    later = {"task_known": unknown, "wrong_kind": unknown, "bytes": math.nan}
    stages = [later | {"examples_kept": s["old_examples_read"]} | s for s in record["stages"]]
    name, shown = _split_label(record["method"], record["options"])
    last_asked = 0.0  # formats 1 and 2 have no time
    with suppress(OSError, ValueError):
        last_asked = float((folder / "last-asked.json").read_bytes())
    return record | {
        "name": name,
        "shown": shown,
        "defaults": {},
        "tuned": [],
        "val_accuracy": math.nan,
        "stages": stages,
        "caveats": _take_own_caveats(record["data"]["caveats"]),
        "trained_at": last_asked,
        "versions": {"crec_lab": record["code_version"]},
        "code": _upgrade_code(record),
        "stage_hashes": [""] * len(stages),
    }


def _split_label(label: str, options: Record) -> tuple[str, Record]:
    name, _, listed = label.removesuffix(")").partition("(")
    written = {f"{key}={value}": key for key, value in options.items()}
    if not all(part in written for part in listed.split(", ")):
        return label, {}
    return name, {written[part]: options[written[part]] for part in listed.split(", ")}


def _take_own_caveats(sentences: list[str]) -> dict[str, str]:
    own = {}
    for words, code in CAVEAT_WORDS.items():
        for sentence in [sentence for sentence in sentences if words in sentence]:
            own[code] = sentence[sentence.index(words) :]
            sentences.remove(sentence)
    return own


def _upgrade_code(record: Record) -> Record:
    code, backbone = record["code"], record["settings"]["backbone"]
    own = [
        name
        for name in (code["method"], backbone)
        if ":" in name and not name.startswith("crec_lab.")
    ]
    lab_classes = [code["method"].partition(":")[2]] if code["method"] not in own else []
    if not code["method"]:  # format 1 has only the name
        lab_classes = ["Finetune"] if record["method"] == "finetune" else []
    needs_own_class = backbone in own or (code["method"] in own and code["changes_the_model"])
    return code | {
        "lab_classes": lab_classes,
        "library": record["code_version"],
        "has_own_code": bool(own),
        "stands_alone": not needs_own_class and code.get("rebuilds", True),
        "sources": dict.fromkeys(own),
    }


def data_in_any_order(data: Mapping[str, Any], others: Iterable[Mapping[str, Any]]) -> str:
    """A digest of the data, tasks and candidates. An older run's is that of a newer one like it."""
    keys = ("fingerprint_without_order", "fingerprint_without_features", "fingerprint")
    alike = [other for other in others if any(data[key] == other[key] != "" for key in keys)]
    return next(other[key] for key in keys for other in alike if other[key])


def as_the_run_saw(benchmark: Benchmark, vocabulary: Vocabulary, extractor: Record) -> Benchmark:
    """Earlier releases split texts in other ways, and knew a feature function by another digest."""
    if not vocabulary.any_script or vocabulary.max_tokens != benchmark.vocabulary.max_tokens:
        benchmark = replace(benchmark, vocabulary=vocabulary)
    if extractor != benchmark.extractor and extractor.get("name") == "function":
        benchmark = replace(benchmark, extractor=extractor)
    return benchmark


def categories_of(folder: Path, data: Mapping[str, Any], path: str | None) -> list[Category]:
    """A run of format 1 lists none, so they are read from its annotations, now at `path`."""
    if data["categories"]:
        return [Category(*category) for category in data["categories"]]
    source = {key: data["source"].get(key) for key in ("dataset", "split_by", "expressions")}
    try:
        categories = _categories_in(path or data["source"]["data"], **source)
    except InputError as error:
        raise InputError(
            f"{folder} is of format 1, which does not list its categories, so it needs the "
            f"annotations of {data['name']}. Give their path as data= or --data. {error}"
        ) from error
    is_one_hot = data["source"]["features"] == "labels"
    if is_one_hot and len(categories) != data["shapes"]["high_channels"]:
        raise InputError(f"{path} has other categories than the data that trained {folder}.")
    return categories


@lru_cache(maxsize=1)
def _categories_in(path: str | None, **source: Any) -> list[Category]:
    return load_dataset(path, **source).categories


def upgrade_header(header: dict[str, str]) -> Record:
    """A checkpoint's outline, the places of its tensors in other files, and those files' hashes."""
    in_format_3 = json.loads(header.get("repeats", "{}"))
    places = {key: (header["beside"], at) for key, at in in_format_3.items()}
    return {
        "outline": json.loads(header["outline"]),
        "elsewhere": places | json.loads(header.get("elsewhere", "{}")),
        "needs": json.loads(header.get("needs", "{}")),
    }


def upgrade_checkpoint(saved: Record) -> Record:
    """A stage's checkpoint of any format, with today's names."""
    saved["modes"] = upgrade_modes(saved.get("modes", {}))
    assessed = saved["method"].get("assessed")
    if isinstance(assessed, dict) and "lot" in assessed:
        assessed["random_rank"] = assessed.pop("lot")
    return saved


def upgrade_modes(modes: Record) -> Record:
    """Before format 4, the plain attributes of a model or of its copy were not saved."""
    return {"attributes": {}} | modes


def upgrade_manifest(manifest: Record) -> Record:
    """A store's manifest. Of its `inputs`, it leaves out those that format 1 did not record."""
    if "inputs" in manifest:
        return manifest
    extractor = manifest["extractor"]
    inputs = {"name": extractor["name"], "boxes": manifest["boxes"]["fingerprint"]}
    inputs |= {key: manifest[key] for key in ("bytes", "photos") if key in manifest}
    inputs |= {} if extractor["name"] == "function" else {"extractor": extractor}
    return {"inputs": inputs, "images": manifest["images"], "images_done": manifest["images_done"]}


def doubtful_images(store: Path, inputs: Record, dataset: Dataset, done: list[int]) -> list[int]:
    """The first stores recorded no digest of their images, and ignored EXIF's orientation."""
    if "photos" in inputs:
        return []
    made = (store / "manifest.json").stat().st_mtime
    newer = [at for at in done if find_photo(dataset, dataset.images[at]).stat().st_mtime > made]
    return [*newer, *turned_images(dataset, done)]


def earlier_text_vectors(
    weights: str, texts: list[str], rows: range, encode: Callable[[list[str]], np.ndarray]
) -> np.ndarray | None:
    """Those `rows` from a store of format 1, if they have length 1 and a sample of them agrees."""
    entry = Path("features", f"texts-{digest(weights, texts)[:16]}", f"{rows.start}.npy")
    with suppress(Exception):  # NumPy raises many kinds for a damaged file
        vectors = np.load(prepared(entry) or cache_folder() / entry)
        lengths = np.linalg.norm(vectors.astype(np.float32), axis=1)
        fresh = encode([texts[row] for row in rows[::32]])
        is_whole = len(vectors) == len(rows) and np.allclose(lengths, 1, atol=0.01)
        return vectors if is_whole and np.allclose(vectors[::32], fresh, atol=0.005) else None
    return None
