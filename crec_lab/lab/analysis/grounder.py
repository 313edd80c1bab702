"""Scores the boxes of a photograph with a saved run. The run's folder is all that it needs."""

import json
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Attributes, Benchmark, Features, no_text_vectors
from crec_lab.data.boxes import Boxes
from crec_lab.data.dataset import Dataset, Example
from crec_lab.errors import InputError
from crec_lab.evaluation import answer
from crec_lab.extras.aligned import MATCH_WEIGHT
from crec_lab.lab.analysis.photograph import Candidate, Photograph, detect
from crec_lab.lab.features import Extractor, make_extractor, pretrained_name
from crec_lab.lab.features.detections import keep_confident
from crec_lab.lab.features.hub import model_digest
from crec_lab.lab.features.labels import has_labels
from crec_lab.lab.features.regions import RegionTable, identity_of, region_table
from crec_lab.lab.features.store import features_of
from crec_lab.lab.features.vision_language import default_vision_model, loaded_once
from crec_lab.lab.migrations import categories_of
from crec_lab.lab.runs.run import Run
from crec_lab.models.backbone import MODULES, Backbone

WHAT_A_PHOTOGRAPH_NEEDS = (
    "A run on the scenes knows only drawn icons. For a photograph, train on real data: "
    "`crec-lab fetch refcoco`, then `crec-lab compare --data data/refcoco.zip`."
)


class Grounder:
    def __init__(self, run: Run, data: str | None = None, features: Any = None) -> None:
        """`data` is for a run of format 1, and `features` for one with a user's function."""
        self.run, self.source = run, run.data["source"]
        self.vocabulary = run.vocabulary
        self.categories = categories_of(run.folder, run.data, data)
        self.features = features or self.source["features"]
        self.extractor = self._extractor()
        self.models: dict[int, Backbone] = {}

    @torch.inference_mode(False)
    def model(self, stage: int) -> Backbone:
        if stage not in self.models:
            self.models[stage] = self.run.model(stage)
        return self.models[stage]

    def detected(self, photograph: Photograph, detector: str) -> tuple[Candidate, ...]:
        if self.run.data["name"] == "scenes":
            raise InputError(f"{WHAT_A_PHOTOGRAPH_NEEDS} For a scene, give its boxes.")
        known = {category.name.lower() for category in self.categories}
        found = [
            {"category_id": name, "bbox": box, "score": score}
            for name, box, score in detect(photograph, detector)
            if name.lower() in known or not has_labels(self.features)
        ]
        return tuple(Candidate(*d["bbox"], d["category_id"]) for d in keep_confident(found))  # type: ignore[call-arg]

    @torch.inference_mode()
    def score(
        self,
        photograph: Photograph,
        candidates: tuple[Candidate, ...],
        text: str,
        stage: int,
        vision: bool,
    ) -> tuple[np.ndarray, dict[str, float]]:
        """Each candidate's score, and the module weights of the best one.

        `vision` adds the pretrained match between the words and the pixels, if the model has none.
        """
        if not candidates:
            return np.zeros(0), {}
        dataset, order = self._dataset(photograph, candidates, text)
        ordered = tuple(candidates[position] for position in order)
        seen = _seen(photograph, ordered, self.extractor) if self.extractor else None  # type: ignore[arg-type]
        table = region_table(dataset, dataset.objects, seen, self.features)
        loader = Loader(self._benchmark(dataset, table), model := self.model(stage))
        output = answer(model, loader.candidate_batch([0])[0])
        if vision and not model.reads_text_vectors:
            match = _match(photograph, ordered, text, loaded_once(default_vision_model()))
            output = output._replace(score=output.score + match, match=match)
        weights = output.module_weights
        best = [] if weights is None else weights[output.score.argmax()].tolist()
        return output.score.numpy()[order.argsort()], dict(zip(MODULES, best, strict=False))

    def _dataset(
        self, photograph: Photograph, candidates: tuple[Candidate, ...], text: str
    ) -> tuple[Dataset, np.ndarray]:
        """The photograph as a dataset of one example, whose boxes go by category."""
        position = {c.name.lower(): at for at, c in enumerate(self.categories)}
        names = [candidate.category.strip().lower() for candidate in candidates]
        for name in names:
            if name not in position and has_labels(self.features):
                alike = get_close_matches(name, position, 5, 0.5) or sorted(position)
                raise InputError(f"This run knows no category {name!r}. Try: {', '.join(alike)}.")
            position.setdefault(name, len(self.categories) + len(position))
        order = np.argsort([position[name] for name in names], kind="stable")
        boxes = Boxes.from_rows(
            [(0, position[names[at]], list(candidates[at][:4])) for at in order]
        )
        example = Example(0, 0, "test", text, 0, 0, 0)
        return Dataset("", [photograph.record], self.categories, boxes, [example], Path()), order

    def _benchmark(self, dataset: Dataset, table: RegionTable) -> Benchmark:
        weights = np.array(self.run.data["shapes"]["attribute_weights"])
        attributes = Attributes([], weights, np.zeros((1, len(weights)), bool))
        encode = getattr(self.extractor, "text_vectors", no_text_vectors)
        return Benchmark(
            dataset, [], self.vocabulary, attributes, table, table, self.source, {}, (), encode
        )

    def _extractor(self) -> Extractor | None:
        trained_with = self.run.data["extractor"]
        if trained_with.get("name") == "function" and not callable(self.features):
            raise InputError(f"This run's features are your {self.features}. Pass it as features=.")
        options = (self.source[name] for name in ("weights", "grid", "image_size"))
        model = pretrained_name(self.features)
        extractor = _shared_extractor(model and model_digest(model), self.features, *options, "cpu")
        identity = json.loads(json.dumps(identity_of(extractor, self.features)))
        if not (trained_with.items() <= identity.items() or callable(self.features)):
            raise InputError(
                f"The features {self.features} have other weights here than those that trained "
                f"{self.run.method}. Get those, or train it again."
            )
        return extractor


@lru_cache(maxsize=2)
def _shared_extractor(_files: str, *arguments: Any) -> Extractor | None:
    return make_extractor(*arguments)


@lru_cache(maxsize=4)
def _seen(photograph: Photograph, boxes: tuple[Candidate, ...], extractor: Extractor) -> Features:
    xywh = np.array([box[:4] for box in boxes], np.float32)
    found = features_of(photograph.pixels, xywh, extractor, photograph.name)
    return Features(*(part.astype(np.float16) for part in found))  # as a store holds them


@lru_cache(maxsize=2)  # every run and stage asks for the same
def _match(photograph: Photograph, boxes: tuple[Candidate, ...], text: str, model: Any) -> Tensor:
    """β · cos(v, t) for each box, as the backbone "aligned" has it."""
    regions, [words] = _seen(photograph, boxes, model).pooled, model.text_vectors([text])
    return MATCH_WEIGHT * torch.from_numpy(regions.astype(np.float32) @ words)
