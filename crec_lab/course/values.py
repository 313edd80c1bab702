"""Compares and prints what an answer returns, whichever library it is from."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import torch


def agrees(got: Any, expected: Any) -> bool:
    """Lists, tuples and arrays pass for each other; a tensor must stay a tensor."""
    if isinstance(expected, Mapping):
        same_keys = isinstance(got, Mapping) and got.keys() == expected.keys()
        return same_keys and all(agrees(got[key], expected[key]) for key in expected)
    if torch.is_tensor(expected) and expected.ndim and not torch.is_tensor(got):
        return False
    if torch.is_tensor(expected) and torch.is_tensor(got) and not expected.ndim:
        got = got.squeeze()  # a loss may have the shape (1,)
    got, expected = plain(got), plain(expected)
    if isinstance(expected, list):
        same_length = isinstance(got, list) and len(got) == len(expected)
        return same_length and all(map(agrees, got, expected))
    if isinstance(expected, str):
        return got == expected
    is_number = isinstance(got, int | float | Fraction)
    return is_number and bool(np.isclose(float(got), expected, 1e-4, 1e-5, True))


def plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range) else value


def leaves(value: Any) -> Iterator[Any]:
    value = [*value.values()] if isinstance(value, Mapping) else plain(value)
    if isinstance(value, list):
        yield from (leaf for item in value for leaf in leaves(item))
    else:
        yield value


def show(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {show(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))})"
    value = plain(value)
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else repr(value)
