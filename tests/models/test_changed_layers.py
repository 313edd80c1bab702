"""Whatever is done to a layer, the default model answers as the plain one does."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_hook
from torch.nn.utils import parametrize, prune
from torch.nn.utils.rnn import PackedSequence

import crec_lab
from crec_lab.regularizers import mas_importance

only_mattnet = pytest.mark.parametrize("backbone", ["mattnet"])


def bent(value):
    """Changes the first tensor of real numbers in it, in a way that no norm or softmax undoes."""
    if isinstance(value, PackedSequence):
        return value._replace(data=bent(value.data))
    if isinstance(value, tuple):
        changed = bent(value[0]), *value[1:]
        return value._make(changed) if hasattr(value, "_make") else changed
    return value + (3 * value).cos() if value.is_floating_point() else value.clamp(max=5)


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *inputs):
        return bent(self.inner(*inputs))


def wrap(model, name):
    parent, _, child = name.rpartition(".")
    model.get_submodule(parent).add_module(child, Wrapper(model.get_submodule(name)))


def patch(model, name):
    forward = model.get_submodule(name).forward
    model.get_submodule(name).forward = lambda *inputs: bent(forward(*inputs))


CHANGES = {
    "hook": lambda m, name: m.get_submodule(name).register_forward_hook(lambda _, __, y: bent(y)),
    "pre-hook": lambda m, name: m.get_submodule(name).register_forward_pre_hook(
        lambda _, x: bent(x)
    ),
    "wrapper": wrap,
    "own forward": patch,
}


@pytest.fixture
def both(benchmark, model_and_loader):
    fast, loader = model_and_loader
    plain = crec_lab.new_model(benchmark, backbone="mattnet-plain", width=8)
    plain.load_state_dict(fast.state_dict())
    return fast.eval(), plain.eval(), loader.load(benchmark.tasks[1].ids["train"][:6])


@only_mattnet
@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_change_to_any_layer_acts_as_in_the_plain_model(both, change):
    *models, batch = both
    before, noticed = models[0](batch).score, []
    names = [name for name, _ in models[0].named_modules() if name]
    for name in names:
        fast, plain = deepcopy(models)
        for model in (fast, plain):
            CHANGES[change](model, name)
        torch.testing.assert_close(fast(batch), plain(batch), rtol=1e-3, atol=1e-3, msg=name)
        noticed.append(not torch.allclose(fast(batch).score, before))
    assert sum(noticed) > 0.85 * len(names) > 60  # the attribute branch moves no score


@pytest.mark.parametrize("kind", ["forward", "full_backward", "full_backward_pre"])
@pytest.mark.filterwarnings("ignore")  # torch's, about layers whose inputs need no gradient
def test_a_hook_on_any_layer_is_called_in_both_backbones(model_and_loader, kind):
    model, loader = model_and_loader
    layers = {name: x for name, x in model.named_modules() if [*x.parameters(recurse=False)]}
    del layers["language.lstm.cells"]  # torch hooks no gradient of a packed sequence
    batch, called = loader.load(range(6)), set()
    for name, layer in layers.items():
        with getattr(layer, f"register_{kind}_hook")(lambda *_, name=name: called.add(name)):
            model.loss(batch).mean().backward()
    assert called == layers.keys()


OPTIONS = {
    "max_norm": lambda m: setattr(m.language.embedding, "max_norm", 0.5),
    "no bias": lambda m: setattr(m.subject.fuse, "bias", None),
    "eps": lambda m: setattr(m.subject.fuse_norm, "eps", 30),
    "pruned": lambda m: prune.l1_unstructured(m.subject.attention.hidden, "weight", 0.5),
    "parametrised": lambda m: parametrize.register_parametrization(
        m.subject.fuse, "weight", nn.Softplus()
    ),
    "another kind": lambda m: setattr(m.subject, "high_norm", nn.LayerNorm(36)),
    "appended": lambda m: m.relation.match.visual.append(nn.Softplus()),
    "lstm": lambda m: CHANGES["hook"](m, "language.lstm.cells"),
}


@only_mattnet
@pytest.mark.parametrize("option", OPTIONS)
def test_an_option_acts_on_scores_and_importances_as_in_the_plain_model(both, option):
    fast, plain, batch = both
    before = fast(batch).score
    for model in (fast, plain):
        OPTIONS[option](model)
    assert not torch.allclose(fast(batch).score, before)
    torch.testing.assert_close(fast(batch).score, plain(batch).score)
    importances = (mas_importance(model, [batch]) for model in (fast, plain))
    torch.testing.assert_close(*importances, rtol=1e-3, atol=1e-5)


@only_mattnet
def test_a_patched_class_and_a_global_hook_act_too(both, monkeypatch):
    fast, plain, batch = both
    with register_module_forward_hook(lambda x, _, y: bent(y) if type(x) is nn.Linear else None):
        torch.testing.assert_close(fast(batch).score, plain(batch).score, rtol=1e-3, atol=1e-3)
    monkeypatch.setattr(type(fast.subject.low_norm), "forward", lambda _, x: x)
    torch.testing.assert_close(fast(batch).score, plain(batch).score)


@only_mattnet
def test_an_untouched_model_encodes_each_region_once(both):
    fast, _, batch = both
    rows = []
    fast.location.encode.register_forward_hook(lambda _, __, y: rows.append(len(y)))
    with fast.location.register_forward_hook(lambda *_: None):
        fast(batch)
    fast(batch)
    assert rows == [18, len(batch.regions.low)] and rows[1] < 12


def test_statistics_that_are_not_tracked_stay(model_and_loader):
    model, loader = model_and_loader
    model.subject.fuse_norm.track_running_stats = False
    before = model.subject.fuse_norm.running_mean.clone()
    model(loader.load(range(9)))
    assert torch.equal(model.subject.fuse_norm.running_mean, before)
