"""Keeps the source text of a user's classes, so that a run can say what trained it."""

import ast
import inspect
import linecache
import textwrap
from typing import ClassVar


class KeepsItsText:
    """The text is read as the class is defined, since its file or cell may be edited later."""

    source_text: ClassVar[str | None] = None  # None if Python has no text, as after exec()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.source_text = _running_class_statement(cls.__name__)


def _running_class_statement(name: str) -> str | None:
    frame = inspect.currentframe()
    while frame:
        file, number = frame.f_code.co_filename, frame.f_lineno
        linecache.checkcache(file)
        if linecache.getline(file, number).lstrip().startswith(f"class {name}"):
            return _statement_at(linecache.getlines(file), number)
        frame = frame.f_back
    return None


def _statement_at(lines: list[str], number: int) -> str | None:
    for node in ast.walk(ast.parse("".join(lines))):
        if isinstance(node, ast.ClassDef) and node.lineno == number:
            first = min([number, *(decorator.lineno for decorator in node.decorator_list)])
            return textwrap.dedent("".join(lines[first - 1 : node.end_lineno]))
    return None
