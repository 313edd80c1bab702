"""Reads a CSV of expressions, as a spreadsheet saves it."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

from crec_lab.data.vocabulary import tokenize
from crec_lab.errors import InputError
from crec_lab.lab.support.text import read_text

COLUMNS = (
    "annotationid",
    "expression",
    "split",
    "image",
)  # in the header, without case or punctuation
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing", "testa", "testb"], "test"),
}
# Digits, perhaps in groups of three, perhaps with zero decimals. An id has no fraction.
_WHOLE_NUMBER = re.compile(r"(\d{1,40}|\d{1,3}(?:[ ,.'\u00a0\u202f]\d{3}){1,12})(?:[.,]00?)?")


class Row(NamedTuple):
    line: int
    annotation_id: int
    expression: str
    split: str  # empty if the file gives none
    image: str  # likewise


def read_expressions(path: Path) -> list[Row]:
    header, lines = _header_and_lines(read_text(path), path)
    rows = []
    for line, cells in lines:
        if any(cells) and list(map(_plain, cells)) != header:
            if any(cells[len(header) :]):
                raise InputError(
                    f"Line {line} of {path} has more cells than the header. Quote its expression."
                )
            named = dict(zip(header, cells, strict=False))
            if "box" in named and not named.get("expression"):
                continue  # an object of the template that nobody described
            rows.append(_row(path, line, *(named.get(column, "") for column in COLUMNS)))
    if not rows:
        raise InputError(f"{path} has no expressions below its header.")
    return rows


def _header_and_lines(text: str, path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the first line with both columns, and its separator is the file's."""
    lines = io.StringIO(text, newline=None).readlines()
    for number, line in enumerate(lines[:100], start=1):
        for separator in ",;\t|":
            header = [
                _plain(cell) for cell in next(csv.reader([line[:2000]], delimiter=separator), [])
            ]
            if not set(COLUMNS[:2]) <= set(header):
                continue
            if twice := [column for column in COLUMNS[:3] if header.count(column) > 1]:
                raise InputError(f"{path} has two columns named {twice[0]}. Keep one.")
            while not header[-1]:
                header.pop()
            reader = csv.reader(
                lines[number:], delimiter=separator, skipinitialspace=True, strict=True
            )
            try:
                return header, [
                    (number + reader.line_num, [c.strip() for c in cells]) for cells in reader
                ]
            except csv.Error as error:
                where = f"line {number + reader.line_num} of {path}"
                raise InputError(
                    f"Cannot read {where} ({error}). Check the quotes up to there."
                ) from error
    raise InputError(
        f"{path} has no header with annotation_id and expression. Add one, and save as CSV."
    )


def _row(path: Path, line: int, id: str, expression: str, split: str, image: str) -> Row:
    where = f"Line {line} of {path}"
    if not (number := _WHOLE_NUMBER.fullmatch(id.lstrip("'"))):
        raise InputError(
            f"{where} has the annotation_id {id!r}. Write it as a whole number, in full."
        )
    if not tokenize(expression):
        raise InputError(f"{where} has no expression. Write one, or delete the line.")
    if split and _plain(split) not in SPLIT_NAMES:
        raise InputError(f"{where} has the split {split!r}. Use train, val or test.")
    digits, split = re.sub(r"\D", "", number[1]), SPLIT_NAMES.get(_plain(split), "")
    return Row(line, int(digits), " ".join(expression.split()), split, image.removeprefix("'"))


def _plain(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())
