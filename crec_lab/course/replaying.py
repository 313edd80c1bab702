"""Which of a notebook's statements to run, and when to judge each answer.

An answer is judged as its last check saw it.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

from crec_lab.course.submissions import Cell

DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
# These run a cell as it is. Left in place, they would make one statement of it all.
_WRAPPING_MAGICS = re.compile(r"\A(\s*%%(time|timeit|capture|prun)\b.*)+")


class Statement(NamedTuple):
    cell: int  # from 1
    source: str  # of the whole cell, as plain Python
    position: int  # among its statements
    line: int


class Judgement(NamedTuple):
    exercise: str
    cell: int  # after which it is judged
    counts: bool  # the others matter only if this one finds no attempt


Step = Statement | Judgement


def plan(cells: list[Cell], names: list[str]) -> tuple[list[Step], dict[int, str]]:
    """The steps, and each syntax error by its cell's number."""
    code = {number: cell for number, cell in enumerate(cells, start=1) if cell.is_code}
    parsed: dict[int, list[tuple[Statement, ast.stmt]]] = {}
    errors = {}
    for number, cell in code.items():
        try:
            parsed[number] = [*_statements(number, cell.text)]
        except (SyntaxError, ValueError, RecursionError) as error:
            line = getattr(error, "lineno", 1)
            reason = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
            parsed[number], errors[number] = [], f"Cell {number}, line {line}, has a {reason}."

    judgements = [judgement for name in names for judgement in _judgements(name, code)]
    steps: list[Step] = []
    for number in (n for n in code if n <= max(judgement.cell for judgement in judgements)):
        steps += [statement for statement, _ in parsed[number]]
        for judgement in (judgement for judgement in judgements if judgement.cell == number):
            if judgement.counts and (checked := code[number].turn):
                # A student runs cells in any order, so their definitions are repeated in that one.
                before = sorted(
                    (c.turn, n) for n, c in code.items() if c.turn and c.turn <= checked
                )
                steps += [s for _, n in before for s, node in parsed[n] if _defines(node)]
            steps.append(judgement)
    return steps, errors


def defines(name: str, text: str) -> bool:
    return bool(
        re.search(rf"^(?:\s*(?:def|class)\s+{name}\b|{name}\s*=\s*lambda)", text, re.MULTILINE)
    )


def _judgements(name: str, code: dict[int, Cell]) -> list[Judgement]:
    """Its last check counts, or else its last definition."""
    check = re.compile(rf"^[^#\n]*\bcheck\(\s*{name}\s*\)", re.MULTILINE)
    takes = rf"^from (?!crec_lab)\S+ import .*\b{name}\b|^{name}\s*=(?!=|.*\buse\()"
    checks = [(cell.turn or 0, n) for n, cell in code.items() if check.search(cell.text)]
    answers = [
        n for n, c in code.items() if defines(name, c.text) or re.search(takes, c.text, re.M)
    ]
    counts = max(checks)[1] if checks else max(answers or code)
    others = [n for n in answers if n > counts or (n < counts and len(answers) > 1)]
    return [Judgement(name, counts, True), *(Judgement(name, n, False) for n in others)]


def _statements(number: int, text: str) -> Iterator[tuple[Statement, ast.stmt]]:
    text = _WRAPPING_MAGICS.sub(lambda magics: "\n" * magics[0].count("\n"), text)
    blank_lines = len(text) - len(text.lstrip("\n"))  # which IPython would drop
    source = "\n" * blank_lines + TransformerManager().transform_cell(text)
    tree = ast.parse(source)
    compile(tree, "cell", "exec")  # as for a `return` outside a function
    for position, node in enumerate(tree.body):
        yield Statement(number, source, position, node.lineno), node


def _defines(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        calls = any(isinstance(part, ast.Call) for part in ast.walk(node))
        return isinstance(node.value, ast.Lambda) or not calls
    return isinstance(node, DEFINITIONS)
