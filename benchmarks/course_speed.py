"""Each solved notebook on a fresh kernel, with nothing in the cache."""

import os
from collections.abc import Sequence
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import nbformat

from benchmarks.timing import report, seconds
from crec_lab.course.handout import solutions
from tests.notebooks import execute


def notebooks(numbers: Sequence[int], data: str | None) -> None:
    for number in numbers:
        path = solutions()[number - 1]
        with (
            TemporaryDirectory() as cache,
            patch.dict(os.environ, CREC_LAB_CACHE=cache, CREC_LAB_DATA=data or ""),
        ):
            taken = seconds(partial(execute, nbformat.read(path, as_version=4)))
        report(path.name, f"{taken:.0f} s", "≤ 180 s")
