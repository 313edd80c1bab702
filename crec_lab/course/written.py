"""Finds a student's written answer, and fits it into a spreadsheet's cell."""

import re

from crec_lab.course.handout import STUBS
from crec_lab.course.submissions import Cell

WRITTEN = "written"  # the id of the cell that takes a written answer
CELL_CHARACTERS = 32_000  # Excel holds 32,767, and counts an emoji as two
_PICTURE = re.compile(r"!\[[^][]*\]\([^()]*\)|<img\b[^<>]*>|data:\w+/[\w.+-]+;base64,[\w+/=]+")
LOOK = "Look in the notebook."


def written_answer(cells: list[Cell], handout: list[Cell]) -> tuple[str, list[str]]:
    """All that the student added from the question on, and notes on what the table cannot show."""
    at = next((n for n, cell in enumerate(handout) if cell.id == WRITTEN), None)
    if at is None:
        return "", []
    question, closing = handout[at - 1], handout[at + 1 :]
    starts = [n for n, cell in enumerate(cells) if cell.id == WRITTEN or _is_copy(cell, question)]
    below = cells[min(starts, default=len(cells)) :]
    # A cell of code that was pasted from the closing sections is not the student's text either.
    below = [c for c in below if not (c.is_code and any(c.text in o.text for o in closing))]
    texts, changed = _without_our_lines(below, [question, *closing])
    parts = (text.replace(STUBS["markdown"], "").replace("\0", "").strip() for text in texts)
    text, pictures = _PICTURE.subn("[picture]", "\n\n".join(filter(None, parts)))
    notes = {
        f"No written answer was found below its question. {LOOK}": not text,
        f"The written answer has a picture. {LOOK}": pictures,
        f"The written answer is too long for a cell. {LOOK}": len(fitted(text)) < len(text),
        f"Left out, as they differ from today's handout: {', '.join(changed)}. {LOOK}": changed,
    }
    return fitted(text), [note for note, holds in notes.items() if holds]


def fitted(text: str) -> str:
    return text.encode("utf-16-le", "replace")[: 2 * CELL_CHARACTERS].decode("utf-16-le", "ignore")


def _without_our_lines(cells: list[Cell], ours: list[Cell]) -> tuple[list[str], list[str]]:
    """What is left of each cell, and the headings of our cells that were rewritten.

    A rewritten cell may be from another release, so its text cannot be taken for the student's.
    """
    texts, changed = [cell.text for cell in cells], []
    for our_cell in ours:
        copies = [n for n, cell in enumerate(cells) if _is_copy(cell, our_cell)]
        copy = max(copies, key=lambda n: (cells[n].id == our_cell.id, n), default=None)
        # A student may have split our cell, or merged it with another.
        order = sorted(range(len(cells)), key=lambda n: (n != copy, -n))
        left, is_whole = list(texts), True
        for line in filter(None, map(str.strip, our_cell.text.splitlines())):
            if (found := next((n for n in order if line in left[n]), None)) is None:
                is_whole = False
            else:
                left[found] = left[found].replace(line, "", 1)
        if is_whole:
            texts = left
        elif copy is not None:
            texts[copy] = ""
            changed.append(repr(our_cell.text.splitlines()[0].lstrip("# ")))
    return [re.sub(r"\n\s*\n", "\n\n", text) for text in texts], changed


def _is_copy(cell: Cell, our_cell: Cell) -> bool:
    heading = our_cell.text.splitlines()[0]
    return cell.id == our_cell.id or (cell.id != WRITTEN and cell.text.startswith(heading))
