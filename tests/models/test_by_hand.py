"""The hand-written passes against autograd, from the same random draws."""

import gc
from copy import deepcopy
from unittest.mock import patch

import pytest
import torch
from torch.func import functional_call

import crec_lab
from crec_lab.batching.loader import Loader
from crec_lab.config import Settings
from crec_lab.models.fast.by_hand import guard, node
from crec_lab.models.fast.by_hand.tape import Tape
from crec_lab.regularizers import fisher_information
from crec_lab.runs.job import new_model


@pytest.fixture(params=["pixels", "labels"])
def model_and_batch(request, benchmark):
    """In double precision, where the two ways agree to many digits."""
    benchmark = crec_lab.load_benchmark(**benchmark.source | {"features": request.param})
    settings = Settings(width=8, word_dropout=0.3)
    batch = Loader(benchmark, settings).training_batch(benchmark.tasks[1].ids["train"][:25])
    regions = batch.regions._make(part.double() for part in batch.regions)
    model = new_model(benchmark, settings, seed=0).double()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model, batch._replace(regions=regions, attributes=batch.attributes.double())


def both_ways(model, work):
    """What `work` returns, the gradients that it leaves, and the statistics that it updates."""

    def outcome(copy):
        result = work(copy)
        gradients = {n: p.grad for n, p in copy.named_parameters() if p.grad is not None}
        return result, gradients, copy.state_dict()

    tapes = []

    def record(*arguments, **options):
        """Every pass drops the same units."""
        torch.manual_seed(1)
        tapes.append(Tape(*arguments, **options))
        return tapes[-1]

    with patch.object(node, "Tape", record):
        by_hand = outcome(deepcopy(model))
    with patch.object(guard, "WIDEST", 0):
        by_autograd = outcome(node.twin(model, tapes[0], {}))
    torch.testing.assert_close(by_hand, by_autograd, rtol=1e-6, atol=1e-8)
    assert any(gradient.any() for gradient in by_hand[1].values())


SIGNALS = {
    "loss": lambda model, output, batch: model.loss_of(output, batch).mean(),
    "one module": lambda _, out, __: (out.module_weights[:, 0] * out.modules[0].score).sum(),
    "location": lambda _, out, __: out.modules[1].score.sum(),
    "relation and weights": lambda _, out, __: out.modules[2].score @ out.module_weights[:, 0],
    "weights": lambda _, out, __: out.module_weights[:, 0].sum(),
    "attributes": lambda _, out, __: out.attribute_logits.square().sum(),
    "score": lambda _, out, __: out.score.sum(),
    "attention": lambda _, out, __: (
        out.word_attention.square().sum()
        + out.modules[0].attention.square().sum()
        + out.score.sum()
    ),
}


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("mode", ["train", "eval", "frozen"])
def test_outputs_gradients_and_statistics_equal_autograds(model_and_batch, mode, signal):
    model, batch = model_and_batch
    model.train(mode != "eval")
    for layer in model.modules():
        if mode == "frozen" and isinstance(layer, torch.nn.BatchNorm1d):
            layer.eval().requires_grad_(False)

    def work(model):
        output = model(batch)
        model.train(not model.training)  # the backward pass goes by the modes of the forward pass
        SIGNALS[signal](model, output, batch).backward(retain_graph=True)
        SIGNALS[signal](model, output, batch).backward()
        return output

    both_ways(model, work)


@pytest.mark.parametrize("model_and_batch", ["labels"], indirect=True)  # torch has none for cells
def test_a_gradient_of_a_gradient_equals_autograds(model_and_batch):
    model, batch = model_and_batch

    def look_ahead(model):
        theta = dict(model.named_parameters())
        first = torch.autograd.grad(
            model.loss(batch).mean(), [*theta.values()], create_graph=True, materialize_grads=True
        )
        ahead = {name: p - 0.1 * g for (name, p), g in zip(theta.items(), first, strict=True)}
        functional_call(model, ahead, (batch,)).score.sum().backward()

    both_ways(model, look_ahead)


def test_each_examples_gradient_equals_a_plain_loops(model_and_batch):
    model, batch = model_and_batch
    model.language.requires_grad_(False)
    together = fisher_information(model, [batch])
    model.extended = True
    with patch.object(guard, "WIDEST", 0):
        torch.testing.assert_close(together, fisher_information(model, [batch]))


@pytest.mark.parametrize(
    "alter",
    [
        lambda m: m.location.match.visual[4].register_forward_hook(lambda _, __, y: -y),
        lambda m: m.subject.match.phrase.register_forward_pre_hook(lambda _, x: -x[0]),
        lambda m: m.relation.match.visual.append(torch.nn.Tanh()),
        lambda m: m.language.projection.__setitem__(2, torch.nn.GELU()),
        lambda m: setattr(m.language.module_weights, "bias", None),
        lambda m: setattr(m.subject.fuse_norm, "eps", 30),
        lambda m: m.location.match.visual[1].train(),
        lambda m: setattr(m.subject.fuse.weight, "data", -m.subject.fuse.weight.data),
        lambda m: setattr(
            m.language.embedding, "forward", lambda t: m.language.embedding.weight[-t]
        ),
    ],
)
def test_a_users_change_to_a_layer_takes_effect(model_and_batch, alter):
    model, batch = model_and_batch
    before = model.eval()(batch).score
    alter(model)
    assert not torch.allclose(model(batch).score, before)


def test_a_patched_class_takes_effect_in_old_and_new_models(model_and_batch, monkeypatch):
    model, batch = model_and_batch
    monkeypatch.setattr(type(model.location), "forward", lambda *_: 1 / 0)
    for each in (model, type(model)(model.shapes, model.settings).double()):
        with pytest.raises(ZeroDivisionError):
            each(batch)


def test_dropout_keeps_its_share_and_the_mean(model_and_batch):
    model, batch = model_and_batch
    tape = Tape(guard.ready_by_hand(model, batch).weights, True, True)
    mask = tape.mask("language.projection.0", (100, 1000), batch.attributes.numpy())
    assert [(mask == 0).mean(), mask.mean()] == pytest.approx([0.3, 1], abs=0.01)


def test_one_example_alone_trains_on_the_running_statistics(model_and_batch):
    model, batch = model_and_batch
    both_ways(model, lambda m: m(batch.one_example(0).positives()).score.sum().backward())


def test_features_can_get_a_gradient(model_and_batch):
    model, batch = model_and_batch
    batch.regions.high.requires_grad_()
    model.loss(batch).mean().backward()
    assert batch.regions.high.grad.any()


def test_a_step_leaves_nothing_for_the_garbage_collector(model_and_batch):
    model, batch = model_and_batch
    model.loss(batch).mean().backward()
    gc.collect()
    model.loss(batch).mean().backward()
    assert gc.collect() == 0
