import numpy as np
import pytest

import crec_lab
from crec_lab import course
from crec_lab.cli import main
from crec_lab.course.diagrams import DIAGRAMS, landscape, parts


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


def test_the_slots_are_those_of_the_scenes():
    assert tuple(len(task.ids["train"]) for task in crec_lab.load_benchmark().tasks) == parts.SCENES


def test_the_diagrams_export_for_slides(tmp_path):
    main(["diagrams", str(tmp_path)])
    assert {file.name for file in tmp_path.iterdir()} == {
        f"{n}.{s}" for n in DIAGRAMS for s in ("png", "pdf")
    }
