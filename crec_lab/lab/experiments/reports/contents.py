"""Which methods make up each of the paper's tables, and their means over the seeds."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from crec_lab.lab.datasets.tasks import PAPER_TASKS
from crec_lab.lab.experiments.reports.grouping import Experiment
from crec_lab.lab.experiments.reports.published import KEYS, published_results
from crec_lab.lab.experiments.tables import results_table
from crec_lab.lab.runs.names import grouped, name_without
from crec_lab.lab.runs.run import Run
from crec_lab.metrics import METRICS, ONLINE_METRICS
from crec_lab.models.backbone import MODULES

MAIN = ["frozen", "joint", "first-task", "finetune", "mas", "gdumb", "ewc", "dmm", "er", "dmm++"]
MAIN += ["lwf", "si", "agem", "der++", "lexicon", "experts", "closed-form"]
EXTRAS = ["LA_task_known", "state_bytes"]
PARTS = ["finetune", "mas", "w-im", "n-em", "m-em", "n-im+n-em", "dmm"]
RULES = ["m-em", "m-em-random", "m-em-high"]
WEIGHTS = [f"w_{module}" for module in MODULES]
TITLES = {
    "table2": "Five tasks",
    "table3": "Ten tasks",
    "table4": "The parts of DMM",
    "table5": "Which examples to keep",
    "table6": "Mean module weights",
    "online": "Online streams",
    "memory": "The size of the buffer (K = 120 unless stated)",
    "other": "Tasks that the paper does not have",
}
IN_THE_PAPER = {"table2": "II", "table3": "III", "table4": "IV", "table5": "V", "table6": "VI"}
ACCURACIES = ["LA", "LA_macro", *METRICS[1:]]
QUANTITIES = {"table6": WEIGHTS, "online": ACCURACIES + ONLINE_METRICS}


class Table(NamedTuple):
    name: str
    quantities: list[str]
    rows: pd.DataFrame  # experiment, method, seeds; then each quantity, its _sd and its _paper

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def heading(self) -> str:
        number = IN_THE_PAPER.get(self.name)
        return f"Table {number}: {self.title[0].lower()}{self.title[1:]}" if number else self.title


def make_tables(experiments: list[Experiment]) -> list[Table]:
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TITLES}
    for experiment in experiments:
        for runs in grouped(experiment.runs, lambda run: run.tasks).values():
            order = runs[0].shown.get("task_order")
            runs = [
                replace(run, shown={k: v for k, v in run.shown.items() if k != "task_order"})
                for run in runs
            ]
            results = results_table(runs).assign(
                method=[run.method for run in runs],
                plain_name=[name_without(run, "tuned") for run in runs],
            )
            is_the_papers = ", ".join(runs[0].tasks) in PAPER_TASKS.values() and not runs[0].online
            summary = summarize_seeds(results, is_the_papers).set_index("method", drop=False)
            summary["title"] = experiment.title
            summary["experiment"] = experiment.title + (f", {order}" if order else "")
            for name, methods in _places(runs, experiment.paper_tasks).items():
                parts[name] += [summary.loc[methods]] if methods else []
    return [_table(name, pd.concat(rows)) for name, rows in parts.items() if rows]


def summarize_seeds(results: pd.DataFrame, has_paper_tasks: bool) -> pd.DataFrame:
    """From one experiment's row per run to a row per method, with the paper's figures."""
    measured = [name for name in ACCURACIES + ONLINE_METRICS + WEIGHTS + EXTRAS if name in results]
    by_method = results.groupby([*KEYS, "plain_name"], sort=False)[measured]
    columns = [
        by_method.size().rename("seeds"),
        by_method.mean(),
        by_method.std().add_suffix("_sd"),
    ]
    published = published_results().set_index(KEYS).add_suffix("_paper")
    if not has_paper_tasks or (results.split != "test").any():
        published = published.iloc[:0]
    summary = pd.concat(columns, axis=1).reset_index().join(published, [*KEYS[:-1], "plain_name"])
    la = summary.groupby("plain_name").LA.max()
    floor, ceiling = (la.get(method, float("nan")) for method in ("finetune", "joint"))
    gap = ceiling - floor if ceiling > floor else float("nan")
    return summary.assign(gap_closed=100 * (summary.LA - floor) / gap)


def _places(runs: list[Run], paper_tasks: int | None) -> dict[str, list[str]]:
    """Each table's methods. An ablation's table appears only when a method of its own was run."""

    def named(names: list[str], among: list[Run]) -> list[str]:
        return list(
            dict.fromkeys(run.method for name in names for run in among if run.name == name)
        )

    resized = {name_without(run, "capacity") for run in runs if "capacity" in run.shown}
    sized = [run for run in runs if name_without(run, "capacity") in resized]
    usual = [run for run in runs if "capacity" not in run.shown]
    names, places = {run.name for run in usual}, {}
    if runs[0].online:
        return {"online": named(MAIN + sorted({run.name for run in runs} - set(MAIN)), runs)}
    if names & {"w-im", "n-em", "n-im+n-em"}:
        places["table4"] = named(PARTS, usual)
    if names & set(RULES[1:]):
        places["table5"] = named(RULES, usual)
    placed = {run.name for run in usual if any(run.method in rows for rows in places.values())}
    main = {5: "table2", 10: "table3"}.get(paper_tasks or 0, "other")
    places[main] = named(MAIN + sorted(names - placed - set(MAIN)), usual)
    by_capacity = sorted(sized, key=lambda run: run.options["capacity"])
    places["memory"] = named(sorted({run.name for run in sized}), by_capacity)
    return places | ({"table6": named(["dmm"], usual)} if paper_tasks == 5 else {})


def _table(name: str, rows: pd.DataFrame) -> Table:
    quantities = QUANTITIES.get(name, ACCURACIES)
    columns = [f"{quantity}{kind}" for quantity in quantities for kind in ("", "_sd", "_paper")]
    columns += [] if name == "table6" else ["gap_closed", *EXTRAS]
    rows = rows.reindex(
        columns=["experiment", "method", "seeds", *columns, "title", "plain_name"]
    ).reset_index(drop=True)
    return Table(name, quantities, rows)
