from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import tensor

import crec_lab
from crec_lab.batching.loader import Loader
from crec_lab.evaluation import predict
from crec_lab.extras.bags import appearance, bag_of_words
from crec_lab.extras.lexicon import whitened
from tests.support import QUICK


@pytest.fixture(scope="module")
def run(benchmark):
    return crec_lab.run("lexicon", benchmark, **QUICK)


def test_a_bag_counts_all_words_then_the_first_three_then_one():
    batch = SimpleNamespace(tokens=tensor([[2, 3, 2, 1], [3, 0, 0, 0]]))
    x = bag_of_words(batch.tokens, 4)
    assert x.tolist() == [[0, 1, 2, 1, 0, 0, 2, 1, 1], [0, 0, 0, 1, 0, 0, 0, 1, 1]]


def test_wide_features_are_averaged_over_their_cells():
    def of(channels):
        cells = torch.arange(4.0)[None, :, None].expand(1, 4, channels)
        return appearance(SimpleNamespace(regions=SimpleNamespace(low=cells, high=cells)))

    assert of(1).tolist() == [[0, 0, 1, 1, 2, 2, 3, 3]]
    assert of(200).tolist() == [[1.5] * 400]


def test_the_regression_on_two_examples():
    """One word, said of the look 4 and not of the look 0."""
    x, y = tensor([[1.0, 1], [0, 1]]), tensor([[4.0], [0]])
    a, b, c = (total.double() for total in (x.T @ x, x.T @ y, y.T @ y))
    meanings, mean, whitening = whitened(crec_lab.Lexicon().regress(a, b), a, b, c)
    # [[2, 1], [1, 3]] W = [4, 4] gives W = [1.6, 0.8]. The mean is 2 and the variance 4.
    assert mean.item() == 2 and abs(whitening.item()) == pytest.approx(4.4**-0.5)
    assert (meanings / whitening).flatten().tolist() == pytest.approx([1.6, 0.8 - 2])


def test_task_after_task_equals_least_squares_on_all_tasks_at_once(benchmark, run):
    ids = [id for task in benchmark.tasks for id in task.ids["train"]]
    batch = Loader(benchmark, run.model()).load(ids).positives()
    x = bag_of_words(batch.tokens, len(benchmark.vocabulary.words)).double().numpy()
    y = appearance(batch).double().numpy()
    prior = run.options["ridge"] ** 0.5 * np.eye(x.shape[1])
    padded = np.vstack([y, np.zeros((len(prior), y.shape[1]))])
    expected = x @ np.linalg.lstsq(np.vstack([x, prior]), padded, rcond=None)[0] - y.mean(axis=0)
    state = run.checkpoint()["method"]
    found = x @ state["meanings"].numpy()
    np.testing.assert_allclose(found, expected @ state["whitening"].numpy(), atol=2e-3)


def test_the_term_counts_in_training_and_in_the_saved_model(benchmark, run):
    saved = run.checkpoint()
    assert predict(run.model(), benchmark, saved["ids"]).choice.tolist() == saved["choice"].tolist()
    without = crec_lab.run("lexicon", benchmark, lexicon_weight=0, **QUICK)
    assert run.metrics()["LA"] > without.metrics()["LA"] + 10
    assert run.history[1]["loss"] != without.history[1]["loss"]
    assert crec_lab.results_table([run]).memory.item() == 0


def test_with_its_parts_off_it_is_finetuning(benchmark, runs):
    off = crec_lab.run("lexicon", benchmark, lexicon_weight=0, step_back=0, **QUICK)
    assert off.accuracy.tolist() == runs[2].accuracy.tolist()


def test_the_reasons_for_a_pick_include_the_term(benchmark, run):
    example = int(run.checkpoint()["ids"][0])
    batch, _ = Loader(benchmark, run.model()).candidate_batch([example])
    with torch.no_grad():
        best = run.model()(batch).score.sort(descending=True).values[:5]
    bars = crec_lab.plot_reasons(run, example).axes[1].containers
    assert [bar.get_label() for bar in bars] == ["subject", "location", "relation", "added"]
    assert np.sum([bar.datavalues for bar in bars], axis=0) == pytest.approx(best, abs=1e-5)
