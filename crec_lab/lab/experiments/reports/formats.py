"""A table as Markdown and as LaTeX. Names that users chose stay text in both."""

import re
from collections.abc import Iterable

import pandas as pd

from crec_lab.lab.experiments.reports.contents import Table
from crec_lab.lab.experiments.tables import in_bytes

COLUMN_NOTES = {
    "LA macro": "the mean of the tasks' last accuracies",
    "Anytime": "the mean of LA over the stream",
    "Worst old": "the mean over old tasks of their lowest accuracy since they ended",
    "Gap closed": "the share of the way from finetuning's LA to joint training's",
    "LA, task known": "with the candidates limited to the task's categories",
    "State": "what the method keeps besides the model",
}
HEADS = {"LA_macro": "LA macro", "anytime": "Anytime", "worst_old": "Worst old"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {"±": r"$\pm$", "−": "$-$", "→": r"$\to$", "\n": " "}
_LATEX |= {symbol: "\\" + symbol for symbol in "&%$#_{}"}


def as_text(table: Table) -> pd.DataFrame:
    rows, digits = table.rows, 2 if table.name == "table6" else 1
    text = {"Experiment": rows.experiment.mask(rows.experiment.duplicated(), "")}
    text |= {"Method": rows.method, "Seeds": rows.seeds.astype(str)}
    for quantity in table.quantities:
        figures = rows[[quantity, f"{quantity}_sd", f"{quantity}_paper"]].to_numpy()
        text[HEADS.get(quantity, quantity)] = [_cell(digits, *cell) for cell in figures]
    if "gap_closed" in rows:
        text["Gap closed"] = [_number("{:.0f}%", share) for share in rows.gap_closed]
        text["LA, task known"] = [_number("{:.1f}", share) for share in rows.LA_task_known]
        text["State"] = [in_bytes(size) for size in rows.state_bytes]
    return pd.DataFrame({head: cells for head, cells in text.items() if any(cells)})


def legend(*tables: Table) -> str:
    """Explains what the tables hold, and nothing else."""
    rows, lines = pd.concat(table.rows for table in tables), []
    if (rows.seeds > 1).any():
        lines.append("Each cell is the mean ± standard deviation over the seeds.")
    if rows.filter(like="_paper").notna().any(axis=None):
        lines.append("In brackets, the figure of Shen et al. (2022), whose setup differs.")
    shown = {head for table in tables for head in as_text(table)}
    lines += [f"{column}: {note}." for column, note in COLUMN_NOTES.items() if column in shown]
    return " ".join(lines)


def _cell(digits: int, mean: float, spread: float, paper: float) -> str:
    number = f"{{:.{digits}f}}"
    return _number(number, mean) + _number(f" ± {number}", spread) + _number(" ({:.2f})", paper)


def _number(template: str, value: float) -> str:
    return "" if pd.isna(value) else template.format(value).replace("-", "−")


def escape_markdown(text: str) -> str:
    text = re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?= |-|$)", r"\1\\\2", text)  # or it would start a list


def to_markdown(text: pd.DataFrame) -> str:
    escaped = text.astype(str).map(escape_markdown).rename(columns=escape_markdown)
    return escaped.to_markdown(index=False, disable_numparse=True)


def to_latex(table: Table, notes: Iterable[str]) -> str:
    """A table* environment, which needs booktabs and graphicx."""
    text = as_text(table).map(_escape_latex)
    continual = table.rows[table.rows.AA.notna()] if "AA" in table.rows else table.rows[:0]
    for quantity in (name for name in table.quantities if HEADS.get(name, name) in text):
        values, column = continual[quantity].round(1), HEADS.get(quantity, quantity)
        best = values.index[values == values.groupby(continual.experiment).transform("max")]
        text.loc[best, column] = text[column].str.replace(r"^\S+", r"\\textbf{\g<0>}", regex=True)

    columns = "ll" + "r" * (text.shape[1] - 2)
    styled = text.style.hide().format_index(_escape_latex, axis="columns")
    bold = ["In bold, the best apart from joint training."] if len(continual) else []
    caption = _escape_latex(" ".join([f"{table.title}.", legend(table), *bold, *notes]))
    return "\n".join(
        [
            r"\begin{table*}\centering",
            rf"\caption{{{caption}}}\label{{tab:{table.name}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # never larger
            styled.to_latex(column_format=columns, hrules=True).rstrip() + "}",
            "\\end{table*}\n",
        ]
    )


def _escape_latex(text: str) -> str:
    return "".join(_LATEX.get(symbol, symbol) for symbol in text)
