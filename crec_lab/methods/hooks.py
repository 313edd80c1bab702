"""Lets a model call the method that trained it."""

from copy import deepcopy
from typing import Any


class Hook:
    """A function of a method, kept in a model. Unlike a lambda, torch.save can save it."""

    def __init__(self, method: Any, name: str) -> None:
        self.method, self.name = method, name

    def __call__(self, *arguments: Any) -> Any:
        return getattr(self.method, self.name)(*arguments)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Hook":
        """During training, copies of the model share the method, since it holds all the data."""
        is_training = "examples" in vars(self.method)
        return self if is_training else Hook(deepcopy(self.method, memo), self.name)
