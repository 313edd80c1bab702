"""closed-form beside the same linear model trained by gradients, and its time beside DMM's."""

import argparse

import crec_lab
from benchmarks.timing import report
from crec_lab.lab.experiments.tables import differences_as_text
from crec_lab.lab.features.vision_language import OWL_VIT

SEEDS = [0, 1, 2]
RATES = {  # the best on val in the grid tuning/closed-form
    "refcoco": {"joint": 0.03, "first-task": 0.006, "finetune": 0.001},
    "refcoco+": {"joint": 0.006, "first-task": 0.006, "finetune": 0.001},
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.closed_form", description=__doc__)
parser.add_argument("photos", help="a part of RefCOCO or RefCOCO+ with its images")
benchmark = crec_lab.load_benchmark(parser.parse_args().photos, features=f"hf:{OWL_VIT}")

# Both are trained afresh and side by side, so that their times can be compared.
timed = crec_lab.compare(["closed-form", "dmm"], benchmark, seeds=SEEDS, reuse=False)
runs = [run for run in timed if run.name == "closed-form"]
for method, rate in RATES[benchmark.dataset.name].items():
    runs += crec_lab.compare(
        [method], benchmark, seeds=SEEDS, backbone="linear", learning_rate=rate
    )

print(crec_lab.summary_table(runs)[["LA", "LA_macro", "BWT", "state"]].to_string())
print(differences_as_text(crec_lab.differences(runs, "closed-form")).to_string())
solving, dmm = (sum(run.seconds for run in timed if run.name == n) for n in ("closed-form", "dmm"))
report("closed-form against DMM: time", f"{solving / dmm:.1f} times")
