"""The exercises on the training loop, without and with replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from statistics import mean
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn, tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from crec_lab import buffer
from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import Arguments, FunctionExercise
from crec_lab.course.values import agrees, leaves, show

ONE_SCHEDULE = (
    "Make one above the loop, with LinearLR(optimizer, 1, 0, len(batches)), and call "
    "schedule.step() after each optimizer.step()."
)
TWO_MEANS = "each[~batch.replayed].mean() + each[batch.replayed].mean(), both as tensors"
NEW_IDS = 10  # in the check of replay, the ids from here on are those of old examples


class Batch(NamedTuple):
    """Like the lab's batches, it is a tuple of fields, so len() does not count its examples."""

    x: Tensor
    y: Tensor
    replayed: Tensor


class Line(nn.Module):
    """The check's model: a straight line, with a squared error for each point of a batch."""

    def __init__(self) -> None:
        super().__init__()
        self.slope, self.offset = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def loss(self, batch: Batch) -> Tensor:
        return (self.slope * batch.x + self.offset - batch.y).square()


@dataclass(repr=False)
class Points:
    """The check's loader. Its old examples are all alike, so any right draw gives one result."""

    stored: list[int]
    count: int
    draws: list[set[int]] = field(default_factory=list)

    def __repr__(self) -> str:
        return "Points()"

    def load(self, ids: list[int], old: Sequence[int] = ()) -> Batch:
        self.draws.append(drawn := {int(id) for id in old})
        if not drawn <= set(self.stored) or len(drawn) != min(self.count, len(self.stored)):
            raise ValueError(f"wrong old examples, {list(old)}")
        if len(self.stored) > self.count and self.draws[-4:] == [drawn] * 4:
            raise ValueError("the same draw in each step")
        x = tensor([*ids, *[NEW_IDS] * len(drawn)]) / NEW_IDS
        return Batch(x, 2 - 3 * x**2, torch.arange(len(x)) >= len(ids))


def train_task(
    model: Any,
    batches: list[Batch],
    rate: float,
    reduce: Callable[[Tensor, Any], Tensor] = lambda each, _: each.mean(),
    without: str = "",
) -> list[float]:
    """`reduce` makes one number of a batch's losses. `without` names a call to leave out."""
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=rate), []
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = rate * (1 - step / len(batches))
        loss = reduce(model.loss(batch), batch)
        if without != "zero_grad":
            optimizer.zero_grad()
        loss.backward()
        if without != "step":
            optimizer.step()
        losses.append(loss.item())
    return losses


def _two_means(each: Tensor, batch: Batch) -> Tensor:
    return each[~batch.replayed].mean() + (
        each[batch.replayed].mean() if any(batch.replayed) else 0
    )


def train_with_replay(*given: Any, reduce: Any = _two_means, without: str = "") -> list[float]:
    model, loader, batches, stored, count, rate = given
    loaded = [loader.load(ids, buffer.sample(stored, count)) for ids in batches]
    return train_task(model, loaded, rate, reduce, without)


def _draw_task(rng: Random) -> Arguments:
    sizes = rng.choices([1, 3, 4], k=rng.randint(4, 5))
    batches = [Batch(tenths(rng, n), tenths(rng, n, high=3), torch.zeros(n).bool()) for n in sizes]
    return Line(), batches, rng.choice([0.3, 0.5, 0.8])


def _draw_replay(rng: Random, sizes: Sequence[int] = (0, 1, 9)) -> Arguments:
    batches = [rng.sample(range(NEW_IDS), rng.choice([1, 3, 4])) for _ in range(5)]
    stored, count = [NEW_IDS + n for n in range(rng.choice(sizes))], rng.choice([2, 3])
    return Line(), Points(stored.copy(), count), batches, stored, count, rng.choice([0.3, 0.5])


def _observe_training(answer: Any, draw: Callable[[Random], Arguments], loss: str) -> str:
    """Watches the optimiser's steps, which names a mistake even beside other mistakes."""
    given, optimizers, rates = draw(Random(0)), [], []
    batches, rate = next(part for part in given if isinstance(part, list)), given[-1]

    def record(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        optimizers.append(optimizer)
        rates.append(optimizer.param_groups[0]["lr"])

    with register_optimizer_step_pre_hook(record):
        losses = answer(*given)
    wanted = [rate * (1 - step / len(batches)) for step in range(len(batches))]
    if not rates:
        return LEFT_OUT["step"]
    if type(optimizers[0]) is not torch.optim.Adam:
        return f"That optimiser is {type(optimizers[0]).__name__}. Use torch.optim.Adam."
    if len(set(optimizers)) > 1:
        return "A new optimiser in each step loses its averages. Make one, above the loop."
    if (start := optimizers[0].defaults["lr"]) != rate:
        return f"Its learning rate is {start}, whatever the argument rate is. Give Adam lr=rate."
    if len(rates) != len(batches):
        return (
            f"The optimiser's steps are {len(rates)}, but the batches are {len(batches)}. Indent "
            "every line of a step under the `for`, and put only `return` after the loop."
        )
    if len(set(rates)) == 1 and "initial_lr" in optimizers[0].param_groups[0]:
        return "The schedule never steps. Inside the loop, call schedule.step(), with the brackets."
    if len(set(rates)) == 1:
        return f"The rate never falls. It needs a schedule. {ONE_SCHEDULE}"
    if agrees(rates, [*wanted[1:], 0]):
        return "The rate falls a step too early. Call schedule.step() after optimizer.step()."
    if agrees(rates, [rate * (wanted[1] / rate) ** step for step in range(len(batches))]):
        return f"A schedule inside the loop starts again in each step. {ONE_SCHEDULE}"
    if not agrees(rates, wanted):
        return f"Its schedule gives the rates {show(rates)}, not {show(wanted)}. {ONE_SCHEDULE}"
    if len([*leaves(losses)]) != len(batches):
        return "Return a list with one mean loss for each step. Append loss.item() in the loop."
    return (
        f"The optimiser and the schedule are right. Each step's loss must be {loss}. Call "
        "zero_grad(), backward() and step(), and keep that loss. The check fits a line to points:"
    )


LEFT_OUT = {
    "step": "The weights never move. Call zero_grad(), backward() and step(), in that order.",
    "zero_grad": "Gradients add up from step to step. Call optimizer.zero_grad() in each.",
}
LOOP_ERRORS = {
    "only for scalar outputs": "model.loss gives a loss for each example. Take their mean.",
    'required "forward"': "Call model.loss(batch), not model(batch).",
    "not iterable": "Give the optimiser model.parameters(), with the brackets.",
}
WRONG_MEANS: dict[str, Callable[[Tensor, Batch], Tensor]] = {
    "One mean over all rows gives the old examples too little weight. Add two means.": (
        lambda each, _: each.mean()
    ),
    "The first mean includes the old examples too. Take it over ~batch.replayed alone.": (
        lambda each, batch: _two_means(each, batch) + each.mean() - each[~batch.replayed].mean()
    ),
    "The old examples' losses are left out. Add their mean.": (
        lambda each, batch: each[~batch.replayed].mean()
    ),
    "With nothing stored, the mean over no rows is nan. Add that term only `if stored`.": (
        lambda each, batch: each[~batch.replayed].mean() + each[batch.replayed].mean()
    ),
}
EXERCISES = {
    "train_with_replay": FunctionExercise(
        train_with_replay,
        [_draw_replay(Random(0), [size]) for size in (9, 0, 1)],
        _draw_replay,
        {advice: partial(train_with_replay, reduce=mean) for advice, mean in WRONG_MEANS.items()}
        | {advice: partial(train_with_replay, without=call) for call, advice in LEFT_OUT.items()},
        observe=partial(_observe_training, draw=_draw_replay, loss=TWO_MEANS),
        errors=LOOP_ERRORS
        | {
            "wrong old": "Load two lists at once: ids, and buffer.sample(stored, count).",
            "is ambiguous": "`not` cannot turn a whole tensor round. Write ~batch.replayed.",
            "the same draw": "Draw other old examples in each step. Sample inside the loop.",
            "larger than population": "stored may be short. buffer.sample allows for that.",
            "'list' object has no": "Each of the batches is a list of ids. Give it to loader.load.",
        },
        random_cases=4,
    ),
    "train_task": FunctionExercise(
        train_task,
        [_draw_task(Random(0))],
        _draw_task,
        {advice: partial(train_task, without=call) for call, advice in LEFT_OUT.items()}
        | {
            "That sums the examples' losses. Take their mean.": (
                partial(train_task, reduce=lambda each, _: each.sum())
            ),
            "len(batch) counts a batch's fields, not its examples. Use .mean().": (
                partial(train_task, reduce=lambda each, batch: each.sum() / len(batch))
            ),
            "That is the last step's loss. Keep each step's in a list, and return the list.": (
                lambda *given: train_task(*given)[-1]
            ),
            "That is the mean over all steps. Return the list, with one loss for each step.": (
                lambda *given: mean(train_task(*given))
            ),
            "It returns after the first step. Put `return` after the loop.": (
                lambda *given: train_task(*given)[:1]
            ),
        },
        observe=partial(_observe_training, draw=_draw_task, loss="model.loss(batch).mean()"),
        errors=LOOP_ERRORS,
        random_cases=8,
    ),
}
