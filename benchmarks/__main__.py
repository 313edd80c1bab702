"""Prints the table of docs/development.md."""

import argparse
import os

from benchmarks import against_plain, course_speed, explorer_speed, grading_speed

PARTS = ("compare", "paper", "course", "explorers", "grading")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--data", type=os.path.abspath, help="RefCOCO (default: the built-in scenes)")
parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="for `paper`")
parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
parser.add_argument("--notebooks", nargs="+", default=[], metavar="N", help="such as 1 8")
options = parser.parse_args()

print("| Measure | Result | Detail |\n|---|---|---|")
if "compare" in options.only and options.data:
    # A round on RefCOCO takes minutes, which evens out slow moments as repeats would.
    against_plain.compare("`crec-lab compare` on RefCOCO", "--data", options.data, repeats=1)
elif "compare" in options.only:
    against_plain.compare("`crec-lab compare`")
if "paper" in options.only:
    against_plain.paper_sizes(options.device)
if "course" in options.only:
    course_speed.notebooks(options.notebooks, options.data)
if "explorers" in options.only:
    explorer_speed.explorers(options.data)
if "grading" in options.only:
    grading_speed.grading()
