"""Chooses among saved runs, and among their stages."""

from collections.abc import Iterable

from crec_lab.errors import InputError, require_choice
from crec_lab.lab.runs.names import comparable
from crec_lab.lab.runs.run import Run


def one_seed(runs: Run | Iterable[Run], seed: int | None) -> dict[str, Run]:
    """The runs of that seed, by method. The default is the seed that most methods have."""
    runs = comparable(runs)
    seeds = sorted(run.seed for run in runs)
    seed = max(seeds, key=seeds.count) if seed is None else seed
    require_choice("seed", str(seed), [str(known) for known in dict.fromkeys(seeds)])
    return {run.method: run for run in runs if run.seed == seed}


def remembers_nothing(run: Run) -> bool:
    """Whether the run's method is finetuning, under any name."""
    return "Finetune" in run.code["lab_classes"] and run.code["method"] not in run.code["sources"]


def is_control(run: Run) -> bool:
    """Whether the run's method does not go on learning from task to task."""
    return bool({"FirstTask", "Frozen", "Joint"} & set(run.code["lab_classes"]))


def teaching_order(runs: dict[str, Run]) -> list[str]:
    """The method that forgets, then DMM, the others from best to worst, and the controls last."""

    def place(name: str) -> tuple[float, ...]:
        run, la = runs[name], runs[name].metrics()["LA"]
        return run.joint, is_control(run), not remembers_nothing(run), run.name != "dmm", -la

    return sorted(runs, key=place)


def require_stage(run: Run, after_task: int) -> int:
    """Counts negative numbers from the end."""
    last = len(run.stages) - 1
    stage = after_task + last + 1 if after_task < 0 else after_task
    if not 1 <= stage <= last:
        raise InputError(f"{run.method} has checkpoints after tasks 1 to {last}, not {after_task}.")
    return stage
