"""Prints what a notebook's cells show with five seeds, to read against its text."""

import argparse

import nbformat

from tests.notebooks import execute, solution

parser = argparse.ArgumentParser(prog="python -m benchmarks.seeds", description=__doc__)
parser.add_argument("name", help="the end of the notebook's name, such as forgetting")
parser.add_argument("--out", help="also save each executed copy, as OUT-SEED.ipynb")
options = parser.parse_args()

copies = []
for seed in range(5):
    notebook = nbformat.read(solution(options.name), as_version=4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("seed = 0", f"seed = {seed}")
    copies.append(execute(notebook))
    if options.out:
        nbformat.write(notebook, f"{options.out}-{seed}.ipynb")
for number, cells in enumerate(zip(*(copy.cells for copy in copies), strict=True)):
    shown = [
        "".join(out.get("text") or out.data["text/plain"] for out in cell.get("outputs", []))
        for cell in cells
    ]
    if len(set(shown)) > 1:
        print(f"Cell {number}", *shown, sep="\n")
