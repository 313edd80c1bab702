"""The paper's four metrics, and two for online streams.

`accuracy[i][j]` is the accuracy on task j after training task i, both counted from 0, and
`untrained[j]` that of the randomly initialised model. NaN marks what is undefined.
"""

import numpy as np
from numpy.typing import ArrayLike

from crec_lab.errors import require_choice

METRICS = ["LA", "AA", "FWT", "BWT"]
ONLINE_METRICS = ["anytime", "worst_old"]


def last_accuracy(accuracy: ArrayLike, sizes: ArrayLike) -> float:
    """LA pools the expressions of all tasks, so a large task counts for more."""
    return float(np.average(np.asarray(accuracy)[-1], weights=np.asarray(sizes)))


def average_accuracy(accuracy: ArrayLike) -> np.ndarray:
    """Eq. 8, after each task: the mean over the tasks learned so far."""
    return np.array([_mean(row[: i + 1]) for i, row in enumerate(np.asarray(accuracy))])


def forward_transfer(accuracy: ArrayLike, untrained: ArrayLike) -> np.ndarray:
    """Eq. 9, after each task: the gain on the tasks still to come."""
    gain = np.asarray(accuracy) - np.asarray(untrained)
    return np.array([_mean(row[i + 1 :]) for i, row in enumerate(gain)])


def backward_transfer(accuracy: ArrayLike) -> np.ndarray:
    """Eq. 10, after each task: the change on earlier tasks since each was learned."""
    change = np.asarray(accuracy) - np.diagonal(np.asarray(accuracy))
    return np.array([_mean(row[:i]) for i, row in enumerate(change)])


def summarize(
    accuracy: ArrayLike, untrained: ArrayLike, sizes: ArrayLike, definition: str = "paper"
) -> dict[str, float]:
    """LA, AA, FWT and BWT.

    The paper averages the last three over the steps. "gem" (Lopez-Paz and Ranzato, 2017) takes
    AA and BWT at the last step, and FWT on each task just before it is learned.
    """
    require_choice("definition", definition, ("paper", "gem"))
    average, backward = average_accuracy(accuracy), backward_transfer(accuracy)
    if definition == "gem":
        just_before = np.diagonal(np.asarray(accuracy) - np.asarray(untrained), offset=1)
        steps = {"AA": average[-1:], "FWT": just_before, "BWT": backward[-1:]}
    else:
        steps = {
            "AA": average,
            "FWT": forward_transfer(accuracy, untrained)[:-1],
            "BWT": backward[1:],
        }
    return {"LA": last_accuracy(accuracy, sizes)} | {name: _mean(steps[name]) for name in steps}


def anytime_accuracy(probes: ArrayLike, examples: ArrayLike, sizes: ArrayLike) -> float:
    """The mean of LA over a stream. `probes[k][j]` is task j's accuracy after `examples[k]`."""
    pooled = np.average(np.asarray(probes), axis=1, weights=np.asarray(sizes))
    between_probes = (pooled[:-1] + pooled[1:]) / 2
    return float(np.average(between_probes, weights=np.diff(examples)))


def worst_old_accuracy(probes: ArrayLike, tasks_trained: ArrayLike) -> float:
    """min-ACC (De Lange et al., 2023): the mean over old tasks of their lowest since they ended."""
    old_tasks, trained = np.asarray(probes).T[:-1], np.asarray(tasks_trained)
    return _mean(np.array([task[trained >= j + 1].min() for j, task in enumerate(old_tasks)]))


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else float("nan")
