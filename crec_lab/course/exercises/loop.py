"""The exercises on the training loop, and on finding the module that forgets."""

from collections.abc import Callable
from functools import partial
from random import Random
from statistics import mean
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn, tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import Arguments, FunctionExercise
from crec_lab.course.values import agrees, leaves, show

State = dict[str, Tensor]
NAMES = ("subject.weight", "subject.running_mean", "location.weight", "language.subject.weight")
ONE_SCHEDULE = (
    "Make one above the loop, with LinearLR(optimizer, 1, 0, len(batches)), and call "
    "schedule.step() after each optimizer.step()."
)


class Batch(NamedTuple):
    """Like the lab's batches, it is a tuple of fields, so len() does not count its examples."""

    x: Tensor
    y: Tensor


class Line(nn.Module):
    """The check's model: a straight line, with a squared error for each point of a batch."""

    def __init__(self) -> None:
        super().__init__()
        self.slope, self.offset = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def loss(self, batch: Batch) -> Tensor:
        return (self.slope * batch.x + self.offset - batch.y).square()


def train_task(model: Any, batches: list[Batch], rate: float, slip: str = "") -> list[float]:
    """`slip` names a beginner's mistake to make."""
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=rate), []
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = rate * (1 - step / len(batches))
        each = model.loss(batch)
        loss = each.sum() / {"sum": 1, "len": len(batch)}.get(slip, len(each))
        if slip != "no zero_grad":
            optimizer.zero_grad()
        loss.backward()
        if slip != "no step":
            optimizer.step()
        losses.append(loss.item())
    return losses


def _draw_task(rng: Random) -> Arguments:
    sizes = rng.choices([1, 3, 4], k=rng.randint(4, 5))
    batches = [Batch(tenths(rng, size), tenths(rng, size, high=3)) for size in sizes]
    return Line(), batches, rng.choice([0.3, 0.5, 0.8])


def _observe_training(answer: Callable[..., Any]) -> str:
    """Watches the optimiser's steps, which names a mistake even beside other mistakes."""
    model, batches, rate = _draw_task(Random(0))
    optimizers, rates = [], []

    def record(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        optimizers.append(optimizer)
        rates.append(optimizer.param_groups[0]["lr"])

    with register_optimizer_step_pre_hook(record):
        losses = answer(model, batches, rate)
    wanted = [rate * (1 - step / len(batches)) for step in range(len(batches))]
    if not rates:
        return SLIPS["no step"]
    if type(optimizers[0]) is not torch.optim.Adam:
        return f"That optimiser is {type(optimizers[0]).__name__}. Use torch.optim.Adam."
    if len(set(optimizers)) > 1:
        return "A new optimiser in each step loses its averages. Make one, above the loop."
    if (start := optimizers[0].defaults["lr"]) != rate:
        return f"Its learning rate is {start}, whatever the argument rate is. Give Adam lr=rate."
    if len(rates) != len(batches):
        return "Take one step for each batch, and put `return` after the loop."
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
        "The optimiser and the schedule are right. In each step, take model.loss(batch).mean(), "
        "then call zero_grad(), backward() and step(). The check fits a line to a few points:"
    )


def transplant(final: State, earlier: State, module: str) -> State:
    return final | {name: earlier[name] for name in earlier if name.startswith(f"{module}.")}


def _draw_states(rng: Random) -> Arguments:
    final, earlier = ({name: tenths(rng, 1) for name in NAMES} for _ in range(2))
    return final, earlier, rng.choice(["subject", "location", "language"])


SLIPS = {
    "no step": "The weights never move. Call zero_grad(), backward() and step(), in that order.",
    "no zero_grad": "Gradients add up from step to step. Call optimizer.zero_grad() in each.",
    "sum": "That sums the examples' losses. Take their mean.",
    "len": "len(batch) counts a batch's fields, not its examples. Use .mean().",
}
EXERCISES = {
    "train_task": FunctionExercise(
        partial(train_task, slip=""),
        [_draw_task(Random(0))],
        _draw_task,
        {advice: partial(train_task, slip=slip) for slip, advice in SLIPS.items()}
        | {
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
        observe=_observe_training,
        errors={
            "only for scalar outputs": "model.loss gives a loss for each example. Take their mean.",
            'required "forward"': "Call model.loss(batch), not model(batch).",
            "not iterable": "Give the optimiser model.parameters(), with the brackets.",
        },
        random_cases=8,
    ),
    "transplant": FunctionExercise(
        transplant,
        [({n: tensor([5.0]) for n in NAMES}, {n: tensor([1.0]) for n in NAMES}, "subject")],
        _draw_states,
        {
            "That is the reverse. Take the module from earlier, and all else from final.": (
                lambda final, earlier, module: transplant(earlier, final, module)
            ),
            "That is the module alone. The rest of the model comes from final.": (
                lambda _, earlier, module: transplant({}, earlier, module)
            ),
            "`in` also finds the word in the middle of a name. Use name.startswith.": (
                lambda final, old, module: final | {n: old[n] for n in old if module in n}
            ),
            "Nothing is replaced. A name only starts with the module's: see str.startswith.": (
                lambda final, *_: final
            ),
            "That always takes the subject module. Use the argument module.": (
                lambda final, earlier, _: transplant(final, earlier, "subject")
            ),
        },
        errors={
            "KeyError": "The keys are whole names, such as subject.weight. See str.startswith."
        },
    ),
}
