"""The curve that grows while runs train."""

import time
from typing import Any

from crec_lab.lab.runs.job import Job
from crec_lab.lab.support.bars import show_for_now
from crec_lab.lab.views.captions import legend_label
from crec_lab.lab.views.palette import look_of
from crec_lab.lab.views.picture import Picture
from crec_lab.lab.views.screen import Screen
from crec_lab.lab.views.style import styled

SECONDS_BETWEEN_DRAWINGS = 2.5  # drawing takes time from training

History = list[dict[str, Any]]


class LiveCurve:
    def __init__(self, jobs: list[Job]) -> None:
        self.jobs, self.drawn_at = jobs, 0.0
        self.screen = Screen()
        self.redraw([[] for _ in jobs])
        self.erase = show_for_now(self.screen)

    def redraw(self, histories: list[History]) -> None:
        if time.monotonic() - self.drawn_at >= SECONDS_BETWEEN_DRAWINGS:
            self.screen.show(plot_histories(self.jobs, histories))
            self.drawn_at = time.monotonic()

    def close(self) -> None:
        self.screen.close()
        self.erase()


@styled
def plot_histories(jobs: list[Job], histories: list[History]) -> Picture:
    tasks = jobs[0].benchmark.tasks
    figure = Picture(2.8)
    figure.margins(0.75, 1.75, 0.35, 0.55)
    axes, lines = figure.subplots(), {}
    for job, history in zip(jobs, histories, strict=True):
        stretch = len(tasks) if job.code.method.kind.merges_tasks else 1
        positions = [stretch * probe["position"] for probe in history]
        colour, marker = look_of(job.label, [job.label for job in jobs])
        accuracy = [probe["accuracy"][0] for probe in history]
        [lines[legend_label(job.label)]] = axes.plot(
            positions, accuracy, color=colour, marker=marker, markersize=3
        )
    axes.set(xlim=(0, len(tasks)), ylim=(0, 103), xlabel="Tasks trained", ylabel="Accuracy (%)")
    axes.set_title(f"Live: accuracy on a sample of task 1 ({tasks[0].name})", y=1)
    axes.legend(lines.values(), lines, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
