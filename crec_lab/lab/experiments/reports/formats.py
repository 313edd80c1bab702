"""A table as Markdown and as LaTeX. Names that users chose stay text in both."""

import re
from collections.abc import Iterable

import pandas as pd

from crec_lab.lab.experiments.reports.contents import Table
from crec_lab.lab.experiments.tables import in_bytes

LEGEND = (
    "Each cell is the mean ± standard deviation over the seeds; in brackets, the figure of "
    "Shen et al. (IEEE TIP 31, 2022). Gap closed: the share of the way from finetuning's LA to "
    "joint training's. Task known: with the candidates limited to the task's categories. State: "
    "what the method keeps besides the model."
)
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {"±": r"$\pm$", "−": "$-$", "\n": " "} | {symbol: "\\" + symbol for symbol in "&%$#_{}"}


def as_text(table: Table) -> pd.DataFrame:
    rows, digits = table.rows, 2 if table.name == "table6" else 1
    text = {"Experiment": rows.experiment.mask(rows.experiment.duplicated(), "")}
    text |= {"Method": rows.method, "Seeds": rows.seeds.astype(str)}
    for quantity in table.quantities:
        figures = rows[[quantity, f"{quantity}_sd", f"{quantity}_paper"]].to_numpy()
        text[quantity] = [_cell(mean, spread, paper, digits) for mean, spread, paper in figures]
    if "gap_closed" in rows and rows.gap_closed.notna().any():
        text["Gap closed"] = [_number("{:.0f}%", share) for share in rows.gap_closed]
    if "state_bytes" in rows and rows.state_bytes.notna().any():
        text["LA, task known"] = [_number("{:.1f}", share) for share in rows.LA_task_known]
        text["State"] = [in_bytes(size) for size in rows.state_bytes]
    return pd.DataFrame(text)


def _cell(mean: float, spread: float, paper: float, digits: int) -> str:
    number = f"{{:.{digits}f}}"
    return _number(number, mean) + _number(f" ± {number}", spread) + _number(" ({:.2f})", paper)


def _number(template: str, value: float) -> str:
    return "" if pd.isna(value) else template.format(value).replace("-", "−")


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    text = as_text(table)
    lines = [text.columns, ["---"] * text.shape[1], *text.to_numpy()]
    return "\n".join(f"| {' | '.join(map(escape_markdown, line))} |" for line in lines)


def to_latex(table: Table, notes: Iterable[str]) -> str:
    """A table* environment, which needs booktabs and graphicx."""

    def escape(text: str) -> str:
        return "".join(_LATEX.get(symbol, symbol) for symbol in text)

    body = as_text(table).map(escape).rename(columns=escape).style.hide().to_latex(hrules=True)
    caption = escape(" ".join([f"{table.title}.", LEGEND, *notes]))
    return (
        f"\\begin{{table*}}\n\\caption{{{caption}}}\n\\label{{tab:{table.name}}}\n"
        f"\\resizebox{{\\linewidth}}{{!}}{{%\n{body}}}\n\\end{{table*}}\n"
    )
