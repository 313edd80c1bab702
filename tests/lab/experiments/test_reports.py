import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest

import crec_lab
from crec_lab import course
from crec_lab.cli import main
from crec_lab.course.recorded_runs import MEASURED
from crec_lab.lab.datasets.scenarios import SCENARIOS
from crec_lab.lab.datasets.tasks import PAPER_TASKS
from crec_lab.lab.experiments.sweeps.grid import read_grid
from crec_lab.lab.runs.run import label, save_run


@pytest.fixture
def invent(runs, tmp_path):
    """Saves a CRefCOCO run in which every trained accuracy is `la`."""

    def invent(method, seed, la, options=None, shown=None, **settings):
        like, is_joint = runs[0], method == "joint"
        stage = like.stages[0] | {"accuracy": [la] * 5, "module_weights": [0.5, 0.3, 0.2]}
        stage |= {"task_known": [la] * 5, "wrong_kind": [0] * 5}
        run = replace(
            like,
            name=method,
            shown=shown or {},
            defaults={"capacity": 120},
            trained_at=(number := len(list(tmp_path.iterdir()))),
            seed=seed,
            options=options or {},
            settings=like.settings | settings,
            data=like.data | {"name": "refcoco"},
            tasks=PAPER_TASKS[5].split(", "),
            sizes=[10] * 5,
            joint=is_joint,
            stages=[stage | {"accuracy": [10] * 5}] + [stage] * (1 if is_joint else 5),
            folder=tmp_path / f"run-{number}",
        )
        run.folder.mkdir()
        save_run(run)

    return invent


def report(folder):
    main(["report", str(folder)])
    return re.sub(" +", " ", (folder / "report/report.md").read_text(encoding="utf-8"))


def test_tables_hold_hand_worked_means_and_the_papers_figures(invent, tmp_path):
    for method, values in {"joint": [90, 90], "finetune": [48, 52], "dmm": [77, 80, 83]}.items():
        for seed, la in enumerate(values):
            invent(method, seed, la, {"capacity": 120} if method == "dmm" else {})
    invent("n-im", 0, 60)
    invent("n-em", 0, 64)
    invent("dmm", 0, 70, {"capacity": 80}, {"capacity": 80})
    page, folder = report(tmp_path), tmp_path / "report"
    assert (
        "| dmm | 3 | 80.0 ± 3.0 (76.12) | 80.0 ± 3.0 | 80.0 ± 3.0 (82.20) | 70.0 ± 3.0 (43.46) |"
        in page
    )
    assert "| mas | 1 | 60.0 (66.70) |" in page and "| n-em | 1 | 64.0 (68.46) |" in page
    assert "0.50 ± 0.00 (0.51) | 0.30 ± 0.00 (0.14) | 0.20 ± 0.00 (0.35)" in page
    assert "features: pixels; annotated boxes" in page and "width 8 (paper: 512)" in page
    table = pd.read_csv(folder / "table2.csv", index_col="method")
    assert table.gap_closed.to_dict() == {"joint": 100, "finetune": 0, "mas": 25, "dmm": 75}
    assert pd.read_csv(folder / "memory.csv").method.tolist() == ["dmm(capacity=80)", "dmm"]
    assert r"\textbf{80.0} $\pm$ 3.0 (76.12)" in (folder / "table2.tex").read_text()
    assert {file.stem for file in folder.glob("*.tex")} == {"table2", "table4", "table6", "memory"}
    assert f"Trained with crec_lab {crec_lab.__version__}, Python 3." in page
    assert len(pd.read_csv(folder / "runs.csv")) == 10
    assert PIL.Image.open(next(folder.glob("curves-*.png"))).width == 840


def test_unlike_runs_are_never_averaged(invent, tmp_path):
    invent("dmm", 0, 11, {"capacity": 120})
    invent("dmm", 0, 22, {"capacity": 120})
    invent("dmm", 1, 33, {"capacity": 80})
    invent("dmm", 1, 44, {"capacity": 120}, split="val")
    page = report(tmp_path)
    assert "(split=test) | dmm | 1 | 22.0 (76.12)" in page and "Left out: 1 runs" in page
    assert "dmm(capacity=80) | 1 | 33.0 |" in page
    assert "(split=val) | dmm | 1 | 44.0 |" in page  # the paper's figures are of test


def test_a_users_name_stays_text(invent, tmp_path):
    invent(r"=a|<b>$\x_&", 0, 50)
    assert r"=a\|\<b\>\$\\x\_\&" in report(tmp_path)
    latex = (tmp_path / "report/table2.tex").read_text()
    assert r"=a\textbar{}\textless{}b\textgreater{}\$\textbackslash{}x\_\&" in latex
    assert pd.read_csv(tmp_path / "report/table2.csv").method[0].startswith("'=")


@pytest.mark.parametrize("name", MEASURED)
def test_the_measured_runs_are_those_of_their_grid(name):
    def key(cell):
        usual = "linear" if cell.name == "closed-form" else "mattnet"
        backbone = cell.settings.get("backbone", usual)
        count = (
            len(SCENARIOS[tasks]) if (tasks := cell.source.get("tasks", 5)) in SCENARIOS else tasks
        )
        return (
            label(cell.name, dict(sorted(cell.options.items()))),
            cell.seed,
            cell.source["dataset"],
            count,
            backbone,
        )

    runs = course.measured(name)[["method", "seed", "dataset", "tasks", "backbone"]]
    assert sorted(map(tuple, runs.to_numpy())) == sorted(map(key, read_grid(name).points))


def test_task_orders_are_told_apart_by_name(benchmark, tmp_path):
    for order in ("person, animal", "animal, person"):
        ordered = crec_lab.load_benchmark(**benchmark.source | {"tasks": order})
        crec_lab.run("finetune", ordered, folder=tmp_path, width=4, epochs=1)
    page = report(tmp_path)
    assert (
        "MAttNet, person first" in page and "MAttNet, person last" in page and "data=" not in page
    )


def test_the_latex_and_the_figures_go_into_a_paper(invent, tmp_path):
    for method, la in {"joint": 90, "finetune": 50, "dmm": 80, "er": 80.04}.items():
        invent(method, 0, la)
    assert "## Table II: five tasks" in report(tmp_path)
    latex = (tmp_path / "report/table2.tex").read_text()
    assert r"\caption{Five tasks. In brackets" in latex and r"\pm" not in latex
    rows = {line.split(" & ")[1]: line for line in latex.splitlines() if line.count(" & ") > 4}
    assert r"\textbf{80.0} (76.12)" in rows["dmm"] and r"\textbf{80.0}" in rows["er"]
    assert "textbf" not in rows["joint"] and r"\textbf{50.0}" not in rows["finetune"]
    figures = [file.with_suffix(".pdf").read_bytes() for file in tmp_path.glob("report/*.png")]
    assert figures and all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in figures)


def test_the_manuals_accuracies_and_intervals_are_those_of_the_measured_runs():
    root = Path(__file__).parents[3]
    page = (root / "docs/results.md").read_text("utf-8")
    page = re.sub("## Two errors.*## Tuning", "", page, flags=re.S)
    runs = pd.concat(map(course.measured, MEASURED)).fillna({"order": ""})
    by_method = runs.groupby(["experiment", "order", "method"])
    means = np.vstack([by_method[metric].agg(["mean", "std"]) for metric in ("LA", "LA_macro")])
    found = pd.concat(
        pd.read_csv(root / f"data/measured/{name}-differences.csv") for name in MEASURED
    )
    intervals = found[["difference", "low", "high"]].to_numpy()
    intervals = np.vstack([intervals, -intervals[:, [0, 2, 1]]])  # a pair may be the other way
    number = r"([-+]?\d+\.\d)"
    for pattern, known in (
        (f"{number} ± {number}", means),
        (rf"{number} \({number} to {number}\)", intervals),
    ):
        cells = np.array(re.findall(pattern, page.replace("−", "-")), float)
        assert len(cells) > 100
        for cell in cells:
            assert (abs(known - cell) < 0.052).all(axis=1).any(), cell
