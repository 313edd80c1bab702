"""Moves every control, and compares what is drawn with the runs' own data."""

import gc
import html
import io
import re
import shutil
from collections import Counter
from types import SimpleNamespace

import ipywidgets as widgets
import matplotlib.figure
import matplotlib.pyplot as plt
import numpy as np
import PIL.Image
import pytest
import torch
from matplotlib.text import Text

import crec_lab
import crec_lab.course
from crec_lab import InputError
from crec_lab.batching.loader import Loader
from crec_lab.data.boxes import iou
from crec_lab.evaluation import predict
from crec_lab.lab.analysis.buffer_history import BufferHistory
from crec_lab.lab.views.figures.collage import Collage, Thumbnail
from crec_lab.lab.views.palette import look_of
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.progress import ProgressDisplay
from crec_lab.regularizers import by_name, flat_parameters
from tests.support import QUICK

AWKWARD = "<script>alert(1)</script> $x^2$ $\\frac$ 🦓 left"


def move(explorer, **values):
    for name, value in values.items():
        explorer.controls[name].value = value
    return explorer.figure


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def lines(figure):
    return {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}


def of(runs, method):
    return [run for run in runs if run.method == method]


def shown_example(explorer):
    return int(re.search(r"id (\d+)", explorer.caption.value)[1])


def test_regrouping_tasks_changes_the_counts(benchmark):
    dataset, explorer = benchmark.dataset, crec_lab.explore_tasks(benchmark)
    groups = {
        name[8:]: c.value for name, c in explorer.controls.items() if name.startswith("task of")
    }
    groups |= {"person": 2, "animal": 1, "sports": 1, "food": 0}
    figure = move(
        explorer, **{f"task of {name}": task for name, task in groups.items()}, unit="refs"
    )
    refs = {e.ref_id: e for e in dataset.examples if e.split == "train"}.values()
    counts = Counter(groups[dataset.categories[e.category].supercategory] for e in refs)
    assert [bar.get_width() for bar in figure.axes[0].containers[0]] == [
        counts[n] for n in (1, 2, 3)
    ]
    assert move(explorer, **{f"task of {name}": 0 for name in groups}) is None


def test_browsing_shows_the_tasks_own_expressions(benchmark):
    explorer = crec_lab.explore_tasks(benchmark)
    pages = [
        texts(move(explorer, view="Images", task=2, split="test", page=page)) for page in (1, 2)
    ]
    said = {benchmark.dataset.examples[id].text for id in benchmark.tasks[1].ids["test"]}
    shown = [{" ".join(t.strip("“”").split()) for t in page if t.startswith("“")} for page in pages]
    assert shown[0] != shown[1] and all(page and page <= said for page in shown)


def test_curves_bands_and_the_ceiling_are_the_runs_accuracies(runs):
    explorer = crec_lab.explore_forgetting(runs)
    dmm, joint = (np.array([run.accuracy for run in of(runs, name)]) for name in ("dmm", "joint"))
    drawn = lines(move(explorer, quantity=2, **{"show mas": False}))
    assert drawn.keys() == {"joint (upper baseline)", "finetune", "dmm"}
    assert drawn["dmm"] == pytest.approx(dmm[:, :, 1].mean(0))
    assert drawn["joint (upper baseline)"] == pytest.approx([joint[:, -1, 1].mean()] * 4)
    band = explorer.figure.axes[0].collections[-1].get_paths()[0].vertices[:, 1]
    assert set(band) == set(dmm[:, :, 1].ravel())
    for metric in ("AA", "FWT", "BWT"):
        reported = np.mean([run.metrics()[metric] for run in of(runs, "dmm")])
        assert np.nanmean(lines(move(explorer, quantity=metric))["dmm"]) == pytest.approx(reported)
    figure = move(explorer, quantity="matrix", method="dmm")
    assert [t.get_text().strip("[]") for t in figure.axes[0].texts] == [
        f"{a:.0f}" for a in dmm.mean(0).flat
    ]


def test_points_within_tasks_come_from_the_history(runs):
    explorer = crec_lab.explore_forgetting(runs[-1])
    after_tasks, drawn = (
        line.get_ydata() for line in move(explorer, within_tasks=True).axes[0].lines
    )
    assert after_tasks == pytest.approx(runs[-1].accuracy[:, 0])
    assert re.findall(r">([\d.]+)<", explorer.table.value)[-4:] == [f"{a:.1f}" for a in after_tasks]
    assert len(drawn) > 8 and drawn == pytest.approx([p["accuracy"][0] for p in runs[-1].history])
    assert move(explorer, **{"show dmm": False}) is None and "Tick" in explorer.caption.value


def test_a_students_methods_differ_in_colour_within_a_figure():
    names = ["MyEWC", "dmm", "MyWIM", *"abcde"]
    assert look_of("MyEWC")[0] == look_of("MyWIM")[0]
    assert len({look_of(name, names)[0] for name in names}) == len(names)


def test_a_method_has_its_colour_in_every_figure(runs):
    colour = look_of("dmm")[0]
    for figure in crec_lab.plot_forgetting(runs), crec_lab.plot_importance(runs, "mas"):
        assert [line.get_color() for line in figure.axes[0].lines if line.get_label() == "dmm"] == [
            colour
        ]
    dots = crec_lab.plot_spread(runs).axes[0].collections[-1].get_offsets()[:, 0]
    assert dots.tolist() == pytest.approx([run.metrics()["LA"] for run in of(runs, "dmm")])


def test_grounding_shows_each_checkpoints_box(benchmark, runs):
    explorer = crec_lab.explore_grounding(runs)
    ticked = [name for name, box in explorer.controls.items() if box.value is True]
    assert ticked == ["show finetune", "show dmm"]
    figure = move(
        explorer, where="any example", task=2, page=3, **{"show mas": True, "show joint": True}
    )
    assert [text[:7] for text in texts(figure) if text.startswith("after")] == [
        "after 2",
        "after 3",
    ]
    figure = move(explorer, band=(1, 2, 3))
    assert "(task 2: animal+food)" in " ".join(texts(figure))
    example = shown_example(explorer)
    assert example == benchmark.tasks[1].ids["test"][2]
    expected, boxes = [], benchmark.objects.boxes.xywh
    for run in (runs[2], runs[6], runs[4], runs[0]):
        for stage in range(1, len(run.stages)):
            [choice], [right], *_ = predict(run.model(stage), benchmark, [example])
            overlap = iou(boxes[choice], boxes[benchmark.targets[example]])
            expected.append(f"{'✓' if right else '✗'} IoU {overlap:.2f}")
    rows = [expected[0:3], expected[3:6], expected[6:9], expected[9:] * 3]
    by_task = [mark for column in zip(*rows, strict=True) for mark in column]
    assert [text[3:13] for text in texts(figure) if "IoU" in text] == by_task  # after its number
    figure = move(explorer, **{"show mas": False})
    assert [t[:10] for t in texts(figure) if "IoU" in t] == expected[:6] + expected[9:]
    move(explorer, **{"show mas": True})
    figure = move(explorer, view="One task at a time", play=2)
    assert [text[:10] for text in texts(figure) if "IoU" in text] == [*expected[1::3], expected[-1]]


def test_the_filters_find_what_they_say(runs):
    explorer = crec_lab.explore_grounding(runs)
    finetune, dmm = (
        [run.checkpoint(stage)["correct"][: run.sizes[0]] for stage in (1, 2, 3)]
        for run in (runs[2], runs[6])
    )
    count = (finetune[0] & ~finetune[2] & dmm[0] & dmm[1] & dmm[2]).sum()
    move(explorer, where="finetune forgot it, dmm kept it", task=1)
    assert (f">{count} examples fit" if count else "No example fits") in explorer.caption.value
    figure = move(explorer, where="everyone fails", task=0, view="One task at a time")
    assert [text[0] for text in texts(figure) if "IoU" in text] == ["✗"] * 2


def test_a_typed_expression_is_answered_live_with_reasons(benchmark, runs):
    explorer = crec_lab.explore_grounding(runs)
    figure = move(
        explorer, where="any example", view="Why", method="mas", after_task=2, expression="Red DOG!"
    )
    loader = Loader(benchmark, runs[0].model())
    batch, _ = loader.candidate_batch([shown_example(explorer)], ["red dog"])
    with torch.no_grad():
        output = runs[4].model(2)(batch)
    assert f"subject  w = {output.module_weights[0, 0]:.2f}" in texts(figure)
    parts = np.array([[bar.get_width() for bar in bars] for bars in figure.axes[1].containers])
    assert parts.sum(axis=0) == pytest.approx(output.score.sort(descending=True)[0][:5], abs=1e-5)
    shades = figure.axes[0].collections[0].get_facecolor()[1:7, 3]  # after the method's swatch
    assert shades == pytest.approx(output.word_attention[0].flatten(), abs=1e-5)


@pytest.mark.parametrize("view", ["Task by task", "Why"])
def test_typed_words_have_no_target_and_only_unknown_ones_are_named(runs, view):
    explorer = crec_lab.explore_grounding(runs)
    assert "Yellow" in " ".join(texts(move(explorer, where="any example", view=view)))
    shown = " ".join(texts(move(explorer, expression="red dog"))) + explorer.caption.value
    assert "Yellow" not in shown and "know" not in shown
    move(explorer, expression="red wombat")
    assert "does not know: wombat." in explorer.caption.value


@pytest.mark.parametrize("view", ["Task by task", "Why"])
@pytest.mark.filterwarnings("error::UserWarning")
def test_awkward_text_stays_text(runs, view):
    explorer = crec_lab.explore_grounding(runs)
    figure = move(explorer, where="any example", view=view, expression=AWKWARD)
    assert (
        html.escape(AWKWARD) in explorer.caption.value and "<script" not in explorer.caption.value
    )
    [title] = [text for text in figure.findobj(Text) if AWKWARD in text.get_text()]
    assert not title.get_parse_math()
    assert move(explorer, expression="dog " * 60) is not None
    assert move(explorer, expression="?!") is None and "no words" in explorer.caption.value


def test_the_gallery_and_quotas_are_the_saved_buffer(benchmark, runs):
    explorer = crec_lab.explore_buffer(runs)
    before, now = (set(runs[6].checkpoint(stage)["method"]["buffer"]) for stage in (1, 2))
    for view, ids in {"stored": now, "entered": now - before, "evicted": before - now}.items():
        move(explorer, after_task=2, view=view)
        pages = range(1, explorer.controls["page"].max + 1)
        tiles = [
            text for page in pages for text in texts(move(explorer, page=page)) if ", w_sub" in text
        ]
        shown = [" ".join(re.match("“(.*)”", tile, re.DOTALL)[1].split()) for tile in tiles]
        assert ids and Counter(shown) == Counter(benchmark.dataset.examples[id].text for id in ids)
    quotas = [len(now.intersection(task.ids["train"])) for task in benchmark.tasks[:2]]
    labels = [text for text in texts(move(explorer, view="quotas")) if "kept" in text]
    assert labels == [f"{len(before - now)} evicted\n{quotas[0]} kept", f"{quotas[1]} kept"]
    title = f"of the {len(before - now)} examples that were evicted from the buffer after task 2"
    assert any(text.endswith(title) for text in texts(move(explorer, view="evicted")))
    categories = {benchmark.dataset.examples[id].category for id in now}
    assert move(explorer, view="coverage").axes[0].get_title().startswith(f"{len(categories)} of")


def test_another_rule_or_capacity_needs_no_retraining(runs):
    memories, explorer = BufferHistory(runs[6], None), crec_lab.explore_buffer(runs)
    assert memories.table(3, "m-em").equals(memories.table(3))
    assessed = runs[6].checkpoint(1)["method"]["assessed"]
    figure = move(explorer, view="scores", rule="high", capacity=5)
    highest = (assessed["loss"] * assessed["subject_weight"]).topk(5).indices
    assert sorted(figure.axes[1].lines[1].get_ydata()) == sorted(assessed["loss"][highest].tolist())
    assert any(f" {(assessed['loss'] == 0).sum()} ties" in text for text in texts(figure))
    assert move(explorer, method="finetune") is None and "keeps no buffer" in explorer.caption.value


def test_importance_views_show_the_saved_importance(runs):
    explorer, model = crec_lab.explore_importance(runs), runs[6].model()
    importance = runs[6].checkpoint(2)["method"]["importance"]
    moved = (flat_parameters(runs[2].model(3)) - flat_parameters(runs[2].model(2))).abs().detach()
    trained = flat_parameters(model) != flat_parameters(runs[6].model(0))
    top = moved[trained][importance[trained].argsort(stable=True)][-(trained.sum() // 10) :].mean()
    assert lines(move(explorer, method="dmm", after_task=2))["finetune"][-1] == pytest.approx(top)
    pieces = by_name(model, importance)
    first_bar = move(explorer, view="layers").axes[0].collections[0].get_segments()[0]
    assert 10 ** first_bar[1, 0] == pytest.approx(
        pieces["language.embedding.weight"].mean().item(), rel=1e-4
    )
    shares = [
        bars[1].get_width() for bars in move(explorer, view="module weights").axes[0].containers
    ]
    means = [
        torch.cat(
            [value.flatten() for name, value in pieces.items() if name.startswith(module)]
        ).mean()
        for module in ("subject", "location", "relation")
    ]
    assert shares == pytest.approx(np.array(means) / sum(means).item(), rel=1e-4)
    assert explorer.controls["method"].layout.display == "none"
    assert move(explorer, view="layers", method="finetune") is None
    assert "no importance" in explorer.caption.value


@pytest.fixture(scope="module")
def one_cell(benchmark):
    labels = crec_lab.load_benchmark(**benchmark.source | {"features": "labels"})
    methods = ["frozen", "first-task", "mas", "dmm", "finetune"]
    return crec_lab.compare(methods, labels, workers=1, importance_samples=8, **QUICK)


@pytest.mark.xdist_group("one cell")
def test_the_controls_are_never_taken_for_the_method_that_forgets(one_cell):
    for runs, expected in ((one_cell, ["finetune", "dmm"]), (one_cell[:4], ["dmm", "mas"])):
        controls = crec_lab.explore_grounding(runs).controls.items()
        assert [name[5:] for name, c in controls if name[:5] == "show " and c.value] == expected
    explorer = crec_lab.explore_grounding(one_cell)
    ticks = {f"show {name}": True for name in ("frozen", "first-task")}
    assert "first-task" in texts(move(explorer, where="everyone fails", **ticks))
    assert "examples fit “everyone fails”" in explorer.caption.value


@pytest.mark.xdist_group("one cell")
def test_with_one_cell_nothing_is_tinted_and_the_targets_row_is_marked(one_cell):
    table = crec_lab.answers_table(one_cell[-1])
    figure = crec_lab.plot_reasons(one_cell[-1], table.id[table.correct].iloc[0])
    assert "Purple: the pick. Yellow: the target." in texts(figure)
    marked = [label.get_bbox_patch() is not None for label in figure.axes[1].get_yticklabels()]
    assert marked == [True, False, False, False, False]


@pytest.mark.xdist_group("one cell")
def test_parameters_that_cannot_move_do_not_count_in_a_mean(one_cell):
    run, explorer = one_cell[2], crec_lab.explore_importance(one_cell)
    assert (lines(move(explorer, method="mas"))["finetune"] > 0).all()
    start, then, end = (flat_parameters(run.model(n).subject).detach() for n in (0, 1, 3))
    assert (start == end).float().mean() > 0.05
    bar = move(explorer, view="modules").axes[0].containers[0][0]
    assert bar.get_width() == pytest.approx((end - then).abs()[start != end].mean())
    for control in ("frozen", "first-task"):
        bars = move(explorer, method=control).axes[0].containers[0]
        assert [bar.get_width() for bar in bars] == [0] * 4


def test_an_empty_gallery_is_still_a_picture_and_a_full_one_has_a_key(runs):
    explorer = crec_lab.explore_buffer(runs)
    assert any(text.startswith("Yellow: the target.") for text in texts(explorer.figure))
    assert any("there are no examples" in text for text in texts(move(explorer, view="evicted")))


def test_fifty_moves_leave_one_image_and_no_figure_behind(runs):
    def pictures():
        gc.collect()
        return {thing for thing in gc.get_objects() if type(thing) is Picture}

    of_other_tests = pictures()  # these may be freed at any time, so they do not count
    explorer = crec_lab.explore_grounding(runs[6])
    move(explorer, where="any example", view="One task at a time")
    before = len(pictures() - of_other_tests)
    for page in range(2, 52):
        move(explorer, page=page)
    assert len(pictures() - of_other_tests) == before and not plt.get_fignums()
    assert sum(isinstance(child, widgets.Image) for child in explorer.screen.children) == 1


def test_a_students_method_on_annotations_without_images(scenes, tmp_path):
    class FirstFew(crec_lab.Replay):
        def end_task(self, task):
            self.buffer = self.buffer + task.ids[:3]

    folder = shutil.copytree(scenes, tmp_path / "bare", ignore=shutil.ignore_patterns("images"))
    benchmark = crec_lab.load_benchmark(folder, tasks="person,animal")
    crec_lab.run(FirstFew, benchmark, name="$mine_$", folder=tmp_path / "runs", **QUICK)
    [run] = crec_lab.load_runs(tmp_path / "runs")
    move(explorer := crec_lab.explore_buffer(run), after_task=2)
    assert "6 stored, 3 entered" in explorer.caption.value
    for figure in (
        crec_lab.plot_grounding(run, 0),
        crec_lab.plot_reasons(run, 0, "left person"),
        crec_lab.plot_buffer(run, "scores", rule="n-em", capacity=4),
        crec_lab.plot_forgetting([run]),
    ):
        assert figure.png().startswith(b"\x89PNG") and any("Oracle" in t for t in texts(figure))


def test_runs_that_do_not_belong_together_are_refused(benchmark, runs):
    labels = crec_lab.load_benchmark(**benchmark.source | {"features": "labels"})
    with pytest.raises(InputError, match="other data"):
        crec_lab.explore_grounding(runs, benchmark=labels)
    with pytest.raises(InputError, match="different data"):
        crec_lab.plot_curve([runs[2], crec_lab.run("finetune", benchmark, split="val", **QUICK)])
    other = crec_lab.run("er", benchmark, name="finetune", seed=5, **QUICK)
    assert crec_lab.summary_table([runs[2], other]).seeds.tolist() == [1, 1]


def test_the_users_matplotlib_settings_are_used_and_never_changed(runs):
    plt.switch_backend("svg")
    with plt.style.context(["dark_background", {"font.size": 15, "font.family": "serif"}]):
        before = dict(plt.rcParams)
        title = (figure := crec_lab.plot_curve(runs)).axes[0].title
        assert (title.get_color(), title.get_family()) == ("white", ["serif"])
        assert title.get_size() == 16.5 and figure.get_figwidth() == pytest.approx(1.5 * 8.4)
        assert crec_lab.plot_grounding(runs, 0).get_figwidth() == 8.4  # placed by the pixel
        assert dict(plt.rcParams) == before


@pytest.mark.parametrize(
    "plot",
    [
        lambda runs, _, **ax: crec_lab.plot_curve(runs, "BWT", **ax),
        lambda runs, _, **ax: crec_lab.plot_accuracy_matrix(runs[-1], **ax),
        lambda runs, _, **ax: crec_lab.plot_spread(runs, **ax),
        lambda runs, _, **ax: crec_lab.plot_buffer(runs[-1], "quotas", **ax),
        lambda runs, _, **ax: crec_lab.plot_importance(runs, "dmm", **ax),
        lambda runs, _, **ax: crec_lab.plot_importance(runs, "dmm", "layers", **ax),
        lambda runs, _, **ax: crec_lab.plot_importance(runs, "dmm", "module weights", **ax),
        lambda _, benchmark, **ax: crec_lab.plot_task_counts(benchmark.dataset, **ax),
        lambda *_, **ax: crec_lab.course.plot_measured(**ax),
    ],
)
def test_a_single_panel_goes_into_the_users_axes_and_nowhere_else(runs, benchmark, plot):
    figure = matplotlib.figure.Figure()
    other, ax = figure.subplots(1, 2)
    assert plot(runs, benchmark, ax=ax) is figure
    assert ax.has_data() and ax.get_xlabel() == plot(runs, benchmark).axes[0].get_xlabel()
    assert not (other.has_data() or figure.texts or figure.legends) and len(figure.axes) == 2


def test_the_floor_is_the_run_that_remembers_nothing_whatever_its_name(benchmark):
    runs = crec_lab.compare({"finetune": "er", "naive": "finetune"}, benchmark, workers=1, **QUICK)
    assert (
        "naive forgot it, finetune kept it"
        in crec_lab.explore_grounding(runs).controls["where"].options
    )


def test_the_buffer_shows_a_methods_own_score_whatever_its_name(benchmark):
    run = crec_lab.run("n-em", benchmark, name="mine", capacity=9, **QUICK)
    table = BufferHistory(run, benchmark).table(1)
    assert table.loss.any() and table.score.equals(table.loss)


def test_ten_tasks_keep_tiles_that_can_be_seen(scenes):
    benchmark = crec_lab.load_benchmark(
        scenes, tasks={f"part {n}": range(n, 600, 10) for n in range(10)}, features="pixels"
    )
    runs = crec_lab.compare(
        ["finetune", "er", "joint"], benchmark, workers=1, **QUICK | {"epochs": 1}
    )
    explorer = crec_lab.explore_grounding(runs)
    assert len(explorer.figure.photographs) == 4  # after the example's own task, and at the end
    band = move(explorer, band=(6, 7, 8, 9, 10))
    for figure, tiles in ((band, 10), (crec_lab.plot_grounding(runs, 0), 21)):
        assert len(figure.photographs) == tiles
        assert min(width for _, _, width, _ in figure.photographs) * 840 >= 130
    assert band.get_figheight() < 4.2 and "after 6: part 5" in texts(band)


def test_a_buffer_without_a_rule_shows_no_scores(benchmark, runs):
    er = crec_lab.run("er", benchmark, capacity=20, **QUICK)
    explorer = crec_lab.explore_buffer([runs[6], er])
    assert explorer.controls["method"].value == "dmm" and "score" in " ".join(
        texts(explorer.figure)
    )
    said = " ".join(texts(move(explorer, view="scores", method="er")))
    assert "score" not in said and "train split" in said
    assert not {"scores", "quotas"} & dict(explorer.controls["view"].options).keys()
    assert explorer.controls["rule"].layout.display == "none"


def test_the_printed_recipe_rebuilds_the_tasks_on_screen(benchmark):
    explorer = crec_lab.explore_tasks(benchmark)
    figure = move(explorer, **{"task of person": 5})
    assert [label.get_text()[0] for label in figure.axes[0].get_yticklabels()] == ["2", "3", "5"]
    recipe = html.unescape(re.search(r"crec_lab.load_benchmark\(.*\)", explorer.caption.value)[0])
    rebuilt = eval(recipe)
    assert [task.ids for task in rebuilt.tasks] == [benchmark.tasks[n].ids for n in (1, 2, 0)]
    assert rebuilt.source | {"tasks": 0} == benchmark.source | {"tasks": 0}


def test_the_dark_theme_spares_photographs(runs):
    chart, collage = (
        f._repr_mimebundle_()["text/html"]
        for f in (crec_lab.plot_spread(runs), crec_lab.plot_reasons(runs[0], 0))
    )
    assert "invert" in chart and (chart.count("0.00% 0.00%"), collage.count("0.00% 0.00%")) == (
        0,
        1,
    )


def test_the_bar_of_finished_runs_is_full():
    job = SimpleNamespace(name="", is_done=True)
    progress = ProgressDisplay([job, job])
    progress.close()
    assert progress.bar.n == 2


def test_a_metrics_curve_says_how_it_meets_the_table_and_which_seeds_it_has(runs):
    explorer = crec_lab.explore_forgetting(runs)
    figure = move(explorer, quantity="BWT")
    reported = crec_lab.results_table(runs).groupby("method").BWT.mean()
    assert "mean of these points" in explorer.caption.value
    assert f">{reported['dmm']:.1f}</td></tr>" in explorer.table.value
    assert any("Seeds 0, 1." in text for text in texts(figure))
    assert any("Seed 1." in text for text in texts(crec_lab.explore_grounding(runs, seed=1).figure))
    figure = move(explorer, **{f"show {name}": False for name in ("finetune", "mas", "dmm")})
    assert "Joint training learns all tasks at once, so it has no BWT." in texts(figure)


def test_many_methods_share_one_row_of_pictures(runs):
    explorer = crec_lab.explore_grounding(runs)
    figure = move(explorer, band=(1, 2, 3), **{f"show {run.method}": True for run in runs})
    marks = [text for text in texts(figure) if re.match(r"\d  [✓✗] IoU", text)]
    assert len(figure.photographs) == 3 and len(marks) == 4 * 3


def test_an_experts_line_stays_among_many_methods(runs, benchmark):
    experts = crec_lab.run("experts", benchmark, **QUICK)
    explorer = crec_lab.explore_grounding([*runs, experts], seed=0)
    alone = texts(move(explorer, **{f"show {r.method}": r is experts for r in (experts, *runs)}))
    together = texts(move(explorer, **{f"show {run.method}": True for run in runs}))
    lines = [[text for text in shown if text.startswith("expert ")] for shown in (alone, together)]
    assert lines[0] and lines[0] == lines[1]


@pytest.mark.parametrize("free", [(20, 40), (44, 18), (70, 40), (44, 64)])
def test_a_small_boxs_number_avoids_other_objects(free):
    noise = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    noise[free[1] : free[1] + 24, free[0] - 4 : free[0] + 26] = 255
    collage = Collage(120)
    collage.photo(Thumbnail(PIL.Image.fromarray(noise), 1), 0, 0)
    collage.ranks([(44, 42, 20, 20)])
    x, y = collage.axes.texts[0].get_position()
    assert (noise[y : y + 14, x : x + 11] == 255).all()


def test_a_frame_does_not_cover_a_label():
    collage = Collage(100)
    blank, labels = PIL.Image.new("RGB", (80, 80), "white"), PIL.Image.new("RGBA", (80, 80))
    labels.paste("lime", (10, 10, 30, 30))
    collage.photo(Thumbnail(blank, 1, labels), 0, 0)
    collage.rectangle((0, 0, 80, 80), fill="red")
    drawn = PIL.Image.open(io.BytesIO(collage.finish().png()))
    assert (drawn.getpixel((20, 20)), drawn.getpixel((50, 50))) == ((0, 255, 0), (255, 0, 0))


def test_the_matrix_has_a_colour_bar_and_keeps_its_colours_in_a_dark_theme(runs):
    figure = crec_lab.plot_accuracy_matrix(runs[-1])
    assert figure.axes[1].get_ylim() == (0, 100) and len(figure.photographs) == 2


def test_frames_and_numbers_stay_within_their_photograph():
    collage = Collage(200)
    collage.photo(Thumbnail(PIL.Image.new("RGB", (100, 80)), 1), 50, 50)
    collage.photo(Thumbnail(PIL.Image.new("RGB", (100, 80)), 1), 300, 50)
    whole, corner = (50, 50, 100, 80), (140, 120, 10, 10)
    collage.target(whole), collage.pick(whole, "red"), collage.ranks([whole, *[corner] * 4])
    points = [point for corners, *_ in collage.shapes for point in corners]
    points += [np.add(text.get_position(), d) for text in collage.axes.texts for d in (0, 13)]
    assert (np.min(points, axis=0) >= 50).all() and (np.max(points, axis=0) <= (150, 130)).all()
