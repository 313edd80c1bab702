"""Each public function gives its usual result under PyTorch's modes and wrappers, or refuses."""

from contextlib import contextmanager
from functools import partial

import pytest
import torch
from torch import nn

import crec_lab
from crec_lab import InputError, buffer, course, regularizers
from tests.support import assert_identical

MODES = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": partial(torch.autocast, "cpu"),
}


def with_lora(model):
    peft = pytest.importorskip("peft")
    return peft.get_peft_model(model, peft.LoraConfig(target_modules=["fuse"]))


WRAPPERS = {
    "compile": partial(torch.compile, backend="eager"),
    "DataParallel": nn.DataParallel,
    "AveragedModel": torch.optim.swa_utils.AveragedModel,
    "peft": with_lora,
}


def results(model, benchmark):
    torch.manual_seed(0)
    batches = list(crec_lab.Loader(benchmark, model).batches(range(5)))
    importance = regularizers.mas_importance(model, batches)
    return [
        importance,
        regularizers.fisher_information(model, batches),
        regularizers.module_shares(model, importance),
        regularizers.weigh_by_module(model, importance),
        buffer.assess(model, batches),
        course.gradients(model, batches, "loss"),
        course.by_module(model, importance),
        crec_lab.evaluate(model, benchmark),
        crec_lab.answers_table(model, benchmark).scores.tolist(),
    ]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("backbone", ["mattnet", "mattnet-plain"])
def test_a_mode_changes_no_result(tiny, backbone, mode):
    expected = results(crec_lab.new_model(tiny, width=4, backbone=backbone), tiny)
    with MODES[mode]():
        found = results(crec_lab.new_model(tiny, width=4, backbone=backbone), tiny)
    assert expected[0].sum() > 0
    assert_identical(found, expected)


@contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("mode", [*MODES.values(), doubles])
def test_a_mode_changes_no_run(tiny, mode):
    with mode():
        run = crec_lab.run("dmm", tiny, width=4, epochs=1, reuse=False)
        assert not run.model().attribute_weights.is_inference()
    usual = crec_lab.run("dmm", tiny, width=4, epochs=1, reuse=False)
    assert_identical(run.checkpoint(), usual.checkpoint())


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_changes_no_result(tiny, wrapper):
    model = crec_lab.new_model(tiny, width=4)
    wrapped = WRAPPERS[wrapper](model)
    assert_identical(results(wrapped, tiny), results(model, tiny))
    with pytest.raises(InputError, match="needs a Backbone"):
        crec_lab.module_state(wrapped, "language")


class Negated(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, batch):
        return crec_lab.Output(-self.model(batch).score)


@pytest.mark.parametrize(
    "make", [Negated, lambda _: nn.Linear(5, 1), lambda model: nn.Sequential(model, nn.Tanh())]
)
def test_any_other_module_is_refused(tiny, make):
    model = make(crec_lab.new_model(tiny, width=4))
    for use in (
        partial(crec_lab.Loader, tiny, model),
        partial(crec_lab.evaluate, model, tiny),
        partial(crec_lab.answers_table, model, tiny),
        partial(crec_lab.module_state, model, "subject"),
        partial(buffer.assess, model, []),
        partial(regularizers.mas_importance, model, []),
        partial(regularizers.fisher_information, model, []),
        partial(regularizers.weigh_by_module, model, torch.ones(1)),
    ):
        with pytest.raises(InputError, match="Backbone"):
            use()


def test_gradients_come_in_the_examples_order(benchmark):
    model = crec_lab.new_model(benchmark, width=4).eval()
    batch = crec_lab.Loader(benchmark, model).load(range(12))
    lengths = batch.positives().tokens.count_nonzero(dim=1).tolist()
    assert lengths != sorted(lengths)
    [matrix] = course.gradients(model, [batch], "score")
    for row, score in zip(matrix, model(batch.positives()).score, strict=True):
        own = torch.autograd.grad(score, [*model.parameters()], None, True, materialize_grads=True)
        torch.testing.assert_close(row, torch.cat([part.flatten() for part in own]))
