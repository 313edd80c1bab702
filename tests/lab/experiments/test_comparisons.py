"""The control that stops, differences, tuning and orders, from Python to the report."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import crec_lab
from crec_lab import InputError
from crec_lab.cli import main
from crec_lab.lab.analysis.differences import note_on_stopping
from crec_lab.lab.runs.checkpoints import save_checkpoint
from crec_lab.lab.runs.trials import without_rejected
from tests.support import QUICK, assert_identical


def reordered(benchmark, order):
    return crec_lab.load_benchmark(**benchmark.source | {"order": order})


def words_in(figure):
    return " ".join(
        text.get_text().replace("\n", " ")
        for text in figure.findobj(lambda a: hasattr(a, "get_text"))
    )


def test_first_task_is_finetuning_until_task_1_ends_and_then_flat(benchmark, runs):
    stopped = crec_lab.run("first-task", benchmark, **QUICK)
    assert_identical(stopped.checkpoint()["model"], runs[2].checkpoint(1)["model"])
    assert (stopped.accuracy[1:] == runs[2].accuracy[1]).all()
    assert stopped.metrics()["LA_macro"] == pytest.approx(sum(runs[2].accuracy[1]) / 3)


def test_online_it_stops_where_task_1_would_end(tiny):
    stopped, going = crec_lab.compare(
        ["first-task", "finetune"], tiny, online=True, windows=4, workers=1
    )
    assert [stage["steps"] for stage in going.stages] == [0, 2, 2]
    assert [stage["steps"] for stage in stopped.stages] == [0, 2, 0]


@pytest.fixture
def invented(tiny, tmp_path):
    """A run with these answers to two tasks, of two and of six images with one example each."""
    like = crec_lab.run("finetune", tiny, **QUICK)

    def invent(name, seed, correct, kind="MAS"):
        (folder := tmp_path / f"{name}{seed}").mkdir()
        saved = {
            "method": {},
            "correct": pd.Series(correct).to_numpy(),
            "images": pd.RangeIndex(8).to_numpy(),
        }
        for stage in range(3):
            save_checkpoint(folder / f"stage-{stage}.safetensors", saved)
        facts = {
            "sizes": [2, 6],
            "stage_hashes": [""] * 3,
            "code": like.code | {"lab_classes": [kind]},
        }
        return replace(like, name=name, seed=seed, folder=folder, **facts)

    return invent


def test_differences_worked_by_hand(invented):
    runs = [invented("a", 0, [1, 1, 1, 0, 0, 0, 0, 0]), invented("b", 0, [0] * 8)]
    [row] = crec_lab.differences(runs, "b").itertuples()
    # Three gains of 100 and five of 0: s = 51.755, and t = 2.3646 with 7 degrees of freedom.
    assert (row.difference, row.high) == pytest.approx(
        (37.5, 37.5 + 2.3646 * 51.755 / 8**0.5), abs=0.01
    )
    assert (row.method, row.seeds, row.covers) == ("a", 1, "images only")
    assert crec_lab.differences(runs, "b", "LA_macro").difference.item() == pytest.approx(
        (100 + 100 / 6) / 2
    )
    assert "since there is one seed" in words_in(crec_lab.plot_differences(runs, "b"))


def test_only_the_same_seeds_are_paired(invented):
    runs = [invented("a", 0, [1] * 8), invented("a", 1, [0] * 8), invented("b", 0, [0] * 8)]
    assert crec_lab.differences(runs, "b").difference.item() == 100
    with pytest.raises(InputError, match="no seed in common"):
        crec_lab.differences(runs[1:], "b")
    with pytest.raises(InputError, match="Unknown baseline 'finetune'. Choose from: a, b"):
        crec_lab.differences(runs)


def test_the_sentence_on_stopping_needs_a_continual_method_clearly_above(invented):
    control = invented("first-task", 0, [0] * 8, "FirstTask")
    joint, slight = invented("joint", 0, [1] * 8, "Joint"), invented("a", 0, [1] + [0] * 7)
    assert "No continual method is clearly above" in note_on_stopping([control, joint, slight])
    assert not note_on_stopping([control, slight, invented("b", 0, [1] * 7 + [0])])
    assert not note_on_stopping([joint, slight])


def test_saved_runs_give_intervals_without_their_data(runs, benchmark):
    moved = [
        replace(
            run, data=run.data | {"content": "", "source": run.data["source"] | {"data": "gone"}}
        )
        for run in runs
    ]
    table = crec_lab.differences(moved).set_index("method")
    means = crec_lab.results_table(runs).groupby("method").LA.mean()
    assert table.difference.to_dict() == pytest.approx(
        (means - means["finetune"]).drop("finetune").to_dict()
    )
    images = {benchmark.dataset.examples[id].image for id in benchmark.tasks[0].ids["test"]}
    assert crec_lab.accuracy_by_task(moved).columns[0] == f"person ({len(images)} images)"
    assert "± is the SD over seeds" in crec_lab.summary_table(runs).to_string()


def test_tune_chooses_on_val_and_tests_the_same_weights(benchmark, tmp_path, steps, capsys):
    rates, shared = [1e-5, 1e-3, 0.02], QUICK | {"workers": 1, "folder": tmp_path}
    [best] = crec_lab.tune("joint", benchmark, learning_rate=rates, **shared)
    trials = crec_lab.load_runs(tmp_path)
    assert len(steps) == 3 * best.stages[1]["steps"] and best.folder in {
        run.folder for run in trials
    }
    on_val = {
        run.settings["learning_rate"]: crec_lab.answers_table(run, split="val").correct.mean()
        for run in trials
    }
    assert best.settings["learning_rate"] == max(on_val, key=on_val.get) == 0.02
    assert best.settings["split"] == "test" and best.method == "joint tuned"
    told = capsys.readouterr().out
    assert (
        f"{100 * on_val[1e-3]:.1f} (learning_rate=0.001)" in told
        and "the highest learning_rate tried" in told
    )
    assert crec_lab.summary_table(trials).index.tolist() == ["joint tuned"]
    steps.clear()
    crec_lab.tune("joint", benchmark, learning_rate=[*rates, 5], **shared)
    assert len(steps) == best.stages[1]["steps"]


@pytest.mark.parametrize(
    ("on_val", "best", "edge"),
    [([50, 60, 55], 3, ""), ([60, 50, 55], 1, "lowest"), ([50, 55, 60], 10, "highest")],
)
def test_the_test_accuracy_has_no_say_and_an_edge_is_named(runs, on_val, best, edge):
    trials = [
        replace(
            runs[4],
            tuned=["strength"],
            options={"strength": value},
            val_accuracy=la,
            stages=run.stages,
        )
        for value, la, run in zip([1, 3, 10], on_val, runs[::2], strict=False)
    ]
    [chosen] = without_rejected(trials)
    assert chosen.options == {"strength": best}
    assert chosen.tuned_to_edge == (edge and f"{edge} strength")
    assert ("best was" in crec_lab.summary_table([chosen])) == bool(edge)


def test_tune_needs_a_list(tiny):
    with pytest.raises(InputError, match=r"Give a list of values"):
        crec_lab.tune("mas", tiny, strength=3)


def test_orders_are_reversed_or_drawn_from_a_seed(benchmark):
    def names(order):
        return [task.name for task in reordered(benchmark, order).tasks]

    assert names("reversed") == names("given")[::-1] != names("given")
    assert names(1) == [
        names("given")[at] for at in (0, 2, 1)
    ]  # random.Random(1) draws 0.13, 0.85, 0.76
    assert [t.name for t in reordered(reordered(benchmark, 1), 1).tasks] == names(1)
    with pytest.raises(InputError, match="order must be"):
        names("random")


def test_two_orders_share_a_table_and_a_figure(benchmark, runs):
    last = crec_lab.run("finetune", reordered(benchmark, "reversed"), **QUICK)
    names = ["finetune (person first)", "finetune (person last)"]
    assert crec_lab.summary_table([runs[2], last]).index.tolist() == names
    assert crec_lab.results_table([runs[2], last]).method.tolist() == names
    first, second = crec_lab.plot_curve([runs[2], last], 1).axes[0].lines[:2]
    assert second.get_ydata().tolist() == last.accuracy[:, 2].tolist()  # people, in both
    assert (
        first.get_color() == second.get_color() and first.get_linestyle() != second.get_linestyle()
    )
    assert "person last" in words_in(crec_lab.plot_forgetting([runs[2], last]))
    assert crec_lab.accuracy_by_task([runs[2], last]).iloc[1, 0] == last.accuracy[-1, 2].round(1)


GRID = """
dataset = "refcoco"
tasks = "person, animal+food"
order = ["given", "reversed"]
methods = ["first-task", "mas", "dmm"]
strength = [0.1, 1]
tune = "strength"
min_word_count = 1
width = 8
epochs = 1
"""


def test_one_grid_compares_tuned_methods_in_two_orders(scenes, tmp_path, monkeypatch, capsys):
    shutil.copytree(scenes, tmp_path / "data/refcoco", ignore=shutil.ignore_patterns("images"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "grid.toml").write_text(GRID)
    main(["sweep", "grid.toml"])
    assert "mas tuned (animal+food last), LA on val" in capsys.readouterr().out
    main(["report", "results", "--baseline", "mas,first-task"])
    report = tmp_path / "results/report"
    assert (
        len([*tmp_path.glob("results/runs/*")]) == 10 and len(pd.read_csv(report / "runs.csv")) == 6
    )
    assert (
        pd.read_csv(report / "other.csv").method.tolist()
        == ["first-task", "mas tuned", "dmm tuned"] * 2
    )
    table = pd.read_csv(report / "differences.csv").query(
        "method == 'dmm tuned' and metric == 'LA'"
    )
    assert len(set(zip(table.baseline, table.order, strict=True))) == 4
    page = (report / "report.md").read_text("utf-8")
    assert (
        page.count("LA on val") == 4
        and page.count("Oracle features") == 1
        and "Left out" not in page
    )
    assert "Gap closed" not in page  # it has no finetuning

    (tmp_path / "grid.toml").write_text(GRID.replace('"strength"', '"order"'))
    with pytest.raises(SystemExit, match="tune names 'order'"):
        main(["sweep", "grid.toml"])


def test_the_command_prints_the_intervals_and_the_sentence(scenes, tmp_path, capsys):
    options = "--tasks animal,person --order reversed --methods first-task,finetune --workers 1"
    main(
        [
            "compare",
            "--data",
            str(scenes),
            "--out",
            str(tmp_path),
            *options.split(),
            "--set",
            "learning_rate=0",
        ]
    )
    told = capsys.readouterr().out
    assert "LA against first-task" in told and "No continual method is clearly above" in told
    assert json.loads(next(tmp_path.rglob("run.json")).read_text())["tasks"] == ["person", "animal"]
    assert (tmp_path / "differences.png").exists()
