"""Online runs: what is measured, resumed and shown."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crec_lab
from crec_lab.cli import main
from crec_lab.config import Settings
from crec_lab.data.vocabulary import PAD
from crec_lab.extras import experts
from crec_lab.lab.analysis.buffer_history import BufferHistory
from crec_lab.lab.method_names import METHODS
from crec_lab.stream import make_stream
from tests.support import QUICK, assert_survives_interruptions

ONLINE = {"online": True, "width": 8, "batch_size": 20, "windows": 5}
SMALL = {"capacity": 20, "importance_samples": 8, "memory_epochs": 2}


@pytest.fixture(scope="module")
def online(benchmark):
    methods = [name for name in METHODS if "-em" not in name and "-im" not in name]
    methods.remove("closed-form")  # it needs other features
    runs = crec_lab.compare(methods, benchmark, workers=1, **ONLINE, **SMALL)
    return {run.method: run for run in runs}


def test_every_method_runs_and_only_gdumb_takes_a_window_at_once(online):
    ahead = {name for name, run in online.items() if "looked_ahead" in run.caveats}
    assert ahead == {"gdumb"} and len(online) == 16
    for name, run in online.items():
        assert run.accuracy.shape == (2 if name == "joint" else 4, 3)
        assert run.model().shapes.tasks == 5


def test_words_count_only_once_they_have_arrived(online, benchmark):
    stream = make_stream(benchmark, Settings(**online["er"].settings), 0, merged=False)
    words_so_far = np.cumsum((benchmark.tokens[stream.ids] != PAD).sum(axis=1))
    window_ends = np.cumsum([len(window) for window in stream.windows])
    places = [probe["examples"] for probe in online["er"].history[1:]]
    for stage, end in enumerate(np.bincount(stream.task).cumsum(), start=1):
        place = min(place for place in places if place >= end)
        kept = {
            name: run.checkpoint(stage)["method"] for name, run in online.items() if not run.joint
        }
        assert sum(kept["experts"]["task_words"]).sum() == words_so_far[place - 1]
        assert kept["dmm++"]["word_counts"].sum() == words_so_far[place - 1]
        assert kept["lexicon"]["sums"][0][-1, -1] == window_ends[window_ends <= place].max()


class Peeks(crec_lab.Method):
    def begin_task(self, task):
        self.last = task.ids[-1]
        return task

    def make_batch(self, ids):
        return self.load(ids, [self.last])


def test_a_method_that_looks_ahead_is_measured_only_at_the_windows_ends(benchmark):
    run = crec_lab.run(Peeks, benchmark, **ONLINE)
    stream = make_stream(benchmark, Settings(**run.settings), 0, merged=False)
    ends = np.cumsum([len(window) for window in stream.windows]).tolist()
    assert [probe["examples"] for probe in run.history[1:]] == ends
    assert crec_lab.summary_table([run]).caveats.item() == "measured at window ends"


def test_examples_of_a_later_window_or_of_the_test_split_are_refused(benchmark):
    for id, message in [("train", "a later window"), ("test", "the test split")]:
        fixed = {"last": benchmark.tasks[-1].ids[id][0], "begin_task": lambda _, task: task}
        with pytest.raises(crec_lab.InputError, match=message):
            crec_lab.run(type("Cheats", (Peeks,), fixed), benchmark, blur=0, **ONLINE)


class OwnStore(crec_lab.Method):
    """Keeps every example, under another name than `buffer`, and draws two for each step."""

    kept = ()

    def make_batch(self, ids):
        return self.load(ids, crec_lab.buffer.sample(self.kept, 2))

    def end_task(self, task):
        self.kept = [*self.kept, *task.ids]


@pytest.mark.parametrize("method", [crec_lab.ER(capacity=5000, replay_size=2), OwnStore])
def test_memory_is_what_is_kept_however_little_is_drawn(benchmark, method):
    run = crec_lab.run(method, benchmark, **ONLINE)
    examples = sum(len(task.ids["train"]) for task in benchmark.tasks)
    assert run.stages[-1]["old_examples_read"] < 10
    assert crec_lab.results_table([run]).memory.item() == examples


def test_many_windows_share_experts(benchmark, monkeypatch):
    monkeypatch.setattr(experts, "MOST_EXPERTS_ONLINE", 3)
    run = crec_lab.run("experts", benchmark, **ONLINE | {"windows": 8})
    kept = run.checkpoint()["method"]  # of windows 1-3, 4-6, and 7-8, which is the model's own
    assert (len(kept["task_words"]), len(kept["experts"])) == (3, 2)
    assert crec_lab.evaluate(run.model(), benchmark, "test").tolist() == run.accuracy[-1].tolist()


def test_a_batch_cannot_be_larger_than_a_window(tiny):
    with pytest.raises(crec_lab.InputError, match="too few for 4 windows with batches of 50"):
        crec_lab.run("er", tiny, online=True, windows=4, batch_size=50)
    assert sum(len(task.ids["train"]) for task in tiny.tasks) == 20
    assert crec_lab.run("er", tiny, online=True, windows=4).settings["batch_size"] == 5


@pytest.mark.parametrize(
    "settings", [{"decay_steps": 5}, {"adam_beta1": 0.5, "optimizer": "sgd"}], ids=str
)
def test_a_setting_that_would_do_nothing_is_refused(tiny, settings):
    with pytest.raises(crec_lab.InputError, match=f"{next(iter(settings))} does nothing"):
        crec_lab.run("er", tiny, online=True, **settings)


def test_a_stage_is_the_first_step_to_reach_its_tasks_end(benchmark):
    class Counts(crec_lab.Method):
        seen = before = windows = 0

        def make_batch(self, ids):
            self.before, self.seen = self.seen, self.seen + len(ids)
            return self.load(ids)

        def end_task(self, task):
            self.windows += 1

    steps = []
    run = crec_lab.run(Counts, benchmark, on_step=lambda *step: steps.append(step), **ONLINE)
    ends = np.cumsum([len(task.ids["train"]) for task in benchmark.tasks])
    for stage, end in enumerate(ends, start=1):
        saved = run.checkpoint(stage)["method"]
        assert saved["before"] < end <= saved["seen"]
        found = crec_lab.evaluate(run.model(stage), benchmark, "test")
        assert found.tolist() == run.accuracy[stage].tolist()
    assert saved["windows"] == 5
    total = sum(stage["steps"] for stage in run.stages)
    assert [step for step, *_ in steps] == [*range(1, total + 1)] and steps[-1][1] == "window 5"


def test_the_history_follows_the_stream(online, benchmark):
    run = online["er"]
    stream = make_stream(benchmark, Settings(**run.settings), 0, merged=False)
    examples = [0, *(probe["examples"] for probe in run.history[1:])]
    mix = np.array([probe["mix"] for probe in run.history[1:]])
    assert np.diff(examples) @ mix == pytest.approx(np.bincount(stream.task))
    assert mix[0, 0] > 0.5 and mix[-1, -1] > 0.5 and run.history[-1]["position"] == 3
    pooled = [np.average(probe["accuracy"], weights=run.sizes) for probe in run.history]
    along = np.interp(np.arange(len(stream.ids)) + 0.5, examples, pooled)
    assert run.metrics()["anytime"] == pytest.approx(along.mean())
    assert 0 < run.metrics()["worst_old"] <= run.accuracy[-1, :2].mean()
    assert np.isnan(online["joint"].metrics()["worst_old"])
    assert crec_lab.results_table([run, online["finetune"]]).memory.tolist() == [20, 0]


@pytest.mark.parametrize("method", ["joint", "dmm", "lwf", "gdumb", "experts", "lexicon"])
def test_an_online_run_survives_interruptions(benchmark, tmp_path, method):
    options = ONLINE | {"schedule": "exponential", "decay_steps": 4}
    options |= {
        "dmm": {"importance_samples": 4},
        "gdumb": {"capacity": 20, "memory_epochs": 2},
    }.get(method, {})
    assert_survives_interruptions(method, benchmark, tmp_path, every=7, **options)


def test_online_runs_are_never_averaged_with_others(benchmark, tmp_path):
    offline = crec_lab.run("er", benchmark, folder=tmp_path, **QUICK)
    streamed = crec_lab.run("er", benchmark, folder=tmp_path, seed=1, **ONLINE)
    table = crec_lab.summary_table([offline, streamed])
    assert table.seeds.to_dict() == {"er": 1, "er online": 1} and table.anytime["er"] == "-"
    assert "anytime" not in crec_lab.summary_table([offline])
    assert crec_lab.explore_forgetting([offline, streamed]).figure
    main(["report", str(tmp_path)])
    reported = pd.read_csv(tmp_path / "report/online.csv")
    assert reported.seeds.tolist() == [1]
    assert reported.anytime[0] == round(streamed.metrics()["anytime"], 3)
    sharper = crec_lab.run("er", benchmark, blur=0, **ONLINE)
    names = crec_lab.summary_table([offline, streamed, sharper]).index.tolist()
    assert names == ["er", "er online", "er(blur=0) online"]


@pytest.mark.parametrize(
    ("after_the_change", "blur", "marked"),
    [((68, 79), 0, True), ((68, 70), 0, False), ((77, 80), 0, False), ((68, 79), 0.05, False)],
    ids=["a gap", "no recovery", "noise", "no sharp change"],
)
def test_a_stability_gap_is_marked_with_its_depth(online, after_the_change, blur, marked):
    run = online["dmm"]
    points = zip((0, 1, 1 + 100 / 499, 2, 3), (10, 80, *after_the_change, 80), strict=True)
    history = [run.history[1] | {"position": at, "accuracy": [a, 0, 0]} for at, a in points]
    axes = crec_lab.plot_curve(
        [replace(run, history=history, settings=run.settings | {"blur": blur})], 1
    ).axes[0]
    assert ("stability gap: 12 points" in [text.get_text() for text in axes.texts]) == marked
    assert axes.get_yticks()[1] == (40 if marked else 0) and len(axes.texts) == 4 + marked


def test_the_explorers_show_an_online_run(online, benchmark):
    runs = [online[name] for name in ("joint", "finetune", "dmm", "gdumb", "experts")]
    axes = crec_lab.plot_curve(runs, 1).axes[0]
    assert axes.get_yticklabels()[0].get_text() == "mix"
    assert max(len(line.get_xdata()) for line in axes.lines) == len(runs[1].history)
    for explore, menu in [
        (crec_lab.explore_forgetting, "quantity"),
        (crec_lab.explore_buffer, "view"),
        (crec_lab.explore_importance, "view"),
    ]:
        explorer = explore(runs)
        for index in range(len(explorer.controls[menu].options)):
            explorer.controls[menu].index = index
            assert explorer.figure or "no such examples" in explorer.caption.value
    assert crec_lab.explore_grounding(runs).figure


def test_the_buffer_view_has_what_came_early(benchmark):
    run = crec_lab.run("dmm", benchmark, blur=0.3, importance_samples=4, **ONLINE | {"windows": 12})
    table = BufferHistory(run, benchmark).table(1)
    assert sorted(table.index[table.stored]) == sorted(run.checkpoint(1)["method"]["buffer"])
    assert table.task[table.stored].max() > 1


@dataclass
class OnlineEWC(crec_lab.Method):
    online: bool = False
    windows: str = "all"


def test_an_option_with_the_name_of_a_keyword_is_refused(benchmark):
    with pytest.raises(crec_lab.InputError, match="online is a keyword of run. Rename"):
        crec_lab.run(OnlineEWC, benchmark, **QUICK)


def test_the_flag_and_the_grid_key_make_the_same_run(tmp_path, one_worker):
    flags = "--methods er --online --set blur=0.1 --set batch_size=200 --set windows=2"
    main(["compare", *flags.split(), "--out", str(tmp_path)])
    [run] = crec_lab.load_runs(tmp_path)
    assert run.online and run.settings["blur"] == 0.1
    grid = 'methods = "er"\nonline = true\nblur = 0.1\nbatch_size = 200\nwindows = 2'
    (tmp_path / "grid.toml").write_text(grid)
    main(["sweep", str(tmp_path / "grid.toml"), "--out", str(tmp_path)])
    assert [found.folder for found in crec_lab.load_runs(tmp_path)] == [run.folder]


def test_the_manuals_examples_run(tmp_path, one_worker, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs/methods.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {"__name__": "__main__"})
    assert (tmp_path / "task1.png").exists() and "'worst_old'" in capsys.readouterr().out


def test_replay_on_one_task_warns_and_online_replays(benchmark, caplog):
    one = crec_lab.load_benchmark(**benchmark.source | {"tasks": "person+animal"})
    plain, replay = crec_lab.compare(["finetune", "er"], one, workers=1, **QUICK)
    assert "nothing old to replay" in caplog.text and "online=True" in replay.caveats["one_task"]
    assert not plain.caveats
    streamed = crec_lab.run("er", one, **ONLINE)
    assert streamed.stages[-1]["old_examples_read"] and "replay" not in str(streamed.caveats)
    assert crec_lab.plot_curve([streamed]) and np.isnan(streamed.metrics()["worst_old"])
