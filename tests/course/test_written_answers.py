from pathlib import Path

import pytest

from crec_lab.course.handout import handout_of
from crec_lab.course.submissions import Cell, cells_of, read_notebook
from crec_lab.course.written import written_answer
from tests.notebooks import solution

HANDOUT = cells_of(handout_of(solution("refcoco")))
AT = [cell.id for cell in HANDOUT].index("written")
HEADING, STUB = HANDOUT[AT + 1].text.splitlines()[0], HANDOUT[AT]


@pytest.mark.parametrize(
    ("cells", "answer", "note"),
    [
        ([Cell("written", False, f"{HEADING}\nMine")], f"{HEADING}\nMine", ""),
        ([STUB, Cell("new", False, f"{HEADING}\nMine")], f"{HEADING}\nMine", ""),
        ([STUB, Cell("new", True, "# Mine")], "# Mine", ""),
        ([Cell("new", False, "See ![a](attachment:a.png).")], "See [picture].", "a picture"),
        (
            [Cell("new", False, f'<img src="data:image/png;base64,{"A" * 10**5}">')],
            "[picture]",
            "a picture",
        ),
        ([Cell("new", False, "😀" * 20_000)], "😀" * 16_000, "too long"),
        ([STUB], "", "No written answer"),
    ],
    ids=range(7),
)
def test_the_written_words_reach_the_table(cells, answer, note):
    found, notes = written_answer([*HANDOUT[:AT], *cells, *HANDOUT[AT + 1 :]], HANDOUT)
    assert found == answer and len(notes) == bool(note) and note in " ".join(notes)


QUESTION, SUMMARY, QUESTIONS, HANDING_IN = HANDOUT[AT - 1], *HANDOUT[AT + 1 :]
START, MORE = Cell("written", False, "Start."), Cell("new", False, "More.")
PASTED = Cell("new", True, 'course.recorded("CRefCOCO+, blind", ["finetune", "joint"])')


def edited(cell, old, new):
    assert old in cell.text
    return cell._replace(text=cell.text.replace(old, new, 1))


def halves(cell):
    first, second = cell.text.split("**2.**")
    return cell._replace(text=first), MORE, Cell("half", False, f"**2.**{second}")


@pytest.mark.parametrize(
    "cells",
    [
        [edited(QUESTION, "\n2. ", " Start.\n2. "), MORE._replace(id="written"), SUMMARY],
        [QUESTION, START, SUMMARY, QUESTIONS, MORE, HANDING_IN],
        [QUESTION, START, SUMMARY, QUESTIONS, HANDING_IN, MORE],
        [QUESTION, START, SUMMARY, edited(QUESTIONS, "**2.**", "More.\n\n**2.**"), HANDING_IN],
        [QUESTION, START, SUMMARY, *halves(QUESTIONS)],
        [QUESTION, START, MORE, QUESTIONS, HANDING_IN],
        [QUESTION, START, MORE._replace(text=f"More.\n\n{SUMMARY.text}"), QUESTIONS],
        [QUESTION, START, MORE, SUMMARY, PASTED],
        [cell._replace(id="renewed") for cell in (QUESTION, START, MORE, SUMMARY, QUESTIONS)],
    ],
    ids=range(9),
)
def test_the_students_text_arrives_from_anywhere_below_the_question_and_ours_never(cells):
    assert written_answer(cells, HANDOUT) == ("Start.\n\nMore.", [])


def test_a_rewritten_section_is_left_out_with_a_note():
    cells = [QUESTION, START, edited(SUMMARY, "Go further", "My own words"), QUESTIONS]
    text, [note] = written_answer(cells, HANDOUT)
    assert text == "Start." and "'Summary'" in note and "Look in the notebook" in note


def test_the_closing_sections_of_the_last_release_do_not_arrive():
    cells = read_notebook(
        (Path(__file__).parents[1] / "fixtures/release-f6b2918/12_refcoco.ipynb").read_bytes()
    )
    assert written_answer(cells, HANDOUT)[0] == "My own answer."
