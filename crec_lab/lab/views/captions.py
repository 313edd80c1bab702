"""Fits the names of methods and their seeds into a figure."""

import re
import textwrap

from crec_lab.lab.runs.run import Run

LEGEND_CHARACTERS = 16


def legend_label(method: str) -> str:
    """matplotlib leaves a label that starts with an underscore out of the legend."""
    return f" {method}" if method.startswith("_") else method


def in_short_lines(label: str) -> str:
    """Breaks a name with options into lines that fit the margin beside a chart."""
    if len(label) <= LEGEND_CHARACTERS or "(" not in label:
        return label
    spaced = label.replace("(", " (").replace("=", "= ")
    return textwrap.fill(spaced, LEGEND_CHARACTERS).replace("= ", "=").replace("  ", " ")


def describe_seeds(runs: list[Run]) -> str:
    of_method = {run.method: {r.seed for r in runs if r.method == run.method} for run in runs}
    methods_with: dict[str, list[str]] = {}
    for method, seeds in of_method.items():
        listed = f"{'Seeds' if len(seeds) > 1 else 'Seed'} {', '.join(map(str, sorted(seeds)))}"
        methods_with.setdefault(listed, []).append(method)
    if len(methods_with) == 1:
        return f"{listed}."
    return " ".join(f"{seeds}: {', '.join(names)}." for seeds, names in methods_with.items())


def row_label(method: str) -> str:
    """Fits the margin of a bar chart: a long name's options go on a second line."""
    lines = re.sub(r" ?\(", "\n(", method, count=1).splitlines() if len(method) > 14 else [method]
    return "\n".join(cut(line, LEGEND_CHARACTERS) for line in lines)


def cut(text: str, most: int) -> str:
    """Keeps both ends of a text that is too long, since names often differ only in their end."""
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"
