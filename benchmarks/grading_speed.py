"""A class's copies of the notebook on EWC and MAS, marked by one command."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.timing import report, seconds
from crec_lab.course.handout import solutions

STUDENTS = 80


def grading() -> None:
    with TemporaryDirectory() as folder:
        for student in range(STUDENTS):
            shutil.copy(solutions()[5], Path(folder, f"student {student}.ipynb"))
        command = [sys.executable, "-m", "crec_lab", "grade", folder, "--out", f"{folder}/out.csv"]
        taken = seconds(partial(subprocess.run, command, check=True, capture_output=True))
        points = pd.read_csv(f"{folder}/out.csv").points.sum()
    report(f"Marking {STUDENTS} copies of notebook 6", f"{taken:.0f} s", f"{points} points")
