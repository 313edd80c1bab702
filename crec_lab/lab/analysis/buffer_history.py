"""What a run's buffer held after each task, and what another rule would have kept."""

from collections import Counter
from functools import cached_property

import pandas as pd
from torch import Tensor

from crec_lab.batching.loader import Loader
from crec_lab.benchmark import Benchmark
from crec_lab.buffer import assess, trim
from crec_lab.errors import InputError, require_choice, require_integer
from crec_lab.lab.runs.rebuilding import benchmark_of
from crec_lab.lab.runs.run import Run
from crec_lab.methods.mem import MEM
from crec_lab.methods.nem import NEM
from crec_lab.seeds import isolated, reseed

Slot = tuple[int, int]  # an example's id, and its task

AS_TRAINED = "as trained"
RULES = {
    "m-em": MEM(),
    "m-em, ties by weight": MEM(ties="weight"),
    "n-em": NEM(),
    "random": MEM(selection="random"),
    "high": MEM(selection="high"),
}


def keeps_buffer(run: Run) -> bool:
    """A method has a buffer if it keeps a list of example ids in `self.buffer`."""
    return not run.joint and len(run.checkpoint()["method"].get("buffer", [])) > 0


class BufferHistory:
    def __init__(self, run: Run, benchmark: Benchmark | None) -> None:
        if not keeps_buffer(run):
            raise InputError(f"{run.method} keeps no buffer of examples.")
        self.run, self.benchmark = run, benchmark_of(run, benchmark)
        self.states = [run.checkpoint(stage)["method"] for stage in range(1, len(run.stages))]
        self.buffers = [[int(id) for id in state.get("buffer", [])] for state in self.states]
        self.capacity: int = run.options.get("capacity") or max(map(len, self.buffers))
        # Online, a method's own scores and quotas are those of windows, not of the tasks.
        self.has_scores = "assessed" in self.states[0] and not run.online
        # Of a user's method, nothing is known; its author may want to try the paper's rules on it.
        is_own = run.code["method"] in run.code["sources"]
        self.has_rule = self.has_scores or (is_own and not run.online)
        self.assessed = [self._assessed(stage) for stage in range(1, len(run.stages))]

    def table(
        self, stage: int, rule: str = AS_TRAINED, capacity: int | None = None
    ) -> pd.DataFrame:
        """Every training example so far, and whether it is stored, entered or was evicted now.

        Losses and weights are those just after the example's own task.
        """
        require_choice("rule", rule, [AS_TRAINED, *RULES])
        if capacity is not None and rule == AS_TRAINED:
            raise InputError(f"Another capacity needs a rule. Choose from: {', '.join(RULES)}.")
        capacity = self.capacity if capacity is None else capacity
        require_integer("capacity", capacity, 1)
        before, now = self._slots(self._buffers(stage, rule, capacity))
        table = self._so_far(stage)
        rows = pd.MultiIndex.from_arrays([table.index, table.task])
        stored, was_stored = rows.isin(now), rows.isin(before)
        table = table.assign(
            score=self._scores(table, rule),
            stored=stored,
            entered=stored & ~was_stored,
            evicted=was_stored & ~stored,
        )
        by_scores = self.has_scores or rule != AS_TRAINED
        table.attrs |= {"by_scores": by_scores, "stage": stage, "rule": rule}
        return table

    def _so_far(self, stage: int) -> pd.DataFrame:
        """A blurred stream may have put an example of a later task into the buffer already."""
        examples, kept = self._examples, {id for ids in self.buffers[:stage] for id in ids}
        past = examples.task <= stage
        early = examples.index.isin(kept - set(examples.index[past])) & self.run.online
        return examples[past | early]

    def _slots(self, buffers: list[list[int]]) -> tuple[list[Slot], list[Slot]]:
        """The last two buffers. An example that recurs counts for the task that brought it in."""
        before: list[Slot] = []
        now: list[Slot] = []
        for stage, buffer in enumerate(buffers, start=1):
            task_of = self._so_far(stage).task.to_dict()  # the latest
            unplaced, before, now = Counter(buffer), now, []
            for id, task in before:
                if unplaced[id]:
                    unplaced[id] -= 1
                    now.append((id, task))
            now += [(id, task_of.get(id, 0)) for id in unplaced.elements()]
        return before, now

    def _scores(self, table: pd.DataFrame, rule: str) -> pd.Series:
        if rule == AS_TRAINED and "score" in table:
            return table.score
        return table.loss * (1 if rule == "n-em" else table.subject_weight)

    def _buffers(self, stage: int, rule: str, capacity: int) -> list[list[int]]:
        if rule == AS_TRAINED:
            return self.buffers[:stage]
        rankings: list[list[int]] = []
        sizes, buffers = [], []
        for assessed in self.assessed[:stage]:
            sizes.append(len(assessed["id"]))
            ranking = RULES[rule].ranking(assessed | {"score": RULES[rule].score(assessed)})
            rankings = trim([*rankings, ranking], sizes, capacity)
            buffers.append([id for ranking in rankings for id in ranking])
        return buffers

    @cached_property
    def _examples(self) -> pd.DataFrame:
        tasks = [
            pd.DataFrame({name: values.numpy() for name, values in assessed.items()}).assign(
                task=task
            )
            for task, assessed in enumerate(self.assessed, start=1)
        ]
        return (
            pd.concat(tasks).drop(columns="random_rank").sort_values(["task", "id"]).set_index("id")
        )

    def _assessed(self, stage: int) -> dict[str, Tensor]:
        """The method's own scores; for one that scores nothing, fresh ones from its checkpoint."""
        state = self.states[stage - 1]
        if "assessed" in state and not self.run.online:
            return state["assessed"]
        model = self.run.model(stage, self.benchmark)
        ids = self.benchmark.tasks[stage - 1].ids["train"]
        with isolated(0):
            reseed(self.run.seed, "end", stage - 1)
            return assess(model, Loader(self.benchmark, model).batches(ids))
