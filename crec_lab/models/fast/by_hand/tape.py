"""What one pass reads and writes: weights by name, dropout's masks, and gradients."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from crec_lab.models.backbone import MODULES

Array = np.ndarray
Backward = Callable[..., Any]


class Weights(NamedTuple):
    arrays: dict[str, Array]  # views of the parameters and buffers
    parameters: tuple[str, ...]
    drop_rates: dict[str, float]


@cache
def each(name: str) -> list[str]:
    """A * stands for the three modules, whose arrays are then stacked."""
    return [name.replace("*", module) for module in MODULES] if "*" in name else [name]


@lru_cache(maxsize=64)
def ones(count: int, dtype: np.dtype) -> Array:
    """A product with these is the quickest sum."""
    return np.ones(count, dtype)


class Tape:
    """Gradients are summed over the batch, or have a first axis of `examples`.

    For the latter, column i must belong to example i % examples.
    """

    def __init__(
        self,
        weights: Weights,
        normalises: bool,
        drops: bool,
        examples: int = 0,
        is_final: bool = False,  # no backward pass will follow
    ) -> None:
        self.weights, self.normalises, self.examples = weights, normalises, examples
        self.draws = np.random.SFC64(int(torch.randint(2**62, ()))) if drops else None
        self.is_final = is_final
        self.masks: dict[str, Array] = {}
        self.gradients: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        arrays = self.weights.arrays
        return arrays[name] if name in arrays else np.array([arrays[one] for one in each(name)])

    def __setitem__(self, name: str, value: Array) -> None:
        if "*" not in name:
            self.weights.arrays[name][...] = value
        else:
            for one, part in zip(each(name), value, strict=True):
                self.weights.arrays[one][...] = part

    def add(self, name: str, gradient: Array) -> None:
        if "*" in name:
            parts = gradient.swapaxes(0, 1) if self.examples else gradient
            self.gradients.update(zip(each(name), parts, strict=True))
        else:
            earlier = self.gradients.get(name)
            self.gradients[name] = gradient if earlier is None else earlier + gradient

    def mask(self, name: str, shape: tuple[int, ...], like: Array) -> Array | None:
        """What dropout multiplies by. Each 64-bit random number is cut into four."""
        if self.draws is None or not (rate := self.weights.drop_rates[each(name)[0]]):
            return None
        mask = np.empty(shape, like.dtype)
        bits = self.draws.random_raw(mask.size // 4 + 1).view(np.uint16)[: mask.size]
        np.multiply(bits.reshape(shape) >= int(rate * 2**16), like.dtype.type(1 / (1 - rate)), mask)
        self.masks.update(zip(each(name), mask if "*" in name else [mask], strict=True))
        return mask

    def outer(self, dy: Array, x: Array) -> Array:
        """Σ over the columns of dy ⊗ x: a weight's gradient."""
        if not self.examples:
            return dy @ x.swapaxes(-1, -2)
        dy, x = self._by_example(dy), self._by_example(x).swapaxes(-1, -2)
        return dy * x if dy.shape[-1] == 1 else dy @ x

    def total(self, dy: Array) -> Array:
        if self.examples:
            return np.einsum("...i->...", self._by_example(dy))
        return dy @ ones(dy.shape[-1], dy.dtype)

    def _by_example(self, columns: Array) -> Array:
        return np.moveaxis(columns.reshape(*columns.shape[:-1], -1, self.examples), -1, 0).copy()
