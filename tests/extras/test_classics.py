"""LwF, SI, A-GEM and DER++ against their published rules, on values worked by hand."""

import math
from types import SimpleNamespace

import pytest
import torch
from torch import nn, tensor

import crec_lab
from crec_lab.extras.agem import project
from crec_lab.extras.lwf import divergence
from tests.support import QUICK, as_on_the_scenes


class Bowl(nn.Module):
    """An example is a point, and its loss is half the squared distance to it."""

    def __init__(self):
        super().__init__()
        self.theta = nn.Parameter(torch.zeros(2))

    def loss(self, batch):
        return 0.5 * (self.theta - batch.attributes).square().sum(dim=1)


def points(*rows):
    blank = dict.fromkeys(crec_lab.Batch._fields)
    old = torch.zeros(len(rows), dtype=torch.bool)
    return crec_lab.Batch(**blank | {"attributes": tensor(rows), "replayed": old})


def descend(method, batch, rate):
    (theta := method.model.theta).grad = None
    return method.step(batch, lambda: theta.data.sub_(rate * theta.grad)).item()


def attach(method, model_and_loader):
    method.model, loader = model_and_loader
    method.load = loader.load
    return method


def test_lwf_is_the_divergence_from_old_to_new_without_the_padding():
    old, new = tensor([[0.5 * math.log(3), 0, 9], [1, 2, 3]]), tensor([[0.0, 0, -9], [2, 3, 4]])
    mask = tensor([[True, True, False], [True] * 3])
    # Row 1: p = (3/4, 1/4) and q = (1/2, 1/2). Row 2: a shift changes no softmax.
    expected = (0.75 * math.log(1.5) + 0.25 * math.log(0.5)) / 2
    assert divergence(old, new, mask, 0.5).item() == pytest.approx(expected, abs=1e-6)


def test_lwf_costs_nothing_until_the_model_leaves_its_teacher(benchmark, model_and_loader):
    method = attach(crec_lab.LwF(strength=3), model_and_loader)
    batch = method.load(ids := benchmark.tasks[1].ids["train"][:12])
    method.end_task(crec_lab.Task("", ids, 1))
    method.model.eval()
    assert method.loss(batch).item() == pytest.approx(method.model.loss(batch).mean().item())
    method.model.language.embedding.weight.data.neg_()
    everyone = method.load(ids, all_candidates=True)
    new, mask = everyone.by_example(method.model(everyone).score)
    added = 3 * divergence(everyone.by_example(method.teacher(everyone).score)[0], new, mask, 0.1)
    assert added > 0.01
    torch.testing.assert_close(method.loss(batch), method.model.loss(batch).mean() + added)


def test_lwf_imitates_in_the_mode_that_it_trains_in(benchmark, model_and_loader):
    """Otherwise the model learns the task in one mode and its teacher in the other."""
    method = attach(as_on_the_scenes(crec_lab.LwF), model_and_loader)
    batch = method.load(ids := benchmark.tasks[1].ids["train"][:12])
    method.end_task(crec_lab.Task("", ids, 1))
    modes = []
    method.model.train().language.register_forward_hook(lambda m, *_: modes.append(m.training))
    method.loss(batch)
    assert modes == [True, True]


def test_si_credits_the_real_step_with_the_tasks_own_gradient():
    method, task = crec_lab.SI(strength=2, damping=0.75), crec_lab.Task("", [0], 1)
    method.model = Bowl()
    method.begin_task(task)
    for _ in range(2):  # θ₁ goes 0, 1, 1.5 under g = −2, −1, so ω = 2 + 0.5
        descend(method, points([2.0, 0]), 0.5)
    method.end_task(task)
    assert method.importance.tolist() == pytest.approx([2.5 / (1.5**2 + 0.75), 0])

    method.begin_task(task)
    descend(method, points([5.5, 0]), 0.25)  # g = −4 and no pull yet: θ₁ = 2.5, ω = 4
    # g = −3 and the pull is 2 · 5/6 · 1, so Δθ = 1/3 and ω = 4 + 1
    assert descend(method, points([5.5, 0]), 0.25) == pytest.approx(4.5 + 5 / 6)
    method.end_task(task)
    assert method.importance[0].item() == pytest.approx(5 / 6 + 5 / ((4 / 3) ** 2 + 0.75))

    before = method.importance.clone()
    method.begin_task(task)
    descend(method, points([9.0, 1]), -0.1)  # uphill: negative credit counts as none
    method.end_task(task)
    assert method.importance.tolist() == before.tolist()


def test_si_gives_no_credit_for_a_step_that_claims_more_than_the_whole_loss():
    method, task = as_on_the_scenes(crec_lab.SI), crec_lab.Task("", [0], 1)
    method.model = Bowl()
    method.begin_task(task)
    method.model.theta.register_hook(lambda gradient: 1e6 * gradient)
    descend(method, points([2.0, 0]), 1e-7)  # it claims 2e6 · 0.2, and the loss is 2
    method.end_task(task)
    assert method.importance.tolist() == [0, 0]


def test_agem_projects_only_a_conflicting_gradient():
    assert project(tensor([1.0, -2]), tensor([0.0, 5])).tolist() == [1, 0]
    assert project(tensor([3.0, -1]), tensor([-2.0, 2])).tolist() == [1, 1]
    assert project(tensor([1.0, 2]), tensor([0.0, 5])).tolist() == [1, 2]
    assert project(tensor([1.0, 2]), tensor([0.0, 0])).tolist() == [1, 2]


@pytest.mark.parametrize(("stored", "reached"), [([2.0, -2], [-1, -1]), ([-1.0, 0], [-3, 1])])
def test_agem_steps_along_the_projection_and_never_trains_on_the_buffer(stored, reached):
    method = as_on_the_scenes(crec_lab.AGEM)
    method.model, method.buffer, method.load = Bowl(), [7], lambda ids: points(stored)
    descend(method, points([-3.0, 1]), 1)
    assert method.model.theta.tolist() == reached


def test_der_adds_both_terms_with_their_weights():
    method = as_on_the_scenes(crec_lab.DERPlusPlus, score_weight=0.5, replay_weight=0.25)
    method.buffer, method.scores = [4, 9], {4: tensor([1.0, 2]), 9: tensor([0.0])}
    method.answers = lambda ids: [{4: tensor([2.0, 2]), 9: tensor([-2.0])}[id] for id in ids]
    batch = SimpleNamespace(replayed=tensor([False, False, True]))
    total = method.mean_over_batch(tensor([1.0, 3, 8]), batch)
    assert total.item() == pytest.approx(2 + 0.5 * (1 + 0 + 4) / 3 + 0.25 * 8)


def test_ders_scores_stay_with_their_example_through_evictions(benchmark, model_and_loader):
    run = crec_lab.run("der++", benchmark, capacity=12, replay_size=5, **QUICK)
    load, entered = model_and_loader[1].load, {}
    for stage in (1, 2, 3):
        state = run.checkpoint(stage)["method"]
        assert [*state["scores"]] == state["buffer"]
        for id, scores in state["scores"].items():
            then = run.model(entered.setdefault(id, stage))(load([id], all_candidates=True)).score
            torch.testing.assert_close(scores, then)
            assert not scores.requires_grad
    assert len({entered[id] for id in state["buffer"]}) > 1 and len(entered) > 12
