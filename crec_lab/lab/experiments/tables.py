"""Runs as tables."""

from collections.abc import Iterable

import pandas as pd
from tqdm import tqdm

from crec_lab.lab.runs.names import comparable, orders_apart, settings_apart, varied_options
from crec_lab.lab.runs.provenance import own_caveats, training_caveats
from crec_lab.lab.runs.run import Run
from crec_lab.metrics import METRICS, ONLINE_METRICS
from crec_lab.models.backbone import MODULES


def results_table(runs: Iterable[Run], definition: str = "paper") -> pd.DataFrame:
    """Returns a DataFrame with a row for each of the `runs`: its metrics in percent, and its data.

    Each option that differs between the runs gets a column too.
    `definition` is "paper", or "gem" for the metrics of Lopez-Paz and Ranzato (2017).
    """
    runs = orders_apart(settings_apart(list(runs), shown=["backbone", "features"]))
    table = pd.DataFrame(
        {
            "method": run.method,
            "seed": run.seed,
            **{name: metrics[name] for name in METRICS},
            "seconds": run.seconds,
            "steps": sum(stage["steps"] for stage in run.stages),
            "memory": max(stage["examples_kept"] for stage in run.stages),
            **_module_weights(run),
            "dataset": run.data["name"],
            "tasks": len(run.tasks),
            "split": run.settings["split"],
            "backbone": run.settings["backbone"],
            "features": run.data["source"]["features"],
            "boxes": run.data["source"]["boxes"],
            "caveats": " ".join([*run.data["caveats"], *own_caveats(run)]),
            "LA_task_known": run.pooled("task_known"),
            "wrong_kind": run.pooled("wrong_kind"),
            "state_bytes": max(stage["bytes"] for stage in run.stages),
            "online": run.online,
            **{name: metrics.get(name, float("nan")) for name in ONLINE_METRICS},
            "LA_macro": metrics["LA_macro"],
            **({"val_LA": run.val_accuracy} if any(other.tuned for other in runs) else {}),
        }
        for run, metrics in ((run, run.metrics(definition)) for run in runs)
    )
    for name in dict.fromkeys([*varied_options(runs), *(k for run in runs for k in run.tuned)]):
        values = [(run.settings | run.options).get(name) for run in runs]
        table[f"option_{name}" if name in table else name] = values
    return table


def summary_table(runs: Iterable[Run], definition: str = "paper") -> pd.DataFrame:
    """Returns a DataFrame with a row for each method among the `runs`.

    A metric's cell is text: the mean ± the standard deviation over the seeds, in percent.
    `definition` is as in `results_table`.
    """
    runs = comparable(runs)
    by_method = results_table(runs, definition).groupby("method", sort=False)
    metrics = ["LA", "LA_macro", *METRICS[1:]] + (
        ONLINE_METRICS if any(run.online for run in runs) else []
    )
    table = by_method[metrics].agg(mean_and_spread)
    table["seeds"] = by_method.size()
    table["steps"] = by_method["steps"].mean().round().astype(int)
    table["seconds"] = by_method["seconds"].mean().round().astype(int)
    table["state"] = by_method["state_bytes"].mean().map(in_bytes)
    if caveats := training_caveats(runs):
        table["caveats"] = [caveats.get(method, "") for method in table.index]
    if edges := {run.method: run.tuned_to_edge for run in runs if run.tuned_to_edge}:
        table["best was"] = [f"the {edges[m]} tried" if m in edges else "" for m in table.index]
    spread = "; ± is the SD over seeds" if table["seeds"].max() > 1 else ""
    table.columns.name = short_provenance(runs) + spread
    return table.rename_axis(index=None)


def differences_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The result of `differences` for one order of the tasks, with a column for each baseline."""
    cells = table.assign(text=[*map(interval_as_text, table.itertuples())])
    wide = cells.pivot_table("text", "method", "baseline", "first", fill_value="", sort=False)
    return wide.add_prefix(f"{table.columns.name} against ").rename_axis(index=None, columns=None)


def interval_as_text(row: pd.Series) -> str:
    return f"{row.difference:+z.1f} ({row.low:+.1f} to {row.high:+.1f})"


def mean_and_spread(values: pd.Series) -> str:
    if values.isna().all():
        return "-"
    return f"{values.mean():.1f}" + (f" ± {values.std():.1f}" if len(values) > 1 else "")


def in_bytes(size: float) -> str:
    return "" if pd.isna(size) else tqdm.format_sizeof(size, "B") if size else "0"


def short_provenance(runs: list[Run]) -> str:
    features = dict.fromkeys(run.data["source"]["features"] for run in runs)
    names = ("oracle labels" if name == "labels" else name for name in features)
    return ", ".join([runs[0].data["name"], *names])


def _module_weights(run: Run) -> dict[str, float]:
    weights = run.stages[-1]["module_weights"] or [float("nan")] * len(MODULES)
    return {f"w_{module}": weight for module, weight in zip(MODULES, weights, strict=True)}
