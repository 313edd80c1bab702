"""The results that the lab recorded beforehand, and those of the paper."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.errors import InputError, require_choice
from crec_lab.lab.experiments.reports.published import published_results
from crec_lab.lab.support.places import bundled
from crec_lab.lab.views.figures.difference_plots import FILLED, MEANINGS, draw_intervals, explained
from crec_lab.lab.views.palette import look_of
from crec_lab.lab.views.style import styled


class Stream(NamedTuple):
    title: str  # it says whether the model sees pixels
    grid: str = ""
    experiment: str = ""
    order: str = ""


MEASURED = ("scenes", "streams", "labels", "online", "photographs")
OWL_VIT = "MAttNet (features=owlvit-base-patch32)"
NO_SPREAD = "It gives no spread, so its rows have a cross and no interval."
ON_PHOTOGRAPHS = {
    "blind": ("with no pixels and no labels", "MAttNet (features=blind)", ""),
    "OWL-ViT": ("people first, with pixels (OWL-ViT)", OWL_VIT, "person first"),
    "OWL-ViT, people last": ("people last, with pixels (OWL-ViT)", OWL_VIT, "person last"),
    "aligned": ("with pixels (OWL-ViT and its match)", "aligned", ""),
    "adapter": ("with pixels (OWL-ViT and adapters)", "adapter", ""),
}
STREAMS = {
    "paper": Stream("The paper: all of CRefCOCO, with pixels (Mask R-CNN)"),
    "scenes": Stream("The scenes, with pixels", "scenes", "scenes, 5 tasks, MAttNet"),
    "languages": Stream("Three languages, with pixels", "streams", "scenes, 3 languages, MAttNet"),
    "clues": Stream("Four kinds of clue, with pixels", "streams", "scenes, 4 clues, MAttNet"),
    "online": Stream("The scenes online, with pixels", "online", "scenes, 5 tasks online, MAttNet"),
    "CRefCOCO": Stream(
        "All of CRefCOCO, with labels and no pixels", "labels", "CRefCOCO, 5 tasks, MAttNet"
    ),
} | {
    f"{data}, {name}": Stream(
        f"A tenth of {data}, {title}", "photographs", f"{data}, 5 tasks, {model}", order
    )
    for data in ("CRefCOCO", "CRefCOCO+")
    for name, (title, model, order) in ON_PHOTOGRAPHS.items()
}


def measured(name: str) -> pd.DataFrame:
    """Returns the lab's recorded results as a DataFrame, with a row for each run.

    `name` is their grid: "scenes", "streams", "labels", "online" or "photographs". "penalties"
    gives the experiment of notebook 9.
    """
    require_choice("measurement", name, (*MEASURED, "penalties"))
    return _read(name)


def recorded(stream: str, methods: Sequence[str], column: str = "LA") -> pd.DataFrame:
    """Returns recorded results as a DataFrame, with a row for each seed.

    Args:
        stream: "scenes", "languages", "clues", "online" or "paper"; or "CRefCOCO", which has label
            features. For a tenth of the photographs, add a model to "CRefCOCO" or "CRefCOCO+", as
            in "CRefCOCO, blind": blind, OWL-ViT, aligned, adapter, or "OWL-ViT, people last".
        methods: their names, which become the columns.
        column: a column of `results_table`, such as "LA" or "BWT".
    """
    runs = _rows_of(stream)
    require_choice("column", column, runs.select_dtypes("number").columns.tolist())
    for method in methods:
        require_choice("method", method, runs.method.unique().tolist())
    table = runs.pivot(index="seed", columns="method", values=column)
    return table[list(methods)].rename_axis(columns=STREAMS[stream].title)


@styled
def plot_measured(
    experiment: str | Sequence[str] = "CRefCOCO",
    methods: Sequence[str] = ("mas", "ewc", "dmm", "joint"),
    baseline: str = "finetune",
    metric: str = "LA",
    *,
    ax: Axes | None = None,
) -> Figure:
    """Returns a figure of recorded differences from a baseline, as `plot_differences` does.

    Args:
        experiment: a stream as in `recorded`, or a list of them.
        methods: the names of the rows.
        baseline: "finetune" or "first-task"; on the scenes' streams also "er".
        metric: "LA" or "LA_macro".
        ax: your own axes, which get no footnote.
    """
    require_choice("metric", metric, MEANINGS)
    rows, notes = [], [f"The 95% intervals cover the seeds and the test images. {FILLED}"]
    for stream in [experiment] if isinstance(experiment, str) else experiment:
        runs = recorded(stream, [baseline, *methods], metric)
        seeds = "a mean of 2 runs" if stream == "paper" else f"{len(runs)} seeds"
        against = f"Against {explained(baseline)}, at {runs[baseline].mean():.1f}; {seeds}"
        for method in methods:
            row = {"heading": f"{STREAMS[stream].title}\n{against}", "method": method}
            row |= {"colour": look_of(method)[0]}
            row |= {"difference": (runs[method] - runs[baseline]).mean()}
            rows.append(row | _interval(stream, method, baseline, metric))
        notes += [f"{stream}: {caveats}" for caveats in _rows_of(stream).caveats.dropna()]
    panel = draw_intervals(pd.DataFrame(rows), metric, ax)
    if panel.picture:
        panel.picture.footnote(dict.fromkeys(notes))
    return panel.finish()


def _interval(stream: str, method: str, baseline: str, metric: str) -> dict[str, float]:
    if stream == "paper":
        return {"low": float("nan"), "high": float("nan")}
    table = _rows_of(stream, "-differences")
    for row in table[table.metric == metric].itertuples():
        if (row.method, row.baseline) == (method, baseline):
            return {"low": row.low, "high": row.high}
        if (row.method, row.baseline) == (baseline, method):
            return {"low": -row.high, "high": -row.low}
    known = ", ".join(table.baseline.unique())
    raise InputError(f"{method} was not compared with {baseline}. Choose a baseline of: {known}.")


def _rows_of(stream: str, file_ending: str = "") -> pd.DataFrame:
    require_choice("stream", stream, STREAMS)
    if stream == "paper":
        runs = published_results().query("dataset == 'refcoco' and backbone == 'mattnet'")
        return runs[runs.tasks == 5].assign(seed="mean", caveats=NO_SPREAD)
    _, grid, experiment, order = STREAMS[stream]
    rows = _read(grid + file_ending)
    rows = rows[rows.experiment == experiment]
    return rows[rows.order == order] if order else rows


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(bundled("data") / "measured" / f"{name}.csv")
