"""Tables and figures say what they show: every caveat, unlike settings, and names as text."""

import io
from dataclasses import replace

import PIL.Image
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import crec_lab
from crec_lab.lab.experiments.reports.formats import escape_markdown
from crec_lab.lab.runs.names import comparable
from crec_lab.lab.runs.provenance import provenance
from tests.support import QUICK, pets, write_pets

SMALL = {"width": 4, "epochs": 1}


def words_in(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.fixture(scope="module")
def with_still(tiny):
    """The last run never moves."""
    still = crec_lab.run("dmm", tiny, learning_rate=0, **SMALL)
    return [crec_lab.run("mas", tiny, **SMALL), still]


def test_the_summary_has_a_column_of_caveats_only_where_a_run_has_one(with_still):
    assert "caveats" not in crec_lab.summary_table(with_still[:1])
    assert crec_lab.summary_table(with_still).caveats.tolist() == ["", "no weight moved (seed 0)"]


FIGURES = {
    "curve": crec_lab.plot_curve,
    "own axes": lambda runs: crec_lab.plot_curve(runs, ax=Figure().add_subplot()),
    "forgetting": crec_lab.plot_forgetting,
    "spread": crec_lab.plot_spread,
    "errors": crec_lab.plot_errors,
    "grounding": lambda runs: crec_lab.plot_grounding(runs, 0),
    "movement": lambda runs: crec_lab.plot_importance(runs, "mas"),
    "weights": lambda runs: crec_lab.plot_importance(runs, "mas", "module weights"),
    "matrix": lambda runs: crec_lab.plot_accuracy_matrix(runs[1]),
    "reasons": lambda runs: crec_lab.plot_reasons(runs[1], 0),
    "buffer": lambda runs: crec_lab.plot_buffer(runs[1]),
    "transplants": lambda runs: crec_lab.plot_transplants(runs[1]),
    "photograph": lambda runs: (
        crec_lab.ground(
            runs[1], PIL.Image.new("RGB", (96, 64)), "left one", [(0, 0, 9, 9, "dog")]
        ).figure
    ),
}


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_has_the_caveat(with_still, name):
    assert "no weight moved" in words_in(FIGURES[name](with_still))


def test_a_figure_grows_to_hold_many_caveats(with_still):
    caveats = [f"Caveat number {number} fills a good part of a line." for number in range(30)]
    plain = with_still[0]
    many = replace(plain, data=plain.data | {"caveats": caveats})
    before, after = crec_lab.plot_curve([plain]), crec_lab.plot_curve([many])
    after.png()
    [footnote], [axes] = after.texts, after.axes
    assert caveats[-1] in words_in(after)
    assert footnote.get_window_extent().y1 < axes.xaxis.label.get_window_extent().y0
    assert axes.bbox.height == pytest.approx(before.axes[0].bbox.height)


def test_unlike_settings_are_named_and_the_footnote_is_true_of_all(tiny):
    online = {"online": True, "width": 4, "batch_size": 4, "windows": 2}
    runs = crec_lab.compare(["er", "mas"], tiny, workers=1, blur=0, **online)
    runs.append(crec_lab.run("finetune", tiny, seed=1, blur=0.5, learning_rate=1e-4, **online))
    names = ["er", "mas", "finetune(blur=0.5, learning_rate=0.0001)"]
    assert crec_lab.summary_table(runs).index.tolist() == names
    assert crec_lab.results_table(runs).method.tolist() == names
    assert [run.method for run in comparable(comparable(runs))] == names
    footnote = words_in(crec_lab.plot_curve(runs))
    assert "Unless a name says otherwise, blur=0, learning_rate=0.003." in footnote
    assert "(blur 0" not in footnote and "Seed 0: er, mas. Seed 1: finetune" in footnote
    assert "(blur 0, 2 windows)" in provenance(runs[:2])[0]


def test_the_module_weights_are_those_that_were_applied(benchmark):
    held = {"hold_subject": 1, "hold_location": 0.5, "importance_samples": 4}
    run = crec_lab.run("w-im", benchmark, **held, **QUICK)
    kept, model = run.checkpoint(1)["method"], run.model()
    axes = crec_lab.plot_importance(run, "w-im", "module weights").axes[0]
    for bars in axes.containers:
        omega, applied = (
            crec_lab.course.by_module(model, kept[name])[bars.get_label()].sum()
            for name in ("importance", "stiffness")
        )
        assert bars.datavalues[0] == pytest.approx(float(applied / omega), rel=1e-4)
    assert len(axes.containers) == 3 and axes.get_xlim()[1] > 1.5


def test_a_name_with_an_underscore_is_in_the_legend(tiny):
    methods = {"_mine": crec_lab.MAS, "_er": crec_lab.ER(capacity=2), "er": crec_lab.ER}
    runs = crec_lab.compare(methods, tiny, workers=1, **SMALL)
    for plot in (crec_lab.plot_curve, crec_lab.plot_forgetting, crec_lab.plot_capacity):
        assert {"_mine", "_er"} <= set(words_in(plot(runs)).split())


def test_dollars_stay_text_on_the_users_axes(tmp_path):
    instances = pets()
    instances["categories"][0]["name"] = "$5_$10"
    benchmark = crec_lab.load_benchmark(**write_pets(tmp_path, instances))
    run = crec_lab.run("finetune", benchmark, name="$1_$2", **SMALL)
    for plot in (
        lambda ax: crec_lab.plot_curve([run], 1 + run.tasks.index("$5_$10"), ax=ax),
        lambda ax: crec_lab.plot_accuracy_matrix(run, ax=ax),
        lambda ax: crec_lab.plot_spread([run], ax=ax),
        lambda ax: crec_lab.plot_errors(run, ax=ax),
        lambda ax: crec_lab.plot_transplants(run, ax=ax),
        lambda ax: crec_lab.plot_task_counts(benchmark.dataset, ax=ax),
    ):
        figure = plot(Figure().add_subplot())
        figure.savefig(io.BytesIO())  # which fails on such mathematics
        assert "_$" in words_in(figure)


@pytest.mark.parametrize(
    ("name", "escaped"),
    [("# 1", r"\# 1"), ("- a", r"\- a"), ("1. a", r"1\. a"), ("---", r"\---"), ("1.5", "1.5")],
)
def test_a_name_starts_no_heading_or_list_in_markdown(name, escaped):
    assert escape_markdown(name) == escaped
