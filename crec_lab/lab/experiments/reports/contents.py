"""Which methods make up each of the paper's tables, and their means over the seeds."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from crec_lab.lab.experiments.reports.grouping import Experiment
from crec_lab.lab.experiments.reports.published import KEYS, published_results
from crec_lab.lab.experiments.tables import results_table
from crec_lab.lab.runs.names import family_of
from crec_lab.metrics import METRICS, ONLINE_METRICS
from crec_lab.models.backbone import MODULES

MAIN = ["frozen", "joint", "finetune", "mas", "gdumb", "ewc", "dmm", "er", "dmm++"]
MAIN += ["lwf", "si", "agem", "der++", "lexicon", "experts"]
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
    "other": "Other runs",
}
IN_THE_PAPER = {"table2": "II", "table3": "III", "table4": "IV", "table5": "V", "table6": "VI"}
QUANTITIES = {"table6": WEIGHTS, "online": METRICS + ONLINE_METRICS}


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
        summary = summarize_seeds(results_table(experiment.runs), bool(experiment.paper_tasks))
        summary.insert(0, "experiment", experiment.title)
        for name, methods in _places(experiment):
            if present := [method for method in methods if method in experiment.methods]:
                parts[name].append(summary.set_index("method", drop=False).loc[present])
    return [_table(name, pd.concat(rows)) for name, rows in parts.items() if rows]


def summarize_seeds(results: pd.DataFrame, has_paper_tasks: bool = True) -> pd.DataFrame:
    """From one experiment's row per run to a row per method, with the paper's figures."""
    measured = [name for name in METRICS + ONLINE_METRICS + WEIGHTS + EXTRAS if name in results]
    by_method = results.groupby(KEYS, sort=False)[measured]
    columns = [
        by_method.size().rename("seeds"),
        by_method.mean(),
        by_method.std().add_suffix("_sd"),
    ]
    published = published_results().set_index(KEYS).add_suffix("_paper")
    if not has_paper_tasks or (results.split != "test").any():
        published = published.iloc[:0]
    summary = pd.concat(columns, axis=1).join(published).reset_index()
    la = summary.set_index("method").LA
    floor, ceiling = (la.get(method, float("nan")) for method in ("finetune", "joint"))
    gap = ceiling - floor if ceiling > floor else float("nan")
    return summary.assign(gap_closed=100 * (summary.LA - floor) / gap)


def _places(experiment: Experiment) -> Iterator[tuple[str, list[str]]]:
    """An ablation's table appears only when a method of its own was run."""
    methods, places = set(experiment.methods), {}
    if experiment.runs[0].online:
        yield "online", MAIN + sorted(methods.difference(MAIN))
        return
    if experiment.paper_tasks:
        places["table2" if experiment.paper_tasks == 5 else "table3"] = MAIN
    if methods & {"w-im", "n-em", "n-im+n-em"}:
        places["table4"] = PARTS
    if methods & set(RULES[1:]):
        places["table5"] = RULES
    places["memory"] = _by_capacity(experiment)
    places["other"] = sorted(methods.difference(*places.values()))
    if experiment.paper_tasks == 5:
        places["table6"] = ["dmm"]
    yield from places.items()


def _by_capacity(experiment: Experiment) -> list[str]:
    """The methods that were run with another capacity, and with their usual one."""
    sizes = {run.method: run.options.get("capacity", 0) for run in experiment.runs}
    family = {run.method: family_of(run) for run in experiment.runs}
    resized = {family[method] for method in family if family[method] != method}
    return sorted((m for m in family if family[m] in resized), key=lambda m: (family[m], sizes[m]))


def _table(name: str, rows: pd.DataFrame) -> Table:
    quantities = QUANTITIES.get(name, METRICS)
    columns = [f"{quantity}{kind}" for quantity in quantities for kind in ("", "_sd", "_paper")]
    columns += [] if name == "table6" else ["gap_closed", *EXTRAS]
    rows = rows.reindex(columns=["experiment", "method", "seeds", *columns]).reset_index(drop=True)
    return Table(name, quantities, rows)
