"""Shows how far the runs are: a bar, and in a notebook a live curve too."""

import json
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from crec_lab.lab.runs.job import Job
from crec_lab.lab.runs.recorder import PROGRESS_FILE
from crec_lab.lab.support.bars import Bar

SECONDS_BETWEEN_LOOKS = 1.0

log = logging.getLogger(__name__)


class ProgressDisplay:
    """Reads the runs' own progress files, so that runs in other processes are seen too."""

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs, self.finished = jobs, 0
        self.reports: list[dict[str, Any]] = [{"share": 0, "history": []} for _ in jobs]
        title = f"Training {jobs[0].label if len(jobs) == 1 else f'{len(jobs)} runs'}"
        shape = "{l_bar}{bar}| {elapsed}<{remaining}"
        steady = {"smoothing": 0, "miniters": 0}  # or after one jump, tqdm would wait for another
        self.bar = Bar(None, title, len(jobs), False, bar_format=shape, disable=None, **steady)
        self.curve = None
        if _in_notebook():
            from crec_lab.lab.views.live import LiveCurve

            self.curve = LiveCurve(jobs)

    def look(self) -> None:
        for job, report in zip(self.jobs, self.reports, strict=True):
            with suppress(OSError, ValueError):  # not begun, done, or being written just now
                report |= json.loads((job.folder / PROGRESS_FILE).read_text())
        done = [job.is_done for job in self.jobs]
        shares = [max(is_done, r["share"]) for is_done, r in zip(done, self.reports, strict=True)]
        self.bar.update(sum(shares) - self.bar.n)
        if self.bar.disable and sum(done) > self.finished:  # a log file gets lines, not a bar
            log.info("Trained %d of %d runs.", sum(done), len(done))
        self.finished = sum(done)
        if self.curve:
            self.curve.redraw([report["history"] for report in self.reports])

    def close(self) -> None:
        if all(job.is_done for job in self.jobs):  # tqdm paints a bar red that ends short
            self.bar.n = len(self.jobs)
        self.bar.close()
        if self.curve:
            self.curve.close()


@contextmanager
def show_progress(jobs: list[Job]) -> Iterator[None]:
    progress, stop = ProgressDisplay(jobs), threading.Event()

    def keep_looking() -> None:
        while not stop.wait(SECONDS_BETWEEN_LOOKS):
            progress.look()

    thread = threading.Thread(target=keep_looking, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        progress.close()


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
