"""The linear backbone's features by hand, and the method against one solve on all the data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import crec_lab
from crec_lab import InputError
from crec_lab.extras import linear
from crec_lab.lab.views.report import write_report
from tests.extras.test_vision_backbones import encode_texts


def seeing(benchmark, **changes):
    return replace(crec_lab.load_benchmark(**benchmark.source | changes), encode_texts=encode_texts)


def one_solve(model, benchmark, ridge):
    """Ridge regression as ordinary least squares, with a row √ρ for each weight."""
    loader, rows, targets = crec_lab.Loader(benchmark, model), [], []
    for id in (id for task in benchmark.tasks for id in task.ids["train"]):
        batch, candidates = loader.candidate_batch([id])
        phi = model.features(batch).double().numpy()
        rows.append(phi - phi.mean(axis=0))
        targets.append(candidates == benchmark.targets[id])
    size = len(model.weight)
    x, y = np.vstack([*rows, ridge**0.5 * np.eye(size)]), np.concatenate([*targets, np.zeros(size)])
    return np.linalg.lstsq(x, y, rcond=None)[0]


@pytest.fixture(autouse=True)
def few_random_features(monkeypatch):
    monkeypatch.setattr(linear, "RANDOM_FEATURES", 16)


def test_any_order_and_a_stream_give_the_weights_of_one_solve(benchmark):
    runs = [
        crec_lab.run("closed-form", seeing(benchmark, order=o)) for o in ("given", "reversed", 1)
    ]
    runs.append(crec_lab.run("closed-form", seeing(benchmark), online=True, windows=4))
    expected = one_solve(runs[0].model(), seeing(benchmark), ridge=3)
    assert abs(expected).max() > 0.05
    for run in runs:
        assert run.model().weight.detach().numpy() == pytest.approx(expected, abs=1e-4)
    [row] = crec_lab.results_table(runs[:1]).itertuples()
    size = len(expected)
    assert (row.backbone, row.steps, row.memory, row.state_bytes) == (
        "linear",
        0,
        0,
        4 * size * (size + 1),
    )


def test_it_brings_its_backbone_into_a_comparison(benchmark):
    runs = crec_lab.compare(
        ["finetune", "er", "closed-form"], seeing(benchmark), epochs=1, width=4, workers=1
    )
    assert crec_lab.differences(runs).method.tolist() == ["er", "closed-form"]


def test_features_without_vectors_for_texts_are_refused_before_any_training(benchmark, steps):
    with pytest.raises(InputError, match="features of a vision-language model"):
        crec_lab.compare(["finetune", "closed-form"], benchmark, seeds=[77], workers=1)
    assert not steps


@pytest.mark.parametrize("method", ["joint", "ewc", "dmm"])
def test_other_methods_train_the_same_model_by_gradients(benchmark, method):
    data = seeing(benchmark)
    run = crec_lab.run(method, data, backbone="linear", epochs=15, learning_rate=0.03)
    assert (
        crec_lab.evaluate(run.model(), data, "train").mean()
        > 10 + crec_lab.evaluate(run.model(0), data, "train").mean()
    )


def test_a_pair_has_the_same_features_in_any_batch(benchmark):
    data = seeing(benchmark)
    loader = crec_lab.Loader(data, model := crec_lab.new_model(data, backbone="linear"))
    ids = data.tasks[0].ids["train"][:9]
    training, everyone = loader.load(ids), loader.load(ids, all_candidates=True)
    right = model.features(training)[: len(ids)]
    torch.testing.assert_close(model.features(training.positives()), right)
    for at, place in enumerate(everyone.target_place):
        torch.testing.assert_close(
            model.features(everyone)[everyone.pairs.expression == at][place], right[at]
        )


def test_rivals_and_orders_of_a_left_and_a_right_box(tiny):
    data = replace(tiny, encode_texts=lambda texts: np.ones((len(texts), 2)))
    loader = crec_lab.Loader(data, crec_lab.new_model(data, backbone="linear"))
    batch, _ = loader.candidate_batch([0])
    assert batch.rivals.is_peer.sum(dim=1).tolist() == [1, 1]
    assert batch.rivals.location[:, 0].equal(batch.regions.location.flip(0))
    assert not batch.rivals.location[:, 1:].any()
    # Each box counts as 0.992 of a large rival, which is 1 − 1 / (1 + 0.3⁻⁴), and e^−1.984 = 0.138.
    first_and_last = linear.orders(batch, linear.largeness(batch)[1])[:, [0, 4]].flatten()
    assert first_and_last.tolist() == pytest.approx([1, 0.138, 0.138, 1], abs=0.001)


def test_a_report_sets_it_beside_the_methods_of_another_backbone(benchmark, tmp_path):
    methods, quick = ["finetune", "closed-form"], {"epochs": 1, "width": 4, "workers": 1}
    write_report(crec_lab.compare(methods, seeing(benchmark), **quick), tmp_path)
    table = pd.read_csv(tmp_path / "differences.csv")
    assert set(table.method) == {"closed-form"}
    assert table.experiment.str.endswith("MAttNet").all()
