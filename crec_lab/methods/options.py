"""Lets a method's options follow Python's rules of inheritance.

A dataclass fixes its defaults in its `__init__`. So a subclass that writes `capacity = 7` would
still get 120, and one with two bases would have only the first one's options.
"""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, Field, fields
from functools import wraps
from typing import Any

REQUIRED = inspect.Parameter.empty  # MISSING is no longer itself once a worker has unpickled it
UNSET = "_unset"  # an attribute: the options that nobody has set, so that a recipe may


def inherit_options(root: Any) -> None:
    """Acts when an instance is made: __init_subclass__ runs before @dataclass writes __init__."""

    def new(kind: Any, *_args: Any, **_options: Any) -> Any:
        for base in kind.__mro__:
            init = vars(base).get("__init__")
            if inspect.isfunction(init) and init.__code__.co_filename == "<string>":
                base.__init__ = _with_inherited_options(init)
        return super(root, kind).__new__(kind)

    def assign(self: Any, name: str, value: Any) -> None:
        if name in vars(self).get(UNSET, ()):
            vars(self)[UNSET] = vars(self)[UNSET] - {name}
        super(root, self).__setattr__(name, value)

    root.__new__, root.__setattr__ = staticmethod(new), assign


def option_defaults(kind: type) -> dict[str, Any]:
    """Each option of the class and its bases, with its default or else REQUIRED."""
    defaults: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        for name, value in vars(base).items():
            if name in defaults and not hasattr(value, "__get__"):
                defaults[name] = value
        if "__dataclass_fields__" in vars(base):
            own = [field for field in fields(base) if field.name in inspect.get_annotations(base)]
            defaults |= {field.name: _default(field) for field in own if field.init}
            for field in own:
                if not field.init:
                    defaults.pop(field.name, None)
    return defaults


def options_of(method: object) -> dict[str, Any]:
    return {name: getattr(method, name) for name in option_defaults(type(method))}


def _default(field: Field[Any]) -> Any:
    if callable(field.default_factory):
        return field.default_factory()
    return REQUIRED if isinstance(field.default, type(MISSING)) else field.default


def _with_inherited_options(init: Callable[..., None]) -> Callable[..., None]:
    accepted = list(inspect.signature(init).parameters)[1:]

    @wraps(init)
    def __init__(self: object, *args: Any, **given: Any) -> None:
        defaults = option_defaults(type(self))
        unset = defaults.keys() - {*given, *accepted[: len(args)]}
        for name, default in defaults.items():
            if name in unset and default is not REQUIRED:
                given[name] = default
            if name in given and name not in accepted:
                setattr(self, name, given.pop(name))
        init(self, *args, **given)
        vars(self)[UNSET] = {name for name in unset if getattr(self, name, None) is defaults[name]}

    return __init__
