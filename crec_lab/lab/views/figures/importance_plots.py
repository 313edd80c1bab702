"""Four views of the importance of parameters."""

from collections.abc import Iterable

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crec_lab.benchmark import Benchmark
from crec_lab.errors import InputError, require_choice
from crec_lab.lab.analysis.choosing_runs import remembers_nothing, require_stage
from crec_lab.lab.analysis.importances import BINS, Importances
from crec_lab.lab.analysis.transplants import PARTS, only, transplants
from crec_lab.lab.runs.run import Run
from crec_lab.lab.views.captions import legend_label, row_label
from crec_lab.lab.views.figures.transplant_plots import draw_modules
from crec_lab.lab.views.palette import MODULE_COLOURS, NEUTRAL, look_of
from crec_lab.lab.views.picture import Panel
from crec_lab.lab.views.style import scaled, styled
from crec_lab.models.backbone import MODULES
from crec_lab.regularizers import by_name


@styled
def _layers(found: Importances, method: str, stage: int, ax: Axes | None) -> Figure:
    layers = found.by_layer(method, stage)
    panel = Panel(ax, 1.4 + 0.2 * len(layers), (2.2, 0.3, 0.4, 1.0))
    axes, rows = panel.axes, np.arange(len(layers))
    means = np.array(list(layers.values()))
    floor = np.floor(np.log10(means[means > 0].min(initial=1)) - 0.1)
    logs = np.log10(means.clip(min=10**floor))
    colours = [MODULE_COLOURS.get(module, NEUTRAL) for module, _ in layers]
    axes.hlines(rows, floor, logs, colors=colours, linewidth=10)
    for row, (module, layer) in enumerate(layers):  # quicker to draw than as many ticks
        axes.text(floor, row, f"{module}: {layer}  ", ha="right", va="center", size=scaled(9))
        if means[row] == 0:
            axes.text(floor, row, "  0", va="center", size=scaled(9))
    axes.set(
        yticks=[],
        ylim=(len(rows) - 0.4, -0.6),
        xlim=(floor, None),
        xlabel="Mean importance Ω (log scale)",
    )
    axes.locator_params("x", nbins=5, integer=True)
    axes.xaxis.set_major_formatter(lambda power, _: f"{10**power:.2g}")
    axes.set_title(f"{method}: importance by layer after task {stage}", y=1)
    return panel.finish(found.runs[method])


@styled
def _shares(found: Importances, method: str, stage: int, ax: Axes | None) -> Figure:
    methods = [method for method in found.importance if stage < len(found.importance[method])]
    shares = [found.weights(m, stage) for m in methods]
    if not any(found.models[m].parameter_groups()[module] for m in methods for module in MODULES):
        raise InputError("This backbone has no modules named subject, location or relation.")
    panel = Panel(ax, 1.9 + 0.45 * len(methods), (1.7, 0.3, 0.7, 1.0))
    axes, rows, left = panel.axes, np.arange(len(methods)), np.zeros(len(methods))
    for module in MODULES:
        widths = np.array([share[module] for share in shares])
        bars = axes.barh(rows, widths, left=left, color=MODULE_COLOURS[module], label=module)
        labels = [f"{width:.2f}" if width else "" for width in widths]
        axes.bar_label(bars, labels, label_type="center", color="white")
        left = left + widths
    axes.set_yticks(rows, [*map(row_label, methods)])
    axes.set(
        xlim=(0, max(1, left.max())),
        xlabel=f"Weight W after task {stage} (Eq. 5, or your own); only W-IM and DMM apply it",
    )
    axes.invert_yaxis()
    panel.legend(above=True)
    return panel.finish([found.runs[shown] for shown in methods])


@styled
def _movement(found: Importances, method: str, stage: int, ax: Axes | None) -> Figure:
    if stage == len(found.parameters[method]) - 1:
        raise InputError("Nothing is trained after the last task. Choose an earlier one.")
    panel = Panel(ax, 4.0, (0.9, 1.75, 0.4, 1.0))
    axes, like, shown = panel.axes, found.parameters[method], []
    for mover, parameters in found.parameters.items():
        is_comparable = len(parameters) == len(like) and parameters[0].shape == like[0].shape
        if is_comparable and (mover in found.importance or remembers_nothing(found.runs[mover])):
            colour, marker = look_of(mover, found.parameters)
            moved = found.movement(mover, method, stage)
            axes.plot(
                range(1, BINS + 1), moved, color=colour, marker=marker, label=legend_label(mover)
            )
            shown.append(found.runs[mover])
    axes.set_ymargin(0.15)
    axes.set_xticks([1, 4, 7, 10], ["1 (least)", "4", "7", "10 (most)"])
    axes.set(
        xlabel=f"Tenth of the trained parameters, by {method}'s importance after task {stage}",
        ylim=(0, None),
    )
    axes.set_ylabel("Mean distance moved, |Δθ|")
    axes.set_title(f"How far parameters moved during task {stage + 1}", y=1)
    panel.legend()
    return panel.finish(shown)


def _modules(found: Importances, method: str, stage: int, ax: Axes | None) -> Figure:
    run, parameters = found.runs[method], found.parameters[method]
    if ax is not None:
        raise InputError("The view 'modules' has several panels, so it takes no ax=.")
    if method not in found.transplanted:
        found.transplanted[method] = transplants(run, benchmark=found.benchmark)
    if stage == len(parameters) - 1:
        raise InputError("Nothing is trained after the last task. Choose an earlier one.")
    distances = (parameters[-1] - parameters[stage]).abs().where(found.trained(method), torch.nan)
    named, moved = by_name(found.models[method], distances), {}
    for part in PARTS:
        own = torch.cat([distances[:0], *(d.flatten() for d in only(part, named).values())])
        moved[part] = own.nanmean().nan_to_num().item()
    return draw_modules(run, stage, moved, found.weights(method, stage), found.transplanted[method])


VIEWS = {"movement": _movement, "layers": _layers, "module weights": _shares, "modules": _modules}


def draw_importance(
    found: Importances, view: str, method: str, after_task: int, ax: Axes | None = None
) -> Figure:
    require_choice("view", view, VIEWS)
    require_choice("method", method, found.runs)
    if method not in found.importance and view != "modules":
        raise InputError(f"{method} keeps no importance of parameters.")
    return VIEWS[view](found, method, require_stage(found.runs[method], after_task), ax)


def plot_importance(
    runs: Run | Iterable[Run],
    method: str,
    view: str = "movement",
    *,
    after_task: int = 1,
    seed: int | None = None,
    benchmark: Benchmark | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Returns a figure of the importance that one method gives to the parameters.

    Args:
        runs: such as the result of `compare`.
        method: the name of one of them.
        view: "movement", "layers", "module weights" or "modules".
        after_task: counted from 1.
        seed: by default the one that most methods have.
        benchmark: needed only if the runs' data has moved.
        ax: your own axes, for any view but "modules".
    """
    return draw_importance(Importances(runs, seed, benchmark), view, method, after_task, ax)
