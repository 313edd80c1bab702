"""CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

from crec_lab.lab.support.files import write_whole


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if is_formula else cell

    return table.map(as_text).to_csv(index=False, float_format="%.3f", lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    write_whole(path, to_csv(table).encode(encoding, "replace"))
