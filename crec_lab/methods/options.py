"""A method's options: the dataclass fields of its class and of all its bases."""

import inspect
from dataclasses import MISSING, Field, dataclass, fields
from typing import Any

REQUIRED = inspect.Parameter.empty
SET_UP = "_set_up"  # an attribute: what __post_init__ made, as opposed to what a user assigned


@dataclass(eq=False)
class WithOptions:
    """A dataclass in which `capacity = 60` gives a new default, and two bases both bring options.

    The `__init__` and `__repr__` that @dataclass writes would know neither.
    """

    def __init__(self, *values: Any, **options: Any) -> None:
        options |= zip(self.__match_args__[: len(values)], values, strict=True)
        for name, value in _field_values(type(self), options).items():
            setattr(self, name, value)
        before = set(vars(self))
        self.__post_init__()
        vars(self)[SET_UP] = {k: v for k, v in vars(self).items() if k not in before}

    def __post_init__(self) -> None:
        pass

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in options_of(self).items())
        return f"{type(self).__name__}({options})"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # @dataclass leaves these two alone if the class itself has them.
        cls.__init__, cls.__repr__ = cls.__init__, cls.__repr__  # type: ignore[method-assign]
        if not inspect.get_annotations(cls):  # so that dataclasses.replace sees every base's fields
            dataclass(eq=False)(cls)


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


def _field_values(kind: type, given: dict[str, Any]) -> dict[str, Any]:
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
