"""The exercises on penalties."""

from collections.abc import Iterable
from random import Random
from typing import Any

import torch
from torch import Tensor, nn, tensor
from torch.nn.utils import parameters_to_vector

from crec_lab import regularizers
from crec_lab.course.exercises.draws import tenths
from crec_lab.course.judging import LONG, Arguments, FunctionExercise
from crec_lab.extras.lwf import divergence
from crec_lab.models.backbone import MODULES, Output

Parts = dict[str, Tensor]
GROUPS = (*MODULES, "shared")
GRADIENTS = [tensor([[1.0, 2], [-1, 2]]), tensor([[3.0, -4]])]
UNEVEN = "Batches differ in size, so the mean of their means is wrong. Count the examples."
BY_BATCHES = "That divides by the number of batches. Divide by the number of examples."
UNUSED = "One parameter has no gradient. Use torch.autograd.grad, with materialize_grads=True."
FORMULA = (
    "Use p = (old / temperature).softmax(dim=1), and q likewise. Sum p * (p / q).log() over dim=1, "
    "with nothing added to p or q, and then take the mean."
)
FLATTEN = "The parameters differ in shape. Flatten each gradient, and join them with torch.cat."
READ_ONCE = "model.parameters() can be read only once. Make a list of it."
UNDIVIDED = "That is the sum. Divide by the number of examples."


class Scorer(nn.Module):
    """The check's model. Like MAttNet, it has a parameter that the score does not depend on."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight, self.unused = nn.Parameter(weight), nn.Parameter(torch.ones(1))

    def forward(self, x: Tensor) -> Output:
        self.weight.data_ptr()  # so that torch.func fails here, as it does in MAttNet's LSTM
        return Output(self.weight @ x)


def example_gradients(model: nn.Module, examples: list[Any]) -> Tensor:
    theta, scores = list(model.parameters()), (model(example).score for example in examples)
    each = (torch.autograd.grad(score, theta, materialize_grads=True) for score in scores)
    return torch.stack([parameters_to_vector(gradients) for gradients in each])


def _draw_scorer(rng: Random) -> Arguments:
    return Scorer(tenths(rng, 1, 2)), [tenths(rng, 2) for _ in range(rng.randint(2, 4))]


def distillation_loss(old: Tensor, new: Tensor, temperature: float) -> Tensor:
    return divergence(old, new, torch.ones_like(old, dtype=torch.bool), temperature)


def fisher(batches: Iterable[Tensor]) -> Tensor:
    return torch.cat(list(batches)).square().mean(dim=0)


def mas_importance(batches: Iterable[Tensor]) -> Tensor:
    return torch.cat(list(batches)).abs().mean(dim=0)


def _draw_gradients(rng: Random) -> Arguments:
    return ([tenths(rng, rows, 3) for rows in rng.sample(range(1, 5), 3)],)


def module_weights(importance: Parts) -> Parts:
    return _shares({module: importance[module].mean() for module in MODULES})


def _shares(values: Parts) -> Parts:
    return {module: values[module] / sum(values.values()) for module in MODULES}


def _in_place(importance: Parts) -> Parts:
    means = {module: importance[module].mean() for module in MODULES}
    for module in means:
        means[module] = means[module] / sum(means.values())
    return means


def penalty(theta: Parts, anchor: Parts, importance: Parts, weights: Parts) -> Tensor:
    each = [
        weights.get(group, 1) * regularizers.penalty(theta[group], anchor[group], importance[group])
        for group in theta
    ]
    return torch.stack(each).sum()


def _parts(*rows: list[float]) -> Parts:
    return {group: tensor(row, dtype=torch.float) for group, row in zip(GROUPS, rows, strict=True)}


def _draw_parts(rng: Random, low: float = -1) -> Parts:
    return {group: tenths(rng, size, low=low) for size, group in enumerate(GROUPS, start=1)}


def _draw_penalty(rng: Random) -> Arguments:
    importance = _draw_parts(rng, low=0.1)
    return _draw_parts(rng), _draw_parts(rng), importance, module_weights(importance)


EXERCISES = {
    "example_gradients": FunctionExercise(
        example_gradients,
        [(Scorer(tensor([[1.0, 1]])), [tensor([5.0, 1]), tensor([-5.0, 1])])],
        _draw_scorer,
        {
            "backward() adds to the last example's gradient. Call model.zero_grad() before it.": (
                lambda *given: example_gradients(*given).cumsum(dim=0)
            ),
            "That is the gradient of the whole batch. Return a row for each example.": (
                lambda *given: example_gradients(*given).mean(dim=0)
            ),
            "That puts all examples into one vector. Make rows of them with torch.stack.": (
                lambda *given: example_gradients(*given).flatten()
            ),
            "A parameter with no gradient is left out. Give it zeros: materialize_grads=True.": (
                lambda *given: example_gradients(*given)[:, :-1]
            ),
            "Keep the signs here. The next exercise takes the absolute values.": (
                lambda *given: example_gradients(*given).abs()
            ),
        },
        errors={
            "not have been used": UNUSED,
            "NoneType": UNUSED,
            "data pointer": "torch.func cannot run MAttNet's LSTM. Use torch.autograd.grad.",
            "same number of dimensions": FLATTEN,
            "stack expects each tensor": FLATTEN,
            "non-empty inputs": READ_ONCE,
            "cannot be empty": READ_ONCE,
            "output to be a torch.Tensor": "The model gives an Output. Take its .score.",
            "'Output' object": "The model gives an Output. Take its .score.",
            "'loss'": "MAS needs the gradient of the score, model(example).score.",
        },
        random_cases=8,
    ),
    "distillation_loss": FunctionExercise(
        distillation_loss,
        [(tensor([[1.0, 0, 0], [0, 2, 1]]), tensor([[0.0, 0, 0], [1, 0, 1]]), 0.5)],
        lambda rng: (tenths(rng, 2, 3), tenths(rng, 2, 3), rng.choice([0.1, 0.5])),
        {
            "p and q are swapped. The old model's probabilities p weight the sum.": (
                lambda old, new, temperature: distillation_loss(new, old, temperature)
            ),
            "The temperature is missing. Divide both scores by it before the softmax.": (
                lambda old, new, _: distillation_loss(old, new, 1)
            ),
            "That multiplies the scores by the temperature. Divide them by it.": (
                lambda old, new, temperature: distillation_loss(old, new, 1 / temperature)
            ),
            "That is a mean over the candidates too. Sum over them, with dim=1, first.": (
                lambda old, *rest: distillation_loss(old, *rest) / old.shape[1]
            ),
            "That sums over the examples too. Take their mean.": (
                lambda old, *rest: distillation_loss(old, *rest) * len(old)
            ),
            "The softmax runs over the examples. It should run over the candidates, with dim=1.": (
                lambda old, new, t: distillation_loss(old.T, new.T, t) * old.shape[1] / len(old)
            ),
            "The sign is reversed. The divergence has log(p / q), and is never negative.": (
                lambda *given: -distillation_loss(*given)
            ),
        },
        observe=lambda _: FORMULA,
        trained=(1,),
        large=(*torch.ones(2, LONG, 3), 0.1),
    ),
    "fisher": FunctionExercise(
        fisher,
        [(GRADIENTS,)],
        _draw_gradients,
        {
            "That is the square of the mean gradient. Square first, or +1 and -1 cancel.": (
                lambda batches: torch.cat(batches).mean(dim=0).square()
            ),
            UNEVEN: lambda batches: sum(fisher([batch]) for batch in batches) / len(batches),
            UNDIVIDED: lambda batches: torch.cat(batches).square().sum(dim=0),
            BY_BATCHES: lambda batches: torch.cat(batches).square().sum(dim=0) / len(batches),
            "The gradients are not squared.": lambda batches: torch.cat(batches).mean(dim=0),
        },
    ),
    "mas_importance": FunctionExercise(
        mas_importance,
        [(GRADIENTS,)],
        _draw_gradients,
        {
            "That is the size of the mean gradient. Take abs first, or +1 and -1 cancel.": (
                lambda batches: torch.cat(batches).mean(dim=0).abs()
            ),
            "That squares the gradients, as EWC does. MAS takes their absolute value.": fisher,
            UNEVEN: lambda batches: sum(mas_importance([b]) for b in batches) / len(batches),
            UNDIVIDED: lambda batches: torch.cat(batches).abs().sum(dim=0),
            BY_BATCHES: lambda batches: torch.cat(batches).abs().sum(dim=0) / len(batches),
            "That is the plain mean, in which +1 and -1 cancel. Take abs first.": (
                lambda batches: torch.cat(batches).mean(dim=0)
            ),
        },
    ),
    "module_weights": FunctionExercise(
        module_weights,
        [(_parts([4, 6], [3], [1, 2, 3], [10]),)],
        lambda rng: (_draw_parts(rng, low=0.1),),
        {
            "A sum favours the module with the most parameters. Eq. 4 takes the mean.": (
                lambda omega: _shares({module: omega[module].sum() for module in MODULES})
            ),
            "The shared parameters are no module. Leave them out of the total.": (
                lambda omega: _shares({group: omega[group].mean() for group in omega})
            ),
            "Those are the means of Eq. 4. Divide by their total.": (
                lambda omega: {module: omega[module].mean() for module in MODULES}
            ),
            '"shared" is no module. Leave it out of the total and of the result.': (
                lambda omega: {
                    g: omega[g].mean() / sum(v.mean() for v in omega.values()) for g in omega
                }
            ),
            "The total changes while you divide. Work it out once, before the loop.": _in_place,
        },
    ),
    "penalty": FunctionExercise(
        penalty,
        [
            (
                _parts([3, 0], [1], [2], [1]),
                _parts([1, 0], [1], [0], [2]),
                _parts([2, 9], [5], [1], [6]),
                {"subject": 0.5, "location": 0.25, "relation": 0.25},
            )
        ],
        _draw_penalty,
        {
            "The factor ½ is missing.": lambda *given: 2 * penalty(*given),
            "The shared parameters are left out. Their penalty has the weight 1.": (
                lambda t, a, i, w: penalty(t, a, i, w | {"shared": 0})
            ),
            "The module weights are not applied.": lambda t, a, i, _: penalty(t, a, i, {}),
            "Eq. 6 sums over a module's parameters; that takes their mean.": (
                lambda t, a, i, w: penalty(t, a, i, {g: w.get(g, 1) / len(t[g]) for g in t})
            ),
            "The distance from the anchor is not squared.": (
                lambda t, a, i, w: sum(w.get(g, 1) * i[g] @ (t[g] - a[g]) for g in t) / 2
            ),
            "The importance is squared too. Square only theta - anchor.": (
                lambda t, a, i, w: penalty(t, a, {g: i[g] ** 2 for g in i}, w)
            ),
            "The importance is not applied.": lambda t, a, i, w: penalty(
                t, a, dict.fromkeys(i, tensor(1)), w
            ),
            "Only the last group counts. Add each group's part to the total.": (
                lambda t, a, i, w: penalty({"shared": t["shared"]}, a, i, w)
            ),
        },
        errors={
            "KeyError('shared')": "weights has no 'shared'. Give it the weight 1: see dict.get.",
            "must match the size": "The groups differ in length. Take each one's .sum() first.",
        },
        trained=(0,),
        large=(*[dict.fromkeys(GROUPS, torch.ones(LONG))] * 3, dict.fromkeys(MODULES, 1 / 3)),
    ),
}
