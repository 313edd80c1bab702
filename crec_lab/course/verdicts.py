"""The line that a check prints. The saved notebook keeps it, and marking reads it back."""

import hashlib
import re
from typing import Literal, NamedTuple

Status = Literal["right", "wrong", "not attempted"]
WORDING: dict[Status, str] = {
    "right": "✓ {} is right.",
    "wrong": "✗ {} is not right yet.",
    "not attempted": "○ {} is not attempted yet.",
}


class Verdict(NamedTuple):
    status: Status
    advice: str = ""
    code: str = ""  # the fingerprint of the answer's cell when it was checked, if that is known


def format_verdict(exercise: str, verdict: Verdict) -> str:
    """The text that a check prints. Its first line is all that marking needs."""
    advice, *details = verdict.advice.split("\n")
    parts = WORDING[verdict.status].format(exercise), advice, verdict.code and f"[{verdict.code}]"
    return "\n".join([" ".join(filter(None, parts)), *details])


def read_verdict(exercise: str, output: str) -> Verdict | None:
    """The last verdict on that exercise in a cell's output, or None if there is none."""
    for line in reversed(output.splitlines()):
        for status, wording in WORDING.items():
            _, found, rest = line.partition(wording.format(exercise))
            if found:
                advice, code = re.findall(r"^(.*?)(?:\[(code \w+)\])?$", rest.strip())[0]
                return Verdict(status, advice.strip(), code)
    return None


def fingerprint(cell: str) -> str:
    """A short name for a cell's text. Blank lines and line endings do not change it."""
    text = "\n".join(line.rstrip() for line in cell.splitlines() if line.strip())
    return f"code {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"


def defines(name: str, cell: str) -> bool:
    """Whether a cell's code gives that name to a function or class of the student's."""
    definition = rf"^[ \t]*(def|class)\s+{name}\b"
    assignment = rf"^{name}\s*=(?!=|.*\buse\()|^from \S+ import .*\b{name}\b"
    return bool(re.search(f"{definition}|{assignment}", cell, re.MULTILINE))
