"""An exercise, and how an answer to it is judged."""

import inspect
import random
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import torch

Arguments = tuple[Any, ...]
RANDOM_CASES = 8


class Verdict(NamedTuple):
    status: Literal["right", "wrong", "not attempted"]
    advice: str = ""


class Exercise(Protocol):
    @property
    def reference(self) -> Any:
        """What stands in for an answer that does not pass."""

    def judge(self, answer: Any, seed: int | None = None) -> Verdict:
        """Without a seed, on the visible inputs; with one, on other inputs that it draws."""


@dataclass(frozen=True)
class FunctionExercise:
    reference: Callable[..., Any]
    examples: list[Arguments]  # small enough to work by hand
    draw: Callable[[random.Random], Arguments]
    mistakes: dict[str, Callable[..., Any]]  # advice, and a function that makes that mistake
    errors: dict[str, str] = field(default_factory=dict)  # a part of a message, and advice
    needs_gradient: bool = False  # with respect to the first argument

    def judge(self, answer: Callable[..., Any], seed: int | None = None) -> Verdict:
        rng = random.Random(seed or 0)
        drawn = [self.draw(rng) for _ in range(RANDOM_CASES)]
        cases = self.examples + drawn if seed is None else drawn
        for case in cases:
            try:
                got = answer(*deepcopy(case))
            except NotImplementedError:
                return Verdict("not attempted")
            except Exception as error:
                hints = [hint for part, hint in self.errors.items() if part in repr(error)]
                raised = " ".join([*hints, f"It raised {error!r}"])
                return Verdict("wrong", f"{raised}\n  on {_show_call(answer, case)}")
            if not agrees(got, expected := self.reference(*deepcopy(case))):
                seen = f"  on       {_show_call(answer, case)}\n  it gave  {_show(got)}"
                advice = self._advice(answer, got, expected, cases)
                return Verdict("wrong", f"{advice}\n{seen}\n  expected {_show(expected)}")
        if self.needs_gradient and not _keeps_gradient(answer, cases[0]):
            return Verdict(
                "wrong", "No gradient gets through. Avoid .item(), float(), .detach() and NumPy."
            )
        return Verdict("right")

    def _advice(self, answer: Any, got: Any, expected: Any, cases: list[Arguments]) -> str:
        if got is None:
            return "It returns nothing. Is `return` missing?"
        for advice, mistake in self.mistakes.items():
            if all(_behave_alike(answer, mistake, case) for case in cases):
                return advice
        if isinstance(got, tuple) and len(got) == 1:
            return "That is a tuple around the answer, as np.where gives. Take its [0]."
        if _show(got) == "nan":
            return "nan is usually the mean of an empty slice, such as [:0] or [:-0]."
        if torch.is_tensor(expected) and not torch.is_tensor(got):
            return "It should return a tensor."
        return "That is not the expected result. Work this case by hand:"


def agrees(got: Any, expected: Any) -> bool:
    """Lists, tuples and arrays pass for each other; a tensor must stay a tensor."""
    if isinstance(expected, Mapping):
        same_keys = isinstance(got, Mapping) and got.keys() == expected.keys()
        return same_keys and all(agrees(got[key], expected[key]) for key in expected)
    if torch.is_tensor(expected) and expected.ndim and not torch.is_tensor(got):
        return False
    got, expected = _plain(got), _plain(expected)
    if isinstance(expected, list):
        same_length = isinstance(got, list) and len(got) == len(expected)
        return same_length and all(map(agrees, got, expected))
    return isinstance(got, int | float) and bool(np.isclose(got, expected, 1e-4, 1e-5, True))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _behave_alike(answer: Any, mistake: Any, case: Arguments) -> bool:
    try:
        return agrees(answer(*deepcopy(case)), _plain(mistake(*deepcopy(case))))
    except Exception:
        return False


def _keeps_gradient(answer: Callable[..., Any], case: Arguments) -> bool:
    first, *others = deepcopy(case)
    for tensor in first.values() if isinstance(first, dict) else [first]:
        tensor.requires_grad_()
    try:
        return bool(answer(first, *others).requires_grad)
    except (AttributeError, RuntimeError):
        return False


def _show_call(answer: Callable[..., Any], case: Arguments) -> str:
    names = [f"{name}=" for name in inspect.signature(answer).parameters] + [""] * len(case)
    return ", ".join(name + _show(value) for name, value in zip(names, case, strict=False))


def _show(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_show(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_show, value))})"
    if isinstance(value := _plain(value), list):
        return f"[{', '.join(map(_show, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else repr(value)
