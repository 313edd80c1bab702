"""Prints the table of docs/speed.md."""

import argparse
import os

import torch

import crec_lab
from benchmarks import course_speed, explorer_speed, method_costs, model_speed, whole_commands
from benchmarks.against_release import against_release
from benchmarks.grading_speed import grading
from benchmarks.timing import report
from crec_lab._support.seeds import isolated

PARTS = ("small", "paper", "explorers", "methods", "course", "grading", "commands", "release")


def has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported()
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--data", type=os.path.abspath, help="RefCOCO (default: the built-in scenes)")
parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
parser.add_argument(
    "--runs", help="a folder of runs for the explorers to reuse (default: the cache)"
)
parser.add_argument("--notebooks", nargs="+", default=[], metavar="N", help="such as 1 8b")
options = parser.parse_args()

benchmark = crec_lab.load_benchmark(options.data)
print(
    f"{benchmark}; torch {torch.__version__}, {options.device}, {torch.get_num_threads()} threads\n"
)
print("| Measure | Result | Target | Detail |\n|---|---|---|---|")
model_speed.matrix_product(options.device)
if "small" in options.only:
    contest = model_speed.Contest(benchmark, "small", options.device)
    contest.training("train", rounds=31, target="≥ 4×")
    with isolated(threads=1):  # as a run of the laptop preset trains
        contest.training("train", rounds=31, target="")
    contest.evaluation(400, rounds=3)
    contest.importance(rounds=3)
if "paper" in options.only:
    contest = model_speed.Contest(benchmark, "paper", options.device)
    for split in ("val", "train"):
        contest.training(split, rounds=3, target="≥ 3×")
    if has_bfloat16(options.device):
        contest.training("val", rounds=3, target="≥ 8×", bfloat16=True)
    else:
        report("Training, paper sizes, bfloat16", "not measured", "≥ 8×", "this CPU lacks it")
    contest.evaluation(60, rounds=3)
if "explorers" in options.only:
    explorer_speed.explorers(benchmark, options.runs)
if "methods" in options.only:
    method_costs.method_costs(benchmark)
if "course" in options.only:
    course_speed.notebooks(options.notebooks, options.data)
if "grading" in options.only:
    grading()
if "commands" in options.only:
    whole_commands.scaling()
    whole_commands.command("`crec-lab --help`", "≤ 0.5 s", "--help")
    whole_commands.command("`crec-lab compare`, from nothing", "≤ 60 s", "compare")
    if options.data:
        arguments = ["compare", "--data", options.data, "--methods", "dmm"]
        whole_commands.command("`crec-lab compare --methods dmm` on RefCOCO", "≤ 60 s", *arguments)
        whole_commands.official_size(options.data)
if "release" in options.only:
    against_release(options.data)
