"""Four views of a buffer."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.benchmark import Benchmark
from crec_lab.data.vocabulary import UNKNOWN
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.analysis.buffer_history import AS_TRAINED, BufferHistory
from crec_lab.lab.analysis.choosing_runs import require_stage
from crec_lab.lab.datasets.tasks import short_name
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.figures.collage import TILES_ACROSS, Collage, tile_pitch
from crec_lab.lab.views.palette import NEUTRAL, look_of
from crec_lab.lab.views.picture import Panel, Picture
from crec_lab.lab.views.style import fixed_style, scaled, styled

GALLERY_TITLES = {
    "stored": "examples in the buffer after task {}",
    "entered": "examples that entered the buffer after task {}",
    "evicted": "examples that were evicted from the buffer after task {}",
}
GALLERIES = tuple(GALLERY_TITLES)
KEY = "Yellow: the target."
SCORES_KEY = (
    "   score: what the rule ranks by.   loss: the ranking loss.   w_sub: the subject weight."
)
PAGE, COMMONEST = 8, 8


def plot_buffer(
    run: Run,
    view: str = "stored",
    *,
    after_task: int = -1,
    rule: str = AS_TRAINED,
    capacity: int | None = None,
    page: int = 1,
    benchmark: Benchmark | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Returns a figure of a run's buffer.

    Args:
        run: a run whose method keeps a list of ids in `self.buffer`.
        view: a gallery ("stored", "entered", "evicted"), "quotas", "scores" or "coverage".
        after_task: counted from 1; by default the last.
        rule: "m-em", "n-em", "random" or "high" shows what that rule would have kept.
        capacity: another K for that rule.
        page: of a gallery, with eight examples on each.
        benchmark: needed only if the run's data has moved.
        ax: your own axes, for "quotas".
    """
    require_choice("view", view, [*GALLERIES, *CHARTS])
    if ax is not None and view != "quotas":
        raise InputError(f"The view {view!r} has several panels. Only 'quotas' takes ax=.")
    history = BufferHistory(run, benchmark)
    table = history.table(require_stage(run, after_task), rule, capacity)
    if ax is not None:
        return draw_quotas(history, table, ax)
    if view in CHARTS:
        return CHARTS[view](history, table)
    return draw_gallery(history, table, view, page)


@fixed_style
def draw_gallery(history: BufferHistory, table: pd.DataFrame, view: str, page: int) -> Picture:
    rows = table[table[view]].iloc[(page - 1) * PAGE :].iloc[:PAGE]
    if page > 1 and not len(rows):
        raise InputError("There are no such examples here. Try another task, view or page.")
    dataset, scored = history.benchmark.dataset, rows.attrs["by_scores"]
    collage = Collage(88 + tile_pitch(1 + scored) * -(-len(rows) // TILES_ACROSS))
    what = GALLERY_TITLES[view].format(table.attrs["stage"])
    count = f"{len(rows)} of the {table[view].sum()}" if len(rows) else "there are no"
    title = f"{_whose(history, table)}: {count} {what}"
    collage.text(8, 6, title, size=10.5, weight="bold")
    key = KEY + (SCORES_KEY if scored else "") if len(rows) else "Try another task or view."
    collage.text(8, 26, key, size=9)
    for position, row in enumerate(rows.itertuples()):
        score = f"score {row.score:.2g}" if row.score else "tied at 0"
        scores = f", {score}\nloss {row.loss:.2g}, w_sub {row.subject_weight:.2f}"
        notes = f"task {row.task}{scores if scored else ''}".split("\n")
        collage.tile(dataset, position, 48, row.Index, notes)
    collage.figure.credit(history.run, "train")
    return collage.finish()


@styled
def draw_quotas(history: BufferHistory, table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    counts = table.groupby("task")[list(GALLERIES)].sum()
    panel, colour = Panel(ax, 3.8, (0.75, 1.5, 0.4, 1.25)), look_of(history.run.method)[0]
    axes, tasks = panel.axes, counts.index.to_numpy()
    stayed = counts.stored - counts.entered
    axes.bar(tasks, stayed, color=colour, label="stayed")
    axes.bar(
        tasks,
        counts.entered,
        bottom=stayed,
        color=colour,
        hatch="..",
        edgecolor="white",
        label="entered",
    )
    axes.bar(
        tasks,
        counts.evicted,
        bottom=counts.stored,
        fill=False,
        hatch="//",
        edgecolor=NEUTRAL,
        label="evicted",
    )
    size = scaled(9 if len(history.run.tasks) < 7 else 7.5)
    for task, row in counts.iterrows():
        evicted = f"{row.evicted} evicted\n" if row.evicted else ""
        label = f"{evicted}{row.stored} kept"
        axes.text(task, row.stored + row.evicted, label, ha="center", va="bottom", size=size)
    names = [f"{n}\n{short_name(name)}" for n, name in enumerate(history.run.tasks, start=1)]
    axes.set_xticks(range(1, len(names) + 1), names, size=scaled(10 if len(names) < 7 else 7.5))
    highest = (counts.stored + counts.evicted).max()
    axes.set(
        xlim=(0.4, len(names) + 0.6),
        ylim=(0, 1.25 * max(1, highest)),
        xlabel="Task",
        ylabel="Expressions",
    )
    axes.locator_params("y", nbins=4, integer=True)
    what = "quota" if table.attrs["by_scores"] else "part of the buffer"
    title = f"{_whose(history, table)}: each task's {what} after task {table.attrs['stage']}"
    axes.set_title(title, y=1)
    panel.legend()
    return panel.finish(history.run, "train")


@styled
def draw_scores(history: BufferHistory, table: pd.DataFrame) -> Picture:
    task = table[table.task == table.attrs["stage"]]
    kept, ties = task[task.stored], int((task.loss == 0).sum())
    figure, colour = Picture(4.0), look_of(history.run.method)[0]
    figure.margins(0.8, 0.2, 0.65, 1.0, wspace=0.25)
    spread, plane = figure.subplots(1, 2)
    counts, edges = np.histogram(task.score[task.score > 0], 20, (0, max(task.score.max(), 1e-3)))
    spread.stairs(counts, edges, fill=True, color="#CCCCCC")
    spread.bar(-edges[1], ties, edges[1], color="#555555")
    spread.text(
        0,
        ties,
        f" {ties:,} ties at exactly 0 ({ties / len(task):.0%})",
        va="top" if ties > counts.max() else "bottom",
    )
    spread.plot(
        kept.score.where(kept.score > 0, -edges[1]),
        np.zeros(len(kept)),
        "^",
        color=colour,
        clip_on=False,
    )
    spread.set(xlabel="Selection score", ylabel="Expressions")
    plane.plot(task.subject_weight, task.loss, ".", color=NEUTRAL, markersize=2.5)
    plane.plot(kept.subject_weight, kept.loss, "^", color=colour)
    plane.set(xlabel="Subject weight w_sub", ylabel="Ranking loss ℓ")
    for axes in (spread, plane):
        axes.locator_params(nbins=4)
    number = task.task.iloc[0]
    title = (
        f"{_whose(history, table)}, task {number} ({short_name(history.run.tasks[number - 1])}): "
    )
    figure.suptitle(
        f"{title}{len(task):,} expressions in grey, the {len(kept)} kept as ▲", size=scaled(11)
    )
    figure.credit(history.run, "train")
    return figure


@styled
def draw_coverage(history: BufferHistory, table: pd.DataFrame) -> Picture:
    benchmark, stored = history.benchmark, table.stored.to_numpy()
    categories = benchmark.objects.boxes.category[benchmark.targets[table.index]]
    figure, colour = Picture(4.2), look_of(history.run.method)[0]
    figure.margins(1.2, 0.2, 0.7, 1.0, wspace=0.4)
    left, right = figure.subplots(1, 2)
    names = [category.name for category in benchmark.dataset.categories]
    _shares(left, "categories", names, categories, categories[stored], colour)
    tokens = benchmark.tokens[table.index]
    everywhere, kept = (part[part > UNKNOWN] for part in (tokens, tokens[stored]))
    _shares(right, "words", benchmark.vocabulary.words, everywhere, kept, colour)
    title = f"{_whose(history, table)} after task {table.attrs['stage']}."
    figure.suptitle(f"{title}   Grey bars: all tasks so far.   ▲: the buffer.", size=scaled(10))
    figure.credit(history.run, "train")
    return figure


def _whose(history: BufferHistory, table: pd.DataFrame) -> str:
    rule = table.attrs["rule"]
    return history.run.method[:24] + ("" if rule == AS_TRAINED else f", with the rule {rule}")


def _shares(
    axes: Axes,
    what: str,
    names: Sequence[str],
    everywhere: np.ndarray,
    kept: np.ndarray,
    colour: str,
) -> None:
    overall, buffered = (
        100 * np.bincount(v, minlength=len(names)) / max(1, len(v)) for v in (everywhere, kept)
    )
    shown = np.argsort(-np.maximum(overall, buffered), kind="stable")[:COMMONEST]
    shown = shown[overall[shown] > 0]
    rows = np.arange(len(shown))
    axes.hlines(rows, 0, overall[shown], color="#CCCCCC", linewidth=13)
    axes.plot(buffered[shown], rows, "^", color=colour, clip_on=False)
    axes.set_yticks(rows, [names[position][:14] for position in shown])
    axes.set(xlabel=f"Share of the {what} (%)", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    axes.locator_params("x", nbins=4)
    axes.set_title(
        f"{np.count_nonzero(buffered)} of {np.count_nonzero(overall)} {what} are kept", y=1
    )


CHARTS: dict[str, Callable[[BufferHistory, pd.DataFrame], Figure]] = {
    "quotas": draw_quotas,
    "scores": draw_scores,
    "coverage": draw_coverage,
}
