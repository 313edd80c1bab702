import numpy as np
import pytest
import torch

import crec_lab
from crec_lab import course
from crec_lab.lab.features.vision_language import OWL_VIT, loaded_once
from tests.lab.features.test_transformers import or_skip


def test_captioned_objects_are_new_and_have_the_benchmarks_features(benchmark):
    pixels, captions = course.captioned_objects(150)
    _, known = course.words_and_appearances(benchmark, 1)
    ids = benchmark.tasks[0].ids["train"]
    nearest = [captions[row].split() for row in torch.cdist(known, pixels).argmin(dim=1)]
    assert np.mean([noun == "person" for _, noun in nearest]) > 0.95
    texts = (benchmark.texts[id].split() for id in ids)
    colours = {caption.split()[0] for caption in captions}
    said = [
        (found, words)
        for (found, _), words in zip(nearest, texts, strict=True)
        if colours & {*words}
    ]
    assert len(said) > 5 and np.mean([found in words for found, words in said]) > 0.8
    assert (
        course.captioned_objects(3)[1]
        == course.captioned_objects(3)[1]
        != course.captioned_objects(3, 1)[1]
    )


def test_without_its_weights_owl_vit_says_how_to_get_them(monkeypatch, tmp_path, capsys):
    for name in (str(tmp_path / "missing"), "nobody/nothing"):
        monkeypatch.setenv("CREC_LAB_VISION", name)
        assert course.owl_vit_vectors(["a tie"], *course.sample_photograph()) is None
        assert "doctor --vision" in capsys.readouterr().out
    with pytest.raises(crec_lab.InputError, match="a list of texts"):
        course.owl_vit_vectors("a tie", *course.sample_photograph())


def test_owl_vit_finds_the_woman_and_her_tie():
    or_skip(lambda: loaded_once(OWL_VIT))
    photograph, boxes = course.sample_photograph()
    texts, regions = course.owl_vit_vectors(["a woman", "a tie"], photograph, boxes)
    assert [boxes[best][4] for best in (texts @ regions.T).argmax(dim=1)] == ["person", "tie"]


def test_an_approximation_gets_a_panel_for_each_title():
    rows = [("b", 0, 1, 2), ("a", 0, 3, 4), ("b", 1, 5, 6)]
    first, second = course.plot_approximation(rows, "x", "y").axes
    drawn = {line.get_label(): line.get_ydata().tolist() for line in first.lines}
    assert drawn == {"predicted": [1, 5], "measured": [2, 6]} and second.get_title() == "a"
