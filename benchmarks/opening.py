"""Records the picks on the course's opening photograph, and draws them for the README."""

import argparse
import json
from pathlib import Path

import crec_lab
from crec_lab import course
from crec_lab.course.diagrams.opening import PHOTOGRAPH, RECORD
from crec_lab.lab.views.ground import ground_each_stage

WORDS = "the woman in uniform"

parser = argparse.ArgumentParser(prog="python -m benchmarks.opening", description=__doc__)
parser.add_argument("runs", help="a folder with runs of finetune and dmm on RefCOCO")
runs = crec_lab.load_runs(parser.parse_args().runs)
rows = ground_each_stage(runs, PHOTOGRAPH, WORDS)
record = {
    "expression": WORDS,
    "tasks": runs[0].tasks,
    "candidates": [[*map(round, box), name] for *box, name in rows[0][0].candidates],
    "picks": {
        method: {
            run.seed: [answer.category for answer in row]
            for run, row in zip(runs, rows, strict=True)
            if run.method == method
        }
        for method in ("finetune", "dmm")
    },
}
RECORD.write_text(json.dumps(record, indent=1) + "\n")
course.diagram("forgetting").savefig(Path(__file__).parents[1] / "docs/photograph.png")
