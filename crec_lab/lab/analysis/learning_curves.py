"""A run's accuracies or metrics from task to task."""

import numpy as np

from crec_lab.lab.runs.run import Run
from crec_lab.metrics import average_accuracy, backward_transfer, forward_transfer

Quantity = str | int  # a metric, or a task's number


def curve(
    run: Run, quantity: Quantity, within_tasks: bool = False, numbered_as: Run | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Tasks trained, and the quantity at each of those points.

    A task's number is that in the run `numbered_as`, which may have the tasks in another order.
    """
    accuracy, trained = run.accuracy, np.arange(len(run.tasks) + 1)
    if run.joint:  # the same model stands for every stage
        accuracy = np.tile(accuracy[-1], (len(trained), 1))
    elif within_tasks:
        trained = np.array([probe["position"] for probe in run.history])
        accuracy = np.array([probe["accuracy"] for probe in run.history])
    if quantity == "LA":
        return trained, np.average(accuracy, axis=1, weights=run.sizes)
    if quantity == "AA":
        return trained[1:], average_accuracy(accuracy[1:])
    if quantity == "FWT":
        return trained[1:], forward_transfer(accuracy[1:], accuracy[0])
    if quantity == "BWT":
        return trained[1:], backward_transfer(accuracy[1:])
    return trained, accuracy[:, run.tasks.index((numbered_as or run).tasks[int(quantity) - 1])]
