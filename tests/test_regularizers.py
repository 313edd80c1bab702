from copy import deepcopy

import pytest
import torch
from torch import nn

from crec_lab import regularizers
from crec_lab.config import Settings
from crec_lab.models.backbone import Backbone, Shapes
from crec_lab.models.fast import gradients as fast_gradients
from crec_lab.regularizers import by_name, flat_parameters
from tests.support import assert_identical


def looped(model, values, size):
    """One backward pass for each example's value, through the ordinary batched forward pass."""
    rows = []
    for value in values:
        gradients = torch.autograd.grad(
            value, list(model.parameters()), retain_graph=True, materialize_grads=True
        )
        rows.append(size(torch.cat([gradient.flatten() for gradient in gradients])))
    return torch.stack(rows).mean(dim=0)


@pytest.mark.parametrize(("values_at_once", "hooked"), [(1, False), (10**9, False), (1, True)])
def test_importances_equal_a_loop_over_examples(
    benchmark, model_and_loader, monkeypatch, values_at_once, hooked
):
    monkeypatch.setattr(fast_gradients, "GRADIENT_VALUES_AT_ONCE", values_at_once)
    model, loader = model_and_loader
    if hooked:  # .item() cannot be vectorised
        model.location.match.phrase.register_forward_hook(lambda _, __, y: y + 0 * y.sum().item())
    ids = benchmark.tasks[1].ids["train"]
    batches = [loader.load(ids[:7]), loader.load(ids[7:10])]
    mas, fisher = (
        regularizers.mas_importance(model, batches),
        regularizers.fisher_information(model, batches),
    )

    model.eval()
    scores, losses = [], []
    for batch in batches:
        output = model(batch)
        for right, wrong_region, wrong_words, logits, labels in zip(
            *output.score.chunk(3), output.attribute_logits, batch.attributes, strict=False
        ):
            ranking = (0.2 + wrong_region - right).relu() + (0.2 + wrong_words - right).relu()
            attribute = nn.BCEWithLogitsLoss(model.attribute_weights)(logits, labels)
            scores.append(right)
            losses.append(ranking + attribute * labels.any())
    assert (mas > 0).float().mean() > 0.5
    torch.testing.assert_close(mas, looped(model, scores, torch.abs), rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(fisher, looped(model, losses, torch.square), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("size", [torch.abs, torch.square])
@pytest.mark.parametrize("groups", [[[0, 1]], [[0], [1]]])
def test_opposite_gradients_do_not_cancel(model_and_loader, size, groups):
    class Signed(Backbone):
        def __init__(self):
            super().__init__(Shapes(1, 1, 1, []), Settings())
            self.weight = nn.Parameter(torch.ones(1))

        def forward(self, batch):
            return self.weight * (2 * batch.ids - 1)

    batches = map(model_and_loader[1].load, groups)
    assert regularizers.mean_over_examples(Signed(), batches, lambda out, _: out, size) == 1


def test_estimating_leaves_the_model_as_it_was(model_and_loader):
    model, loader = model_and_loader
    model.location.eval()
    before = deepcopy(dict(model.state_dict())), [layer.training for layer in model.modules()]
    regularizers.fisher_information(model, [loader.load(range(6))])
    assert_identical(
        before, (dict(model.state_dict()), [layer.training for layer in model.modules()])
    )
    assert all(parameter.grad is None for parameter in model.parameters())


def test_penalty_by_hand():
    parameters, anchor, importance = torch.tensor([[1.0, 5.0], [0.0, 2.0], [4.0, 2.0]])
    assert regularizers.penalty(parameters, anchor, importance) == (4 * 1 + 2 * 9) / 2


def test_modules_are_weighed_by_their_mean_and_shared_parameters_are_not(model_and_loader):
    model, _ = model_and_loader
    importance = torch.empty_like(flat_parameters(model))
    levels = {
        "subject": (5, 5 * 0.5),
        "location": (2, 2 * 0.2),
        "relation": (3, 3 * 0.3),
        "shared": (7, 7),
    }
    groups = model.parameter_groups()
    for group, names in groups.items():
        for name in names:
            by_name(model, importance)[name].fill_(levels[group][0])
    weighted = by_name(model, regularizers.weigh_by_module(model, importance))
    for group, names in groups.items():
        assert torch.cat([weighted[name].flatten() for name in names]).unique() == pytest.approx(
            levels[group][1]
        )
    assert all(name.startswith(("language.", "image_token.")) for name in groups["shared"])
