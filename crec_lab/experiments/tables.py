"""Runs as tables."""

from collections.abc import Iterable

import pandas as pd

from crec_lab._support.errors import InputError
from crec_lab.models.backbone import MODULES
from crec_lab.runs.run import Run

METRICS = ["LA", "AA", "FWT", "BWT"]


def results_table(runs: Iterable[Run], definition: str = "paper") -> pd.DataFrame:
    """One row per run, with the metrics in percent and what they were measured on."""
    return pd.DataFrame(
        {
            "method": run.method,
            "seed": run.seed,
            **run.metrics(definition),
            "seconds": run.seconds,
            "steps": sum(stage["steps"] for stage in run.stages),
            "memory": max(stage["old_examples_read"] for stage in run.stages),
            **{f"w_{m}": w for m, w in zip(MODULES, run.stages[-1]["module_weights"], strict=True)},
            "dataset": run.data["name"],
            "tasks": len(run.tasks),
            "split": run.settings["split"],
            "backbone": run.settings["backbone"],
            "features": run.data["source"]["features"],
            "boxes": run.data["source"]["boxes"],
            "caveats": " ".join(run.data["caveats"]),
        }
        for run in runs
    )


def summary_table(runs: Iterable[Run], definition: str = "paper") -> pd.DataFrame:
    """One row per method: mean ± standard deviation over its seeds, as text."""
    runs = comparable(runs)
    by_method = results_table(runs, definition).groupby("method", sort=False)
    table = by_method[METRICS].agg(mean_and_spread)
    table["seeds"] = by_method.size()
    table["steps"] = by_method["steps"].mean().round().astype(int)
    table["seconds"] = by_method["seconds"].mean().round().astype(int)
    table.columns.name = short_provenance(runs[0])
    return table.rename_axis(index=None)


def mean_and_spread(values: pd.Series) -> str:
    if values.isna().all():
        return "-"
    return f"{values.mean():.1f}" + (f" ± {values.std():.1f}" if len(values) > 1 else "")


def comparable(runs: Run | Iterable[Run]) -> list[Run]:
    """The runs as a list, once it is clear that averaging them by method name means something."""
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if not runs:
        raise InputError("There are no runs to show. Pass the result of compare or load_runs.")
    if len({(run.data["fingerprint"], run.settings["split"]) for run in runs}) > 1:
        raise InputError(
            "These runs were measured on different data. Show one benchmark at a time."
        )
    first: dict[str, Run] = {}
    seen: dict[tuple[str, int], Run] = {}
    for run in runs:
        alike = first.setdefault(run.method, run)
        repeat = seen.setdefault((run.method, run.seed), run)
        if (alike.options, alike.settings) != (
            run.options,
            run.settings,
        ) or repeat.folder != run.folder:
            raise InputError(
                f"Different experiments are named {run.method!r}. Leave out all but one, "
                "or give each its own name with run(..., name=...)."
            )
    return list(seen.values())


def short_provenance(run: Run) -> str:
    features = run.data["source"]["features"]
    return f"{run.data['name']}, {'oracle labels' if features == 'labels' else features}"


def provenance(run: Run) -> list[str]:
    """What a result was measured on, and then its caveats."""
    source, settings = run.data["source"], run.settings
    return [
        f"{run.data['name']}, {len(run.tasks)} tasks, {settings['split']} split; "
        f"{settings['backbone']}; features: {source['features']}; {source['boxes']} boxes.",
        *run.data["caveats"],
    ]
