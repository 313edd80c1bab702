"""The figures of Shen et al. (2022), under this lab's names."""

import pandas as pd

from crec_lab.lab.experiments.reports.grouping import NAMES
from crec_lab.lab.method_names import SYNONYMS
from crec_lab.lab.support.places import bundled
from crec_lab.metrics import METRICS

KEYS = ["dataset", "tasks", "backbone", "method"]


def published_results() -> pd.DataFrame:
    """Tables II to V, and Table VI in the rows of MAttNet's DMM with five tasks."""
    results = _read("results.csv").rename(columns={"n_tasks": "tasks"})
    results["method"] = results.method.str.lower().replace(SYNONYMS | {"finetuning": "finetune"})
    weights = _read("table6.csv").pivot(index="dataset", columns="module", values="mean_weight")
    weights = weights.add_prefix("w_").reset_index()
    weights = weights.assign(tasks=5, backbone="mattnet", method="dmm")
    return results.drop_duplicates(KEYS)[KEYS + METRICS].merge(weights, how="left", on=KEYS)


def published_counts(dataset: str) -> pd.DataFrame:
    """Table I, as printed."""
    return _read("table1.csv").query("dataset == @dataset").drop(columns="dataset")


def _read(name: str) -> pd.DataFrame:
    table = pd.read_csv(bundled("data") / "paper" / name)
    return table.replace({theirs: ours for ours, theirs in NAMES.items()})
