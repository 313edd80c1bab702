import matplotlib.figure
import pytest
import torch

import crec_lab
from crec_lab import InputError, course, regularizers
from tests.support import QUICK
from tests.test_extending import defined

PARTS = ["subject", "location", "relation", "language"]


def test_each_cell_equals_a_model_with_that_module_swapped_in(benchmark, backbone):
    run = crec_lab.run("finetune", benchmark, backbone=backbone, split="val", **QUICK)
    table = crec_lab.transplants(run)
    assert (list(table.index), list(table)) == (["nothing", *PARTS, "all"], run.tasks)
    for stage, task in enumerate(run.tasks, start=1):
        then = dict(run.model(stage).named_children())
        shared = ["language", *then.keys() & {"image_token"}]
        swaps = {"nothing": [], **{part: [part] for part in PARTS}, "language": shared, "all": then}
        for row, names in swaps.items():
            model = run.model()
            for name in names:
                setattr(model, name, then[name])
            answers = course.answers(model, benchmark, "val").query("task == @stage")
            assert table.loc[row, task] == pytest.approx(100 * answers.correct.mean())
    assert table.iloc[:, 0].nunique() > 2 and table.iloc[:, -1].nunique() == 1


def test_the_figure_shows_the_table(runs):
    table, axes = crec_lab.transplants(runs[2]), matplotlib.figure.Figure().subplots()
    crec_lab.plot_transplants(table, ax=axes)
    for shown in (axes, crec_lab.plot_transplants(runs[2]).axes[0]):
        cells = [int(text.get_text().split()[0]) for text in shown.texts]
        assert cells == pytest.approx(table.to_numpy().ravel(), abs=0.5)


def test_what_has_nothing_to_put_back_is_explained(tiny, runs):
    bag = crec_lab.run("finetune", tiny, backbone=defined("BagOfWords"), **QUICK)
    for run, message in ((runs[0], "trains only once"), (bag, "no modules"), (runs, "one run")):
        with pytest.raises(InputError, match=message):
            crec_lab.transplants(run)
    explorer = crec_lab.explore_importance(bag)
    explorer.controls["view"].value = "modules"
    assert "no modules" in explorer.caption.value


def bars(figure):
    return [[bar.get_width() for bar in axes.patches] for axes in figure.axes]


def test_the_view_of_each_module_has_its_move_its_weight_and_its_gain(runs):
    dmm, explorer = runs[-2], crec_lab.explore_importance(runs)
    explorer.controls["view"].value, explorer.controls["after_task"].value = "modules", 2
    moved, held, gains = bars(explorer.figure)
    for part, distance in zip(PARTS, moved, strict=True):
        first, then, now = (
            regularizers.flat_parameters(getattr(dmm.model(stage), part)) for stage in (0, 2, 3)
        )
        assert distance == pytest.approx((now - then)[now != first].abs().mean().item(), rel=1e-4)
    shares = regularizers.module_shares(dmm.model(), dmm.checkpoint(2)["method"]["importance"])
    assert held == pytest.approx([*map(float, shares.values()), 1])
    column = crec_lab.transplants(dmm).iloc[:, 1]
    assert gains == pytest.approx(list(column[PARTS] - column["nothing"]))


def test_finetuning_shows_the_weights_that_wim_would_find(benchmark, runs):
    wim = crec_lab.run("w-im", benchmark, **QUICK)
    own, would = (bars(crec_lab.plot_importance(r, r.method, "modules"))[1] for r in (wim, runs[2]))
    assert would == pytest.approx(own, abs=1e-4)


def test_a_users_own_weights_reach_the_penalty_and_the_view(benchmark):
    run = crec_lab.run("dmm", benchmark, hold_subject=2, hold_location=0, **QUICK)
    model, kept = run.model(), run.checkpoint(1)["method"]
    share = regularizers.module_shares(model, kept["importance"])["relation"]
    importance, stiffness = (course.by_module(model, kept[n]) for n in ("importance", "stiffness"))
    for group, weight in {"subject": 2, "location": 0, "relation": share, "shared": 1}.items():
        torch.testing.assert_close(stiffness[group], weight * importance[group])
    assert bars(crec_lab.plot_importance(run, "dmm", "modules"))[1] == pytest.approx(
        [2, 0, float(share), 1]
    )
    with pytest.raises(InputError, match="Unknown module 'language'.*shared"):
        regularizers.weigh_by_module(model, kept["importance"], {"language": 0})
