"""The backbones that match words to pixels, with an encoder that is easy to check by hand."""

import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib.text import Text

import crec_lab
from crec_lab import InputError
from crec_lab.lab.method_names import METHODS
from crec_lab.models.backbone import Backbone
from tests.support import QUICK

CHANNELS = 7  # the last of the pixels' high map stand for a region's vector
BRIEF = QUICK | {"epochs": 1, "workers": 1}


def encode_texts(texts):
    rows = [np.random.default_rng(zlib.crc32(t.encode())).normal(size=CHANNELS) for t in texts]
    return np.array(rows, np.float16).reshape(-1, CHANNELS)


@pytest.fixture(scope="module")
def seeing(benchmark):
    return replace(benchmark, encode_texts=encode_texts)


def cosines(seeing, example, text):
    rows = seeing.objects.boxes.of_image(seeing.dataset.examples[example].image)
    regions = seeing.objects.features.high[rows, 0, -CHANNELS:].astype(float)
    [words] = encode_texts([text]).astype(float)
    return regions @ words / np.linalg.norm(regions, axis=1) / np.linalg.norm(words)


@pytest.mark.parametrize("typed", [None, "words that no example has"])
def test_untrained_they_score_twice_the_cosine_and_aligned_adds_mattnet(seeing, typed):
    scores = {}
    for backbone in ("mattnet", "aligned", "adapter"):
        model = crec_lab.new_model(seeing, backbone=backbone).eval()
        batch, _ = crec_lab.Loader(seeing, model).candidate_batch([5], typed and [typed])
        scores[backbone] = model(batch).score.detach().numpy()
    expected = 2 * cosines(seeing, 5, typed or seeing.texts[5])
    assert scores["adapter"] == pytest.approx(expected, abs=1e-5)
    assert scores["aligned"] == pytest.approx(scores["mattnet"] + expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_each_pair_of_any_batch_has_the_vector_of_its_own_words(seeing, backbone, seed):
    loader = crec_lab.Loader(seeing, crec_lab.new_model(seeing, backbone=backbone))
    ids = np.random.default_rng(seed).choice(seeing.tasks[0].ids["train"], 12, replace=False)
    batch = loader.load(ids[:8], ids[8:], seed=seed)
    everyone = loader.load(ids, all_candidates=True)
    for part in (batch, batch.positives(), batch.one_example(3), everyone):
        vectors = part.pairs.by_expression(part.text_vectors)
        np.testing.assert_array_equal(vectors, encode_texts(part.texts()))


def test_the_vectorised_importance_pass_sees_the_match(seeing):
    model = crec_lab.new_model(seeing, backbone="aligned", width=8).eval()
    batch = crec_lab.Loader(seeing, model).load(seeing.tasks[0].ids["train"][:20:2], seed=0)

    def total(example_gradients):  # the match decides which hinges have a gradient
        parts = example_gradients(model, batch, model.loss_of)
        return sum(part["location.encode.weight"].square().sum(dim=0) for part in parts)

    at_once, one_by_one = total(type(model).example_gradients), total(Backbone.example_gradients)
    assert at_once.any() and torch.allclose(at_once, one_by_one, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("backbone", ["aligned", "adapter"])
def test_features_without_text_vectors_are_refused(benchmark, seeing, backbone):
    with pytest.raises(InputError, match="--features hf:google/owlvit"):
        crec_lab.run("finetune", benchmark, backbone=backbone)
    with pytest.raises(InputError, match="other features"):
        crec_lab.evaluate(crec_lab.new_model(seeing, backbone=backbone), benchmark)


def test_other_text_vectors_make_another_run(seeing):
    opposite = replace(seeing, encode_texts=lambda texts: -encode_texts(texts))
    first, second = (crec_lab.run("frozen", b, backbone="adapter") for b in (seeing, opposite))
    assert (first.checkpoint()["choice"] != second.checkpoint()["choice"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("backbone", ["aligned", "adapter"])
def test_every_method_and_explorer_works_or_says_why_not(seeing, backbone):
    names = list({kind: name for name, (kind, _) in reversed(METHODS.items())}.values())
    if backbone == "adapter":
        names.remove("dmm++")
        with pytest.raises(InputError, match="dmm.. need a backbone with an nn.Embedding"):
            crec_lab.run("dmm++", seeing, backbone=backbone, **QUICK)
    options = {"importance_samples": 4, "memory_epochs": 1, "capacity": 20}
    runs = crec_lab.compare(names, seeing, backbone=backbone, **options, **BRIEF)
    assert "caveats" not in crec_lab.summary_table(runs)
    for name in ("grounding", "buffer", "importance", "forgetting"):
        explorer = getattr(crec_lab, f"explore_{name}")(runs)
        view = explorer.controls.get("view")
        for index in range(len(view.options) if view else 0):
            view.index = index
            assert explorer.figure or re.search(
                "no such examples|no modules", explorer.caption.value
            )
    [finetuned] = [run for run in runs if run.method == "finetune"]
    assert crec_lab.transplants(finetuned).loc["all"].tolist() == [
        *finetuned.accuracy[1:].diagonal()
    ]

    figure = crec_lab.plot_reasons(finetuned, 5, "some new words")
    assert "match" in [text.get_text() for text in figure.findobj(Text)]
    [bars] = [bars for bars in figure.axes[1].containers if bars.get_label() == "match"]
    expected = 2 * cosines(seeing, 5, "some new words")
    assert all(np.isclose(bar.get_width(), expected, atol=1e-4).any() for bar in bars)


class LargestBox(crec_lab.Backbone):
    def forward(self, batch):
        return crec_lab.Output(batch.per_pair()[0].location[:, 4])


@pytest.mark.parametrize("online", [False, True])
def test_frozen_measures_a_model_without_parameters(benchmark, online, steps, caplog):
    run = crec_lab.run("frozen", benchmark, backbone=LargestBox, online=online)
    boxes, right = benchmark.objects.boxes, []
    for task in benchmark.tasks:
        examples = [benchmark.dataset.examples[id] for id in task.ids["test"]]
        areas = [boxes.xywh[boxes.of_image(e.image), 2:].prod(axis=1) for e in examples]
        places = boxes.place_in_image(np.array([example.region for example in examples]))
        right.append(100 * np.mean([area.argmax() for area in areas] == places))
    assert run.accuracy == pytest.approx(np.tile(right, (4, 1)))
    assert not steps and not caplog.text and run.data["caveats"] == list(benchmark.caveats)
    assert (run.metrics()["BWT"], run.metrics()["FWT"], run.history[-1]["position"]) == (0, 0, 3)
    assert crec_lab.summary_table([run]).steps.tolist() == [0]
    assert crec_lab.plot_curve([run], within_tasks=True).png() and crec_lab.explore_grounding(run)
    with pytest.raises(InputError, match='no parameters to train.* "frozen"'):
        crec_lab.run("finetune", benchmark, backbone=LargestBox, online=online)
