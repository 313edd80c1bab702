"""The recorder of an online run. It knows the tasks' boundaries, which the trainer ignores."""

import math
from functools import cached_property

import numpy as np

from crec_lab.errors import InputError
from crec_lab.lab.runs.recorder import PROBE_SIZE, RunRecorder
from crec_lab.lab.runs.state import learned_by
from crec_lab.stream import Stream

EVEN_PROBES = 100
# As shares of the stream. The stability gap opens in the first steps after a boundary.
PROBES_AFTER_A_BOUNDARY = (0, 0.001, 0.002, 0.004, 0.007)


class StreamRecorder(RunRecorder):
    """Places in the stream are counts of the examples that have arrived."""

    @property
    def stream(self) -> Stream:
        assert self.trainer.stream
        return self.trainer.stream

    @property
    def probed(self) -> list[list[int]]:
        """Spread over each task, since the metrics of an online run rest on them."""
        return [ids[:: math.ceil(len(ids) / PROBE_SIZE)] for ids in self.evaluated]

    @cached_property
    def stage_places(self) -> np.ndarray:
        """Where each task would end without blur."""
        ends = np.append(0, np.bincount(self.stream.task).cumsum())
        return ends[[0, -1]] if self.trainer.method.merges_tasks else ends

    @cached_property
    def probe_places(self) -> np.ndarray:
        shares = self.stage_places[1:-1, None] / len(self.stream.ids) + PROBES_AFTER_A_BOUNDARY
        shares = np.append(shares, np.linspace(0, 1, EVEN_PROBES + 1))
        return np.sort(shares * len(self.stream.ids)).round()

    @cached_property
    def arrival(self) -> np.ndarray:
        """The place of each id. Those outside the stream, as of val, have the place 0."""
        places = np.zeros(len(self.trainer.loader.was_read))
        places[self.stream.ids] = np.inf
        np.minimum.at(places, self.stream.ids, np.arange(1, len(self.stream.ids) + 1))
        return places

    def after_epoch(self) -> None:
        """A stream is saved between windows only."""

    def after_task(self) -> None:
        trainer, place = self.trainer, self._end_of(self.trainer.tasks_done)
        if self._has_read_beyond(place):
            raise InputError(
                "The method loads examples of a later window, which the stream has not brought "
                "yet. Take its ids from the current window or from earlier ones."
            )
        self._measure_at(place, trainer.tasks_done - 1)
        if self.is_time_to_save and trainer.progress.steps:
            standing = {"windows_done": trainer.tasks_done, "steps": trainer.progress.steps}
            optimizer = {"optimizer": trainer.optimizer.state_dict()}
            self._save(self._so_far() | learned_by(trainer.method) | standing | optimizer)

    def _measure_within_task(self, progress: float) -> None:
        """A method that has looked ahead is measured only once the whole window has arrived."""
        trainer = self.trainer
        place = self._end_of(trainer.tasks_done) + trainer.progress.examples
        if not trainer.follows_stream or self._has_read_beyond(place):
            self.log.looked_ahead = True
        if progress < 1 and not self.log.looked_ahead:  # a window's end follows end_task
            self._measure_at(place, trainer.tasks_done)

    def _has_read_beyond(self, place: int) -> bool:
        return bool((self.trainer.loader.was_read & (self.arrival > place)).any())

    def _measure_at(self, place: int, window: int) -> None:
        log = self.log
        for _ in range((self.stage_places <= place).sum() - len(log.stages)):
            steps = self.trainer.progress.steps - sum(stage["steps"] for stage in log.stages)
            self._record_stage(steps, self.stream.windows[window])
        last = log.history[-1].get("examples", 0)
        if ((last < self.probe_places) & (self.probe_places <= place)).any():
            tasks_trained = np.interp(place, self.stage_places, range(len(self.stage_places)))
            self._probe(float(tasks_trained))
            counts = np.bincount(self.stream.task[last:place], minlength=len(self.evaluated))
            log.history[-1] |= {"examples": place, "mix": (counts / counts.sum()).tolist()}

    def _steps_so_far(self) -> int:
        return self.trainer.progress.steps

    def _end_of(self, windows: int) -> int:
        return sum(map(len, self.stream.windows[:windows]))
