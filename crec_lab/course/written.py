"""Finds a student's written answer, and fits it into a spreadsheet's cell."""

import re

from crec_lab.course.handout import STUBS
from crec_lab.course.submissions import Cell

WRITTEN = "written"  # the id of the cell that takes a written answer
CELL_CHARACTERS = 32_000  # Excel holds 32,767, and counts an emoji as two
_PICTURE = re.compile(r"!\[[^]\n]*\]\([^)]*\)|<img\b[^>]*>|data:\w+/[\w.+-]+;base64,[\w+/=]+")
LOOK = "Look in the notebook."


def written_answer(cells: list[Cell], handout: list[Cell]) -> tuple[str, list[str]]:
    """The words, and notes on what the table cannot show."""
    at = next((n for n, cell in enumerate(handout) if cell.id == WRITTEN), None)
    if at is None:
        return "", []
    question, heading = (handout[at + step].text.splitlines()[0] for step in (-1, 1))
    text, pictures = _PICTURE.subn("[picture]", _between(cells, question, heading))
    notes = {
        f"No written answer was found below its question. {LOOK}": not text,
        f"The written answer has a picture. {LOOK}": pictures,
        f"The written answer is too long for a cell. {LOOK}": len(fitted(text)) < len(text),
    }
    return fitted(text), [note for note, holds in notes.items() if holds]


def fitted(text: str) -> str:
    return text.encode("utf-16-le", "replace")[: 2 * CELL_CHARACTERS].decode("utf-16-le", "ignore")


def _between(cells: list[Cell], question: str, heading: str) -> str:
    """From the answer's own cell or its question, up to the lab's next heading."""
    starts = [n + 1 for n, cell in enumerate(cells) if cell.text.startswith(question)]
    starts += [n for n, cell in enumerate(cells) if cell.id == WRITTEN]
    below = cells[min(starts, default=len(cells)) :]
    # The answer may use that heading too, so the last is the lab's.
    ends = [n for n, c in enumerate(below) if c.text.startswith(heading) and c.id != WRITTEN]
    parts = (cell.text.replace(STUBS["markdown"], "") for cell in below[: max(ends, default=None)])
    return "\n\n".join(filter(None, map(str.strip, parts))).replace("\0", "")
