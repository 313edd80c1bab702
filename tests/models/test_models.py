import pytest
import torch

import crec_lab
from crec_lab import MAttNet, evaluation
from crec_lab.config import Settings
from crec_lab.models.backbone import MODULES, Shapes
from crec_lab.models.layers import BatchNorm
from tests.support import QUICK

only_mattnet = pytest.mark.parametrize("backbone", ["mattnet"])


def plain_copy(benchmark, model):
    plain = MAttNet(Shapes.of(benchmark), Settings(width=8))
    plain.load_state_dict(model.state_dict())
    return plain.eval()


@only_mattnet
def test_scores_loss_and_gradients_equal_the_plain_models(benchmark, model_and_loader):
    model, loader = model_and_loader
    plain, batch = (
        plain_copy(benchmark, model),
        loader.load(benchmark.tasks[1].ids["train"]),
    )
    model.eval()
    torch.testing.assert_close(model(batch), plain(batch))
    losses = model.loss(batch).mean(), plain.loss(batch).mean()
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    for name, parameter in plain.named_parameters():
        torch.testing.assert_close(model.get_parameter(name).grad, parameter.grad, msg=name)


@only_mattnet
def test_evaluation_equals_the_plain_model_one_expression_at_a_time(
    benchmark, model_and_loader, monkeypatch
):
    model, loader = model_and_loader
    plain, ids, expected = plain_copy(benchmark, model), benchmark.tasks[0].ids["test"][::-1], []
    for id in ids:
        batch, candidates = loader.candidate_batch([id])
        expected.append(candidates[plain(batch).score.argmax()])
    monkeypatch.setattr(evaluation, "PAIRS_AT_ONCE", 50)
    assert evaluation.predict(model, benchmark, ids).choice.tolist() == expected


def test_the_modules_have_the_papers_parameter_counts():
    model = MAttNet(Shapes(100, 1024, 2048, [1.0] * 50), Settings(width=512))
    groups = model.parameter_groups()
    counts = [sum(model.get_parameter(name).numel() for name in groups[m]) for m in MODULES]
    assert counts == [5_281_331, 1_070_622, 2_108_421]


def test_a_score_does_not_depend_on_the_rest_of_the_batch(benchmark, model_and_loader):
    model, loader = model_and_loader
    ids = benchmark.tasks[0].ids["test"][:12]
    with torch.no_grad():
        alone = [model.eval()(loader.candidate_batch([id])[0]).score for id in ids]
        torch.testing.assert_close(model(loader.candidate_batch(ids)[0]).score, torch.cat(alone))


def test_a_batch_of_one_trains(model_and_loader):
    model, loader = model_and_loader
    model.task_progress = 0.9
    model.loss(loader.load([0])).mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_in_bfloat16_every_parameter_gets_a_gradient(benchmark, backbone):
    class Checked(crec_lab.Joint):
        def end_task(self, task):
            self.complete = all(p.grad is not None for p in self.model.parameters())

    run = crec_lab.run(Checked, benchmark, backbone=backbone, precision="bfloat16", **QUICK)
    assert run.checkpoint()["method"]["complete"]


@pytest.mark.parametrize("momentum", [0.1, 0.7, None])
def test_batch_norm_is_torchs_over_the_rows(momentum):
    ours, torchs = (
        kind(3, eps=0.5, momentum=momentum) for kind in (BatchNorm, torch.nn.BatchNorm1d)
    )
    for x in torch.randn(2, 4, 5, 3) + 2:
        torch.testing.assert_close(ours(x).flatten(0, 1), torchs(x.flatten(0, 1)))
    torch.testing.assert_close(ours.state_dict(), torchs.state_dict())
    torch.testing.assert_close(ours(x[0, :1]), torchs.eval()(x[0, :1]))


def test_the_plain_model_trains_from_the_fast_ones_start(benchmark, runs):
    plain = crec_lab.run("dmm", benchmark, backbone=MAttNet, importance_samples=4, **QUICK)
    assert plain.settings["backbone"] == "mattnet-plain" and type(plain.model()) is MAttNet
    torch.testing.assert_close(plain.model(0).state_dict(), runs[2].model(0).state_dict())
    assert plain.history[-1]["loss"] is not None and plain.checkpoint()["method"]["stiffness"].any()


def test_the_attribute_loss_is_a_mean_over_the_labelled_examples(benchmark, model_and_loader):
    model, loader = model_and_loader
    batch = loader.load(benchmark.tasks[1].ids["train"])
    output, labelled = model(batch), batch.attributes.any(dim=1)
    assert 0 < labelled.sum() < len(labelled)
    logits = output.attribute_logits[: len(labelled)][labelled]
    expected = torch.nn.BCEWithLogitsLoss(model.attribute_weights)(
        logits, batch.attributes[labelled]
    )
    torch.testing.assert_close(model.attribute_loss(output, batch).mean(), expected)
