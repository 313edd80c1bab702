"""The one error that a user can correct, and the checks that raise it."""

import math
from collections.abc import Collection, Sequence
from enum import Enum
from typing import Any


class Tuned(Enum):
    TUNED = "TUNED"

    def __repr__(self) -> str:
        return self.value


# The default of an option whose best value depends on the data. `run` puts in the value from
# lab/tuned.toml. Until then, the option passes every check.
TUNED: Any = Tuned.TUNED


class InputError(ValueError):
    """A bad argument or file. The message names the cause and says what to do."""


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value is not TUNED and (not isinstance(value, str) or value not in choices):
        raise InputError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")


def require_flag(what: str, value: object) -> None:
    if not isinstance(value, bool | Tuned):
        raise InputError(f"{what} must be True or False; got {value!r}.")


def require_integer(what: str, value: object, minimum: int, maximum: int = 2**63 - 1) -> None:
    if value is TUNED:
        return
    if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
        raise InputError(f"{what} must be a whole number, {minimum} or more; got {value!r}.")
    if value > maximum:
        raise InputError(f"{what} must be at most {maximum:,}; got {value!r}.")


def require_number(what: str, value: object, low: float = 0, high: float = math.inf) -> None:
    if value is TUNED:
        return
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and low <= value < high):  # type: ignore[operator]
        limit = "" if high == math.inf else f" and below {high:g}"
        raise InputError(f"{what} must be a number, {low:g} or more{limit}; got {value!r}.")
    if value > (1e18 if isinstance(value, int) else 1e38):  # type: ignore[operator]
        raise InputError(f"{what} is too large for torch; got {value!r}.")


def require_positive(what: str, value: object) -> None:
    require_number(what, value)
    if not value:
        raise InputError(f"{what} must be above 0; got {value!r}.")


def require_returned(hook: str, value: object, kind: type, shape: Sequence[int] = ()) -> None:
    """For what a user's hook gives back. The shape () takes any tensor of a single number."""
    if not isinstance(value, kind):
        raise InputError(f"{hook} must return {kind.__name__}, not {type(value).__name__}.")
    found = tuple(getattr(value, "shape", ()))
    if found != tuple(shape) and (shape or math.prod(found) != 1):
        wanted = f"one number for each pair, shape {tuple(shape)}" if shape else "a single number"
        raise InputError(f"{hook} must return {wanted}, not the shape {found}.")
