import math

import numpy as np
import pytest

from crec_lab import metrics

ACCURACY = [[80, 40, 30], [60, 70, 45], [50, 62, 90]]
UNTRAINED, SIZES = [20, 25, 10], [200, 100, 100]


def test_worked_example_step_by_step():
    nan = math.nan
    np.testing.assert_allclose(metrics.average_accuracy(ACCURACY), [80, 65, 202 / 3])
    np.testing.assert_allclose(metrics.forward_transfer(ACCURACY, UNTRAINED), [17.5, 35, nan])
    np.testing.assert_allclose(metrics.backward_transfer(ACCURACY), [nan, -20, -19])


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("paper", {"LA": 63, "AA": 70.78, "FWT": 26.25, "BWT": -19.5}),
        ("gem", {"LA": 63, "AA": 67.33, "FWT": 25, "BWT": -19}),
    ],
)
def test_worked_example_as_reported(definition, expected):
    found = metrics.summarize(ACCURACY, UNTRAINED, SIZES, definition)
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("definition", ["paper", "gem"])
def test_one_task_has_no_transfer(definition):
    found = metrics.summarize([[70]], [20], [10], definition)
    assert (found["LA"], found["AA"]) == (70, 70)
    assert math.isnan(found["FWT"]) and math.isnan(found["BWT"])


@pytest.mark.parametrize("seed", range(10))
def test_a_constant_gain_moves_all_but_backward_transfer(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 8)
    accuracy, untrained, sizes = (
        rng.uniform(0, 90, (n, n)),
        rng.uniform(0, 30, n),
        rng.integers(1, 99, n),
    )
    before = metrics.summarize(accuracy, untrained, sizes)
    after = metrics.summarize(accuracy + 7, untrained, sizes)
    assert [after[name] - before[name] for name in before] == pytest.approx([7, 7, 7, 0])
    assert accuracy[-1].min() <= before["LA"] <= accuracy[-1].max()


def test_the_online_metrics_by_hand():
    probes = [[0, 0, 0], [80, 20, 0], [50, 40, 0], [60, 90, 30], [70, 60, 90]]
    # Pooled 2:1:1, LA is 0, 45, 35, 60 and 72.5.
    anytime = (40 * 22.5 + 10 * 40 + 20 * 47.5 + 30 * 66.25) / 100
    assert metrics.anytime_accuracy(probes, [0, 40, 50, 70, 100], [2, 1, 1]) == pytest.approx(
        anytime
    )
    assert metrics.worst_old_accuracy(probes, [0, 1, 1.3, 2, 3]) == (50 + 60) / 2
