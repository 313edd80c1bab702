"""How long each view of each explorer takes to answer a control."""

import itertools
from typing import Any

import crec_lab
from benchmarks.timing import report, take_turns
from crec_lab.lab.views.explorers.explorer import Explorer

# For each explorer: the view to set up, the control to move, and the values to alternate.
MOVES: dict[str, list[tuple[dict[str, Any], str, list[Any]]]] = {
    "tasks": [({}, "task of person", [2, 1]), ({"view": "Images"}, "page", [2, 3])],
    "forgetting": [
        ({}, "quantity", [2, "AA"]),
        ({"quantity": "matrix"}, "method", ["dmm", "mas"]),
    ],
    "grounding": [
        ({"view": "Task by task"}, "page", [2, 3]),
        ({"view": "One task at a time"}, "after_task", [2, 3]),
        ({"view": "Why"}, "after_task", [4, 5]),
        ({"view": "Task by task"}, "expression", ["left person", "red dog"]),
    ],
    "buffer": [
        ({"view": view, "rule": "m-em"}, "capacity", [80, 160])
        for view in ("stored", "quotas", "scores", "coverage")
    ],
    "importance": [
        ({"view": view}, "after_task", [2, 1]) for view in ("movement", "layers", "module weights")
    ],
}


def explorers(data: str | None) -> None:
    benchmark = crec_lab.load_benchmark(data)
    runs = crec_lab.compare(benchmark=benchmark, progress=False)
    for name, moves in MOVES.items():
        explorer = getattr(crec_lab, f"explore_{name}")(benchmark if name == "tasks" else runs)
        times = {
            f"{view.get('view', '')} {control}".strip(): _time(explorer, view, control, values)
            for view, control, values in moves
        }
        detail = ", ".join(f"{what} {time:.0f}" for what, time in times.items())
        report(f"The {name} explorer's slowest control", f"{max(times.values()):.0f} ms", detail)


def _time(explorer: Explorer, view: dict[str, Any], control: str, values: list[Any]) -> float:
    for name, value in view.items():
        explorer.controls[name].value = value
    turns = itertools.cycle(values)
    return (
        1000 * take_turns([lambda: setattr(explorer.controls[control], "value", next(turns))], 5)[0]
    )
