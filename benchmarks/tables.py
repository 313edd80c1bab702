"""Prints the figures of docs/results.md and docs/paper.md, from a sweep's runs."""

import argparse

import pandas as pd

import crec_lab
from crec_lab.lab.experiments.reports.contents import MAIN
from crec_lab.lab.experiments.reports.grouping import find_experiments
from crec_lab.lab.experiments.tables import interval_as_text
from crec_lab.lab.runs.names import grouped, name_without

COLUMNS = [("finetune", "LA"), ("first-task", "LA"), ("first-task", "LA_macro")]
CLAIMS = [  # a method, and the one that it should be better than
    ("joint", "finetune"),
    ("mas", "finetune"),
    ("w-im", "finetune"),
    ("n-em", "finetune"),
    ("dmm", "m-em"),
    ("dmm", "mas"),
    ("dmm", "ewc"),
    ("dmm", "gdumb"),
    ("w-im", "mas"),
    ("m-em", "n-em"),
    ("dmm", "n-im+n-em"),
    ("m-em", "m-em-random"),
    ("m-em-random", "m-em-high"),
    ("dmm(capacity=160)", "dmm(capacity=80)"),
    ("dmm", "m-em-random"),
    ("dmm", "er"),
]


def difference(runs: dict[str, list], method: str, other: str, metric: str = "LA") -> str:
    if method == other:
        return ""
    table = crec_lab.differences(runs[method] + runs[other], other, metric)
    return interval_as_text(table.iloc[0]).replace("-", "−")


def print_table(runs: dict[str, list]) -> None:
    rows = []
    for method in [*(name for name in MAIN if name in runs), *(n for n in runs if n not in MAIN)]:
        summary = crec_lab.summary_table(runs[method]).iloc[0]
        row = {"Method": method, "LA": summary.LA, "LA_macro": summary.LA_macro}
        for other, metric in COLUMNS:
            row[f"{metric} minus {other}'s"] = difference(runs, method, other, metric)
        rows.append(row)
    print(pd.DataFrame(rows).to_markdown(index=False))


parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
parser.add_argument("runs", metavar="DIR", help="the folder that the sweep wrote")
for experiment in find_experiments(crec_lab.load_runs(parser.parse_args().runs)):
    orders = grouped(experiment.runs, lambda run: run.shown.get("task_order", ""))
    for order, alike in sorted(orders.items()):
        print(f"\n## {experiment.title} {order}\n")
        print_table(named := grouped(alike, lambda run: name_without(run, "task_order")))
        for pair in (pair for pair in CLAIMS if set(pair) <= set(named)):
            print(f"{pair[0]} minus {pair[1]}: {difference(named, *pair)}")
