"""Each solved notebook on a fresh kernel, with nothing in the cache."""

import os
import statistics
from collections.abc import Sequence
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import nbformat

from benchmarks.against_plain import PLAIN, ROUNDS, cost_of
from benchmarks.timing import report, seconds
from crec_lab.course.handout import solutions
from tests.notebooks import execute


def notebooks(numbers: Sequence[str], data: str | None) -> None:
    """By default all of them, each against `crec-lab compare` with the plain model."""
    unit = statistics.median(cost_of(["compare", *PLAIN])[0] for _ in range(ROUNDS))
    report("`crec-lab compare` with the plain model", f"{unit:.0f} s")
    for path in solutions():
        if numbers and path.name.split("_")[0].lstrip("0") not in numbers:
            continue
        places = {"CREC_LAB_DATA": data or "", "CREC_LAB_PREPARED": ""}
        with TemporaryDirectory() as cache, patch.dict(os.environ, places, CREC_LAB_CACHE=cache):
            taken = seconds(partial(execute, nbformat.read(path, as_version=4)))
        report(path.name, f"{taken / unit:.2f}×", f"{taken:.0f} s")
