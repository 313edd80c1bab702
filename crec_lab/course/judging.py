"""An exercise, and how an answer to it is judged."""

import ast
import inspect
import random
import textwrap
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from crec_lab.course.values import agrees, leaves, plain, show
from crec_lab.course.verdicts import Verdict
from crec_lab.lab.support.user_code import is_installed

Arguments = tuple[Any, ...]
LONG = 200  # numbers in each vector of a large case
NO_GRADIENT = (
    "No gradient gets through all of it. "
    "Avoid .item(), float(), .detach(), NumPy, and torch.tensor around a result. "
    "Follow the formula exactly, with no small number added."
)
IN_PLACE = (
    "`+=` and its like change a tensor in place, and torch does not allow that here. Build a new "
    "tensor, as in `total = total + part`."
)
POWER = "In Python, `^` is not a power. Write `**`, as in `x ** 2`."
SLOW = (
    "But it loops over single numbers, so training with it will be very slow. Let torch work on "
    "whole vectors, and use .sum()."
)
# A part of an error's message, and advice.
ERRORS = {
    "Tensor that requires grad": NO_GRADIENT,
    "stack expects each tensor": "The batches differ in size. Join their rows with torch.cat.",
    "in-place operation": IN_PLACE,
    "inplace operation": IN_PLACE,
    "can't be cast to the desired output type": IN_PLACE,
    "doesn't match the broadcast shape": IN_PLACE,
    "bitwise_xor": POWER,
    "for ^": POWER,
    "max() received an invalid": "torch.max cannot take a plain 0. Use .clamp(min=0).",
    "maximum(): argument": "torch.maximum cannot take a plain 0. Use .clamp(min=0).",
}


class Exercise(Protocol):
    @property
    def reference(self) -> Any:
        """What stands in for an answer that does not pass."""

    def judge(self, answer: Any) -> Verdict:
        """The one judgement, for the student's check and for the mark."""


@dataclass(frozen=True)
class FunctionExercise:
    reference: Callable[..., Any]
    examples: list[Arguments]  # small enough to work by hand
    draw: Callable[[random.Random], Arguments]
    mistakes: dict[str, Callable[..., Any]]  # advice, and a function that makes that mistake
    errors: dict[str, str] = field(default_factory=dict)  # as in ERRORS
    observe: Callable[[Any], str | None] = lambda _: None  # advice from watching the answer run
    trained: tuple[int, ...] = ()  # the arguments that gradients must reach
    gives_positions: bool = False
    large: Arguments = ()  # for an answer that runs in every step of training
    random_cases: int = 60

    def cases(self, seed: int = 0) -> list[Arguments]:
        rng = random.Random(seed)
        return self.examples + [self.draw(rng) for _ in range(self.random_cases)]

    def judge(self, answer: Callable[..., Any]) -> Verdict:
        for case in self.cases():
            try:
                advice = self._fault(answer, case)
            except Exception as error:
                if verdict := verdict_on_stub(error):
                    return verdict
                advice = f"{_explain(error, self.errors)}\n  on {_show_call(answer, case)}"
            if advice:
                return Verdict("wrong", advice)
        return Verdict("right", SLOW if self.large and _calls(answer, self.large) > LONG else "")

    def _fault(self, answer: Callable[..., Any], case: Arguments) -> str | None:
        given = deepcopy(case)
        got, expected = answer(*given), self.reference(*deepcopy(case))
        call = f"  on       {_show_call(answer, case)}"
        if not agrees(got, expected):
            advice = self._advice(answer, got, expected)
            return f"{advice}\n{call}\n  it gave  {show(got)}\n  expected {show(expected)}"
        for name, before, after in zip(
            _names(answer) + ["…"] * len(case), case, given, strict=False
        ):
            if show(before) != show(after):
                return (
                    f"It changes its argument {name}, which the caller still needs. Start with "
                    f"`{name} = {_code_to_copy(name, before)}`, or build a new value.\n"
                    f"  before {show(before)}\n  after  {show(after)}"
                )
        if self.gives_positions and any(type(leaf) is not int for leaf in leaves(got)):
            return f"Positions must be whole numbers, or they cannot index. Use int.\n{call}"
        if self.gives_positions and isinstance(got, tuple) and isinstance(expected, np.ndarray):
            return f"As an index, a tuple means several axes. Return a list or an array.\n{call}"
        if self.trained and not agrees(
            *(self._gradients(f, case) for f in (answer, self.reference))
        ):
            return f"{NO_GRADIENT}\n{call}"
        return None

    def _gradients(self, function: Callable[..., Any], case: Arguments) -> list[Tensor]:
        given, inputs = deepcopy(case), []
        for value in (given[position] for position in self.trained):
            inputs += [*value.values()] if isinstance(value, dict) else [value]
        for tensor in inputs:
            tensor.requires_grad_()
        with torch.enable_grad():
            result = function(*given)
            if getattr(result, "requires_grad", False):
                (result.flatten() * (1 + torch.arange(result.numel()))).sum().backward()
        return [torch.zeros_like(t) if t.grad is None else t.grad for t in inputs]

    def _advice(self, answer: Any, got: Any, expected: Any) -> str:
        if got is None:
            return "It returns nothing. Is `return` missing?"
        if any(map(callable, leaves(got))):
            return "That holds a method, and not its result. Add the brackets, as in .item()."
        for advice, mistake in self.mistakes.items():
            if all(_behave_alike(answer, mistake, case) for case in self.cases()):
                return advice
        if observed := self.observe(answer):
            return observed
        if isinstance(got, tuple) and torch.is_tensor(expected):
            return "That is a tuple. torch.max(x, 0) gives one, along dimension 0; use .clamp."
        if isinstance(got, tuple) and len(got) == 1:
            return "That is a tuple around the answer, as np.where gives. Take its [0]."
        if show(got) == "nan":
            return (
                "nan is usually the mean of an empty slice, such as [:0]. Handle that case first."
            )
        if show(got) in ("inf", "-inf"):
            return self.errors.get("ZeroDivisionError", "That divides by zero.")
        if torch.is_tensor(expected) and not torch.is_tensor(got):
            return "It should return a tensor. torch.stack makes one from a list of rows."
        if torch.is_tensor(expected) and expected.ndim and not got.ndim:
            return "That is one number for all parameters or examples. Give sum or mean a dim=0."
        if torch.is_tensor(expected) and not expected.ndim and got.numel() > 1:
            return (
                "That has a number for each parameter or example. A .sum() or .mean() is missing."
            )
        if isinstance(expected, Mapping) != isinstance(got, Mapping) or inspect.isgenerator(got):
            return f"It returns a {type(got).__name__}. The docstring says what it should return."
        if agrees([*leaves(got)], [*leaves(expected)]):
            return "The numbers are right, but not their shape or keys."
        return "That is not the expected result. Work this case by hand:"


@dataclass(frozen=True)
class PropertyExercise:
    reference: Any
    faults: Callable[[Any], Iterator[str]]  # advice, for each property that an answer lacks
    errors: dict[str, str]  # as in ERRORS

    def judge(self, answer: Any) -> Verdict:
        try:
            advice = next(self.faults(answer), "")
        except Exception as error:
            return verdict_on_stub(error) or Verdict("wrong", _explain(error, self.errors))
        return Verdict("wrong", advice) if advice else Verdict("right")


def _explain(error: Exception, own_advice: dict[str, str]) -> str:
    known = ERRORS | own_advice
    hints = [known[part] for part in known if part in f"{error!r} {error}"][:1]
    brief = textwrap.shorten(repr(error), 160)  # torch lists every signature
    return " ".join([*hints, f"It raised {brief}{place_of(error)}"])


def verdict_on_stub(error: Exception) -> Verdict | None:
    """If the handout's `raise` ran: no attempt, unless its function has more in it."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    if not isinstance(error, NotImplementedError) or error.args:  # torch's own have a message
        return None
    with suppress(OSError, SyntaxError):
        function: Any = ast.parse(textwrap.dedent(inspect.getsource(frame.f_code))).body[0]
        if len(function.body) > 1 + bool(ast.get_docstring(function)):
            advice = f"Line {line}, `raise NotImplementedError`, stops your code. Delete that line."
            return Verdict("wrong", advice)
    return Verdict("not attempted")


def place_of(error: BaseException) -> str:
    """The last line of the student's own code that led to the error."""
    frames = zip(
        traceback.walk_tb(error.__traceback__),
        traceback.extract_tb(error.__traceback__),
        strict=True,
    )
    own = [at for (frame, _), at in frames if not is_installed(frame.f_globals.get("__name__"))]
    return f" in {own[-1].name}, line {own[-1].lineno}: {own[-1].line}".rstrip(": ") if own else ""


def _code_to_copy(name: str, value: Any) -> str:
    """A copy of a dict or list would still share the tensors or lists inside it."""
    if isinstance(value, dict | list) and value:
        inner = next(iter(value.values() if isinstance(value, dict) else value))
        if isinstance(inner, Tensor | list):
            item = _code_to_copy("v", inner)
            if isinstance(value, dict):
                return f"{{k: {item} for k, v in {name}.items()}}"
            return f"[{item} for v in {name}]"
    return f"{name}.clone()" if torch.is_tensor(value) else f"{name}.copy()"


def _behave_alike(answer: Any, mistake: Any, case: Arguments) -> bool:
    try:
        with np.errstate(all="ignore"):
            return agrees(answer(*deepcopy(case)), plain(mistake(*deepcopy(case))))
    except Exception:
        return False


def _show_call(answer: Callable[..., Any], case: Arguments) -> str:
    names = [f"{name}=" for name in _names(answer)] + [""] * len(case)
    return ", ".join(name + show(value) for name, value in zip(names, case, strict=False))


def _names(answer: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(answer).parameters)


def _calls(answer: Callable[..., Any], case: Arguments) -> int:
    """How often the answer calls torch. Unlike a time, that is the same on every computer."""
    given, calls = deepcopy(case), []

    class Counting(TorchFunctionMode):
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            calls.append(call)
            return call(*args, **kwargs or {})

    with suppress(Exception), Counting():  # the other cases have judged it already
        answer(*given)
    return len(calls)
