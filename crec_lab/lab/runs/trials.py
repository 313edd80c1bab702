"""Chooses among the runs that `tune` or a grid has tried, by their accuracy on val alone."""

from dataclasses import replace
from statistics import mean
from typing import Any

from crec_lab.lab.runs.run import Run, label

Values = tuple[Any, ...]  # one for each of a run's `tuned` names


def searches(runs: list[Run]) -> list[list[Run]]:
    """The trials, in groups that differ only in the seed and in what is tuned."""
    groups: dict[str, list[Run]] = {}
    for run in (run for run in runs if run.tuned):
        fixed = {k: v for k, v in (run.options | run.settings).items() if k not in run.tuned}
        code = run.code["library"], run.code["own"]
        groups.setdefault(repr((run.method, fixed, code, run.data["content"])), []).append(run)
    return list(groups.values())


def values_of(run: Run) -> Values:
    return tuple((run.options | run.settings)[name] for name in run.tuned)


def val_accuracies(trials: list[Run]) -> dict[Values, float]:
    """The mean LA on val of each choice, in order, over the seeds that all choices have."""
    by_seed: dict[Values, dict[int, float]] = {}
    for run in sorted(trials, key=lambda run: run.trained_at):
        by_seed.setdefault(values_of(run), {})[run.seed] = run.val_accuracy
    shared = set.intersection(*map(set, by_seed.values()))
    ordered = sorted(
        by_seed,
        key=lambda values: [(_is_number(v), v if _is_number(v) else str(v)) for v in values],
    )
    return {key: mean(by_seed[key][seed] for seed in shared or by_seed[key]) for key in ordered}


def without_rejected(runs: list[Run]) -> list[Run]:
    """Of each search, only the runs of the best choice stay."""
    chosen = {}
    for trials in searches(runs):
        tried = val_accuracies(trials)
        best = max(tried, key=tried.__getitem__)
        for run in (run for run in trials if values_of(run) == best):
            chosen[run] = replace(run, tuned_to_edge=run.tuned_to_edge or _edge(run, list(tried)))
    return [chosen.get(run, run) for run in runs if run in chosen or not run.tuned]


def describe_search(trials: list[Run]) -> str:
    """As in: mas tuned, LA on val: 61.0 (strength=1), 63.2 (strength=3)."""
    names, tried = trials[0].tuned, val_accuracies(trials).items()
    listed = (label(f"{la:.1f} ", dict(zip(names, values, strict=True))) for values, la in tried)
    edge = without_rejected(trials)[0].tuned_to_edge
    advice = f" The best is the {edge} tried, so a better value may lie beyond it." if edge else ""
    return f"{trials[0].method}, LA on val: {', '.join(listed)}.{advice}"


def _edge(best: Run, tried: list[Values]) -> str:
    for name, value, column in zip(
        best.tuned, values_of(best), zip(*tried, strict=True), strict=True
    ):
        numbers = set(filter(_is_number, column))
        if len(numbers) > 1 and value != 0 and value in (min(numbers), max(numbers)):
            return f"{'highest' if value == max(numbers) else 'lowest'} {name}"
    return ""


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
