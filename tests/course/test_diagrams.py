import json
import re

import numpy as np
import PIL.Image
import pytest
import torch
from matplotlib.text import Text

import crec_lab
from crec_lab import course
from crec_lab.cli import main
from crec_lab.course.diagrams import DIAGRAMS, landscape, opening, parts
from crec_lab.lab.datasets.photos import open_photo


@pytest.mark.parametrize("strength", [0, 0.1, 1, 100])
def test_each_path_ends_at_the_minimum_of_its_loss(strength):
    for importance in landscape.IMPORTANCES.values():
        curvature = landscape.CURVATURE_2 + np.diag(strength * importance)
        minimum = np.linalg.solve(curvature, landscape.CURVATURE_2 @ landscape.BEST_2)
        assert landscape.descend(strength * importance)[-1] == pytest.approx(minimum, abs=1e-3)


def test_at_the_sliders_start_ewc_beats_the_plain_spring_on_both_tasks():
    plain, ewc = (
        landscape.losses(landscape.descend(landscape.IMPORTANCES[n])[-1])
        for n in ("plain L2", "ewc")
    )
    assert ewc[0] < plain[0] and ewc[1] < plain[1]
    (explorer := course.explore_penalty()).controls["strength"].value = 30
    assert explorer.figure.axes[0].get_title().endswith("λ = 30")


def test_the_slots_are_those_of_the_scenes(whole_scenes):
    assert tuple(len(task.ids["train"]) for task in crec_lab.load_benchmark().tasks) == parts.SCENES


def test_the_diagrams_export_for_slides(tmp_path):
    main(["diagrams", str(tmp_path)])
    assert {file.name for file in tmp_path.iterdir()} == {
        f"{n}.{s}" for n in DIAGRAMS for s in ("png", "pdf")
    }


def test_the_opening_photograph_is_forgotten_in_every_recorded_run():
    record = json.loads(opening.RECORD.read_text())
    assert [picks[0] for picks in record["picks"]["finetune"].values()] == ["person"] * 3
    assert [picks[-1] for picks in record["picks"]["finetune"].values()] == ["tie"] * 3
    assert {name for picks in record["picks"]["dmm"].values() for name in picks} == {"person"}
    labels = [text.get_text() for text in course.diagram("forgetting").findobj(Text)]
    assert (labels.count("✓ person"), labels.count("✗ tie")) == (7, 3)
    assert PIL.Image.open(course.sample_photograph()[0]).size == (512, 600)  # as the boxes assume


def test_the_numbers_in_the_mattnet_diagram_add_up(runs, benchmark):
    figure = course.plot_mattnet(runs[0], benchmark.tasks[0].ids["test"][0])
    text = "\n".join(text.get_text() for text in figure.findobj(Text))
    scores, weights, total = (
        np.array(re.findall(rf"{sign} (-?\d\.\d\d)", text), float) for sign in ("s =", "×", "S =")
    )
    assert len(scores) == 3 and scores @ weights == pytest.approx(total[0], abs=0.025)


def test_an_appearance_is_drawn_as_the_pixels_that_it_came_from(benchmark):
    x, y = course.words_and_appearances(benchmark, 1)
    w = torch.zeros(x.shape[1], y.shape[1])
    w[-1] = y[0]  # the constant's row, so any words give the first example's appearance
    example = benchmark.dataset.examples[benchmark.tasks[0].ids["train"][0]]
    left, top, width, height = benchmark.dataset.objects.xywh[example.region]
    photo = open_photo(benchmark.dataset, benchmark.dataset.images[example.image])
    crop = photo.crop((left, top, left + width, top + height))
    _, colour = (
        axes.images[0].get_array() for axes in course.plot_appearances(w, benchmark, ["a"]).axes
    )
    expected = np.asarray(crop.resize((4, 4), PIL.Image.Resampling.BOX)) / 255
    np.testing.assert_allclose(colour, expected, atol=0.01)
