"""A method's options: the dataclass fields of its class and of all its bases."""

import inspect
from dataclasses import MISSING, Field, fields
from typing import Any

REQUIRED = inspect.Parameter.empty


def option_defaults(kind: type) -> dict[str, Any]:
    """Each option of the class, with its default or else REQUIRED.

    A subclass gives an option a new default as it would any attribute, as in `capacity = 60`.
    """
    defaults: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        for name, value in vars(base).items():
            if name in defaults and not hasattr(value, "__get__"):
                defaults[name] = value
        defaults |= {field.name: _default(field) for field in _own_fields(base) if field.init}
    return defaults


def options_of(method: object) -> dict[str, Any]:
    return {name: getattr(method, name) for name in option_defaults(type(method))}


def field_values(kind: type, given: dict[str, Any]) -> dict[str, Any]:
    """The `given` options, and the default of every other field."""
    options = option_defaults(kind)
    if unknown := given.keys() - options.keys():
        raise TypeError(f"{kind.__name__} has no option {min(unknown)}.")
    options |= given
    if lacking := [name for name, value in options.items() if value is REQUIRED]:
        raise TypeError(f"{kind.__name__} needs a value for {lacking[0]}.")
    inherited = (field for base in reversed(kind.__mro__) for field in _own_fields(base))
    others = {field.name: _default(field) for field in inherited if not field.init}
    return options | {name: value for name, value in others.items() if value is not REQUIRED}


def _own_fields(kind: type) -> list[Field[Any]]:
    if "__dataclass_fields__" not in vars(kind):
        return []
    return [field for field in fields(kind) if field.name in inspect.get_annotations(kind)]


def _default(field: Field[Any]) -> Any:
    if callable(field.default_factory):
        return field.default_factory()
    # A worker process gets a copy of MISSING.
    return REQUIRED if isinstance(field.default, type(MISSING)) else field.default
