"""Which module forgets? Put one back as it was, and see how much of the task returns."""

import pandas as pd
from torch import Tensor

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError
from crec_lab.evaluation import predict
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.models.backbone import MODULES, owner_of

PARTS = (*MODULES, "language")


def transplants(run: Run, *, benchmark: Benchmark | None = None) -> pd.DataFrame:
    """Finds the module that forgets, by putting each back as it was just after a task.

    Args:
        run: a run whose backbone has modules.
        benchmark: needed only if the run's data has moved.

    Returns:
        A DataFrame of the final model's accuracies in percent, with a column for each task and a
        row for each part that was put back.
    """
    if not isinstance(run, Run):
        raise InputError("transplants takes one run. Choose one from the list.")
    if run.joint:
        raise InputError(f"{run.method} trains only once, so it has no earlier module to put back.")
    final = run.checkpoint()["model"]
    if not any(part_of(name) in MODULES for name in final):
        raise InputError(
            f"The backbone of {run.method} has no modules named subject, location or relation, "
            "so there is nothing to transplant. Use a run with MAttNet."
        )
    benchmark, columns = benchmark_of(run, benchmark), []
    model = run.model(-1, benchmark)
    for stage, task in enumerate(benchmark.tasks, start=1):
        then, column = run.checkpoint(stage)["model"], [run.accuracy[-1, stage - 1]]
        for part in PARTS:
            model.load_state_dict(final | only(part, then), strict=False)
            correct = predict(model, benchmark, task.ids[run.settings["split"]]).correct
            column.append(100 * correct.mean())
        columns.append([*column, run.accuracy[stage, stage - 1]])
    return pd.DataFrame(columns, index=run.tasks, columns=["nothing", *PARTS, "all"]).T


def part_of(name: str) -> str:
    """All that the three modules share counts as language, CM-Att-Erase's image token too."""
    return owner_of(name).replace("shared", "language")


def only(part: str, state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in state.items() if part_of(name) == part}
