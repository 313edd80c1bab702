"""The exercises on the training loop, and on finding the module that forgets."""

from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor, nn, tensor

from crec_lab.course.exercise import Arguments, FunctionExercise
from crec_lab.course.exercises.draws import tenths

State = dict[str, Tensor]
NAMES = ("subject.weight", "subject.running_mean", "location.weight", "language.subject.weight")


class Point(nn.Module):
    """One weight, which starts at 0. A batch is some numbers that it should be near."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(()))

    def loss(self, batch: Tensor) -> Tensor:
        return (self.weight - batch).square()


def train_task(model: Any, batches: list[Tensor], rate: float, slip: str = "") -> list[float]:
    """`slip` names a beginner's mistake to make."""
    kind = torch.optim.SGD if slip == "sgd" else torch.optim.Adam
    optimizer, losses = kind(model.parameters(), lr=rate), []
    for step, batch in enumerate(batches):
        if slip == "new optimiser":
            optimizer = kind(model.parameters(), lr=rate)
        done = {"constant": 0, "new optimiser": 0, "early": step + 1}.get(slip, step)
        optimizer.param_groups[0]["lr"] = rate * (1 - done / len(batches))
        loss = model.loss(batch).sum() if slip == "sum" else model.loss(batch).mean()
        if slip != "no zero_grad":
            optimizer.zero_grad()
        loss.backward()
        if slip != "no step":
            optimizer.step()
        losses.append(loss.item())
    return losses


def _draw_task(rng: Random) -> Arguments:
    batches = [tenths(rng, 2, low=-1, high=3) for _ in range(rng.randint(4, 5))]
    return Point(), batches, rng.choice([0.3, 0.5, 0.8])


def transplant(final: State, earlier: State, module: str) -> State:
    return final | {name: earlier[name] for name in earlier if name.startswith(f"{module}.")}


def _draw_states(rng: Random) -> Arguments:
    final, earlier = ({name: tenths(rng, 1) for name in NAMES} for _ in range(2))
    return final, earlier, rng.choice(["subject", "location", "language"])


SLIPS = {
    "no step": "The weights never move. Call zero_grad(), backward() and step(), in that order.",
    "no zero_grad": "Gradients add up from step to step. Call optimizer.zero_grad() in each.",
    "constant": "The rate never falls. Call schedule.step() after each optimizer.step().",
    "early": "The rate falls a step too early. Call schedule.step() after optimizer.step().",
    "new optimiser": "A new optimiser in each step loses its averages. Make one, above the loop.",
    "sum": "That sums the examples' losses. Take their mean.",
    "sgd": "That is plain gradient descent. Use torch.optim.Adam.",
}
EXERCISES = {
    "train_task": FunctionExercise(
        partial(train_task, slip=""),
        [(Point(), [tensor([1.0, 3]), tensor([2.0]), tensor([0.0, 1]), tensor([2.0])], 0.5)],
        _draw_task,
        {advice: partial(train_task, slip=slip) for slip, advice in SLIPS.items()}
        | {
            "That is one loss. Keep each step's in a list, and return it after the loop.": (
                lambda *given: train_task(*given)[-1]
            ),
            "It returns after the first step. Put `return` after the loop.": (
                lambda *given: train_task(*given)[:1]
            ),
        },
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
