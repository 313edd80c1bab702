"""What remembering costs in time: a whole run against finetuning's."""

from tempfile import TemporaryDirectory

import crec_lab
from benchmarks.timing import report

METHODS = ("finetune", "er", "dmm", "dmm++", "lexicon")


def method_costs(benchmark: crec_lab.Benchmark) -> None:
    with TemporaryDirectory() as folder:
        crec_lab.run("joint", benchmark, folder=folder, width=2, epochs=1, progress=False)  # warms
        runs = crec_lab.compare(METHODS, benchmark, folder=folder, workers=1, progress=False)
        for run in runs:
            ratio = f"{run.seconds / runs[0].seconds:.1f}×"
            report(f"A run of {run.method}", ratio, "", f"{run.seconds:.0f} s")
