"""The loops of docs/python.md, and the names that they use."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import crec_lab
from crec_lab import InputError, buffer, regularizers
from tests.support import QUICK, assert_identical

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")


@pytest.mark.slow
def test_the_manuals_finetuning_forgets_and_its_dmm_remembers(whole_scenes):
    ends = []
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[1:3]:
        torch.manual_seed(0)
        rows = []
        exec(code, names := {"print": rows.append})
        assert len(code.splitlines()) < 40 and np.shape(rows) == (5, 5)
        ends.append((rows[0][0] - min(row[0] for row in rows), rows[-1].mean()))
    (lost, mean), (dmm_lost, dmm_mean) = ends
    assert lost > 10 and dmm_lost < lost / 2 and dmm_mean > mean + 5
    assert len(set(names["stored"])) == 120 and names["penalty"] > 0


def test_a_new_model_is_the_one_that_run_starts_from(benchmark, runs):
    before = torch.get_rng_state()
    for run in runs[2:4]:
        model = crec_lab.new_model(benchmark, run.seed, **QUICK)
        assert_identical(dict(model.state_dict()), run.checkpoint(0)["model"])
        assert vars(model.settings) == run.settings and model.training
    assert torch.equal(before, torch.get_rng_state())
    paper = crec_lab.new_model(benchmark, preset="paper", backbone=crec_lab.MAttNet, width=4)
    assert (type(paper), paper.settings.batch_size) == (crec_lab.MAttNet, 135)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strength": 1}, "Unknown setting 'strength'"),
        ({"seed": -1}, "seed must be"),
        ({"preset": "big"}, "Unknown preset 'big'"),
        ({"backbone": torch.nn.Linear}, "subclass of crec_lab.Backbone"),
        ({"width": 0}, "width must be"),
    ],
)
def test_a_bad_argument_of_new_model_is_named(tiny, arguments, message):
    with pytest.raises(InputError, match=message):
        crec_lab.new_model(tiny, **arguments)


def test_evaluate_agrees_with_the_run_at_every_stage(benchmark, runs):
    class Leftwards(crec_lab.Method):
        def score_bonus(self, output, batch):
            return -batch.per_pair()[0].location[:, 0]

    on_val = crec_lab.run(Leftwards, benchmark, split="val", **QUICK)
    for stage in range(4):
        found = crec_lab.evaluate(runs[-1].model(stage), benchmark, "test")
        assert_identical(found, runs[-1].accuracy[stage])
        assert_identical(crec_lab.evaluate(on_val.model(stage), benchmark), on_val.accuracy[stage])
    with pytest.raises(InputError, match="Unknown split 'testA'"):
        crec_lab.evaluate(on_val.model(), benchmark, "testA")


def test_evaluate_leaves_modes_weights_and_draws_as_they_were(benchmark, model_and_loader):
    model, _ = model_and_loader
    model.location.eval()

    def state():
        weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        return weights, [layer.training for layer in model.modules()], torch.get_rng_state()

    before = state()
    crec_lab.evaluate(model, benchmark)
    assert_identical(before, state())


@pytest.mark.parametrize(
    "use", [buffer.assess, regularizers.mas_importance, regularizers.fisher_information]
)
def test_no_batches_are_refused(model_and_loader, use):
    model, loader = model_and_loader
    with pytest.raises(InputError, match="no batches"):
        use(model, loader.batches([]))


def test_each_loop_over_batches_is_a_new_epoch(model_and_loader):
    batches = model_and_loader[1].batches(range(45))
    assert len(batches) == 5
    epochs = [[batch.ids.tolist() for batch in batches] for _ in range(3)]
    assert all(len(epoch) == 5 and sorted(sum(epoch, [])) == [*range(45)] for epoch in epochs)
    assert epochs[0] != epochs[1] != epochs[2]
    assert [next(batches).ids.tolist() for _ in range(2)] == epochs[0][:2]
